package main

// A mirror of -objects objects: namespaces with 99 pods in each. Events go in batches, so that HTTP is little of the cost.

import "strconv"

const perNamespace = 100

type batch struct {
	worker client
	body   []byte
	events int
}

// add returns the size of the object.
func (b *batch) add(t template, values blanks) int {
	b.body = appendAll(b.body, `,{"specversion":"1.0","id":"`, strconv.Itoa(values.version), `","source":"`, source,
		`","type":"`, updated, `","datacontenttype":"application/json","data":`)
	before := len(b.body)
	b.body = append(t.appendTo(b.body, values), '}')
	size := len(b.body) - before - 1
	if b.events++; b.events == 50 {
		b.flush()
	}
	return size
}

func (b *batch) flush() {
	if b.events > 0 {
		b.body[0] = '['
		b.worker.call("POST", "/", "application/cloudevents-batch+json", append(b.body, ']'))
	}
	b.body, b.events = b.body[:0], 0
}

// fillMirror reports the size of the objects as compact JSON, without managedFields.
func fillMirror() figures {
	const lanes = 2
	var sizes [lanes]int
	namespaceSize := len(namespaceTemplate.without(blanks{}, "managedFields"))
	result := inLanes(lanes, func(lane int) {
		events := batch{worker: clientOf(*target)}
		for namespace := lane; namespace < *objects/perNamespace; namespace += lanes {
			events.add(namespaceTemplate, blanks{namespace: namespace})
			sizes[lane] += namespaceSize
			for pod := 1; pod < perNamespace; pod++ {
				sizes[lane] += events.add(podTemplate, blanks{namespace: namespace, number: pod})
			}
		}
		events.flush()
	})
	result["bytes"] = float64(sizes[0] + sizes[1])
	return result
}

// churnMirror changes a namespace and a pod by turns. A large prime scatters them over the whole mirror.
func churnMirror() figures {
	return inLanes(1, func(int) {
		events := batch{worker: clientOf(*target)}
		for n := *from; n < *from+*count; n++ {
			place := n * 15_485_863 % *objects
			values := blanks{namespace: place / perNamespace, version: n + 1}
			if n%2 == 0 {
				events.add(namespaceTemplate, values)
			} else {
				values.number = max(1, place%perNamespace)
				events.add(podTemplate, values)
			}
		}
		events.flush()
	})
}
