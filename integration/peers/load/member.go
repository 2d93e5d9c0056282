package main

// One member of a fleet: its objects, which are copies of captured ones, and the records that its relay makes of them.
// src/relay/wire.rs has the form of those.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	maxPageBytes = 512 << 10
	// Listings are of this version, and every watch event of a later one.
	listedAt = 1
)

// mix is what each namespace holds: so many copies of the object on that line of a captured watch.
var mix = []struct {
	resource     string
	line, copies int
}{
	{"namespaces", 5, 1}, {"brokers", 3, 1}, {"services", 1, 3}, {"deployments", 1, 3},
	{"triggers", 2, 3}, {"eventtypes", 1, 2}, {"configmaps", 1, 5}, {"serviceaccounts", 1, 2},
}

// absentKinds are the other kinds that the benchmark's config reads. A relay lists each as empty.
var absentKinds = map[string]string{
	"apiextensions.k8s.io/v1":       "CustomResourceDefinition",
	"enmasse.io/v1beta1":            "AddressSpace",
	"eventing.knative.dev/v1alpha1": "KafkaSink",
	"flows.knative.dev/v1":          "Parallel Sequence",
	"gateway.networking.k8s.io/v1":  "Gateway",
	"kafka.strimzi.io/v1":           "Kafka",
	"messaging.knative.dev/v1":      "Channel InMemoryChannel Subscription",
	"messaging.knative.dev/v1beta1": "KafkaChannel",
	"networking.k8s.io/v1":          "Ingress",
	"serving.knative.dev/v1":        "Route Service",
	"sinks.knative.dev/v1alpha1":    "IntegrationSink JobSink",
	"sources.knative.dev/v1":        "ApiServerSource ContainerSource KafkaSource PingSource SinkBinding",
	"sources.knative.dev/v1alpha1":  "IntegrationSource",
}

// writtenKinds are those that the config only writes. A relay lists their targets, of which a member has none yet.
var writtenKinds = []kind{{"v1", "ResourceQuota"}, {"policy/v1", "PodDisruptionBudget"}}

type kind struct{ apiVersion, name string }

func (k kind) String() string {
	if group, _, hasGroup := strings.Cut(k.apiVersion, "/"); hasGroup {
		return k.name + "." + group
	}
	return k.name
}

// A slot is one of the objects that every namespace has.
type slot struct {
	kind
	resource, objectName string
	template             template
}

func loadSlots() []slot {
	var slots []slot
	for _, part := range mix {
		lines := bytes.Split(must(os.ReadFile(filepath.Join(*captures, part.resource+".jsonl"))), []byte("\n"))
		for number := range part.copies {
			slots = append(slots, slotOf(part.resource, lines[part.line-1], number))
		}
	}
	return slots
}

// slotOf leaves blanks in a captured object, between § since it may have a %. Each version differs in an annotation too.
func slotOf(resource string, captured []byte, number int) slot {
	var event struct{ Object map[string]any }
	check(json.Unmarshal(captured, &event))
	object := event.Object
	metadata := object["metadata"].(map[string]any)
	delete(metadata, "managedFields")
	if number > 0 {
		metadata["name"] = fmt.Sprint(metadata["name"], "-", number)
	}
	metadata["uid"] = metadata["uid"].(string)[:24] + "§namespace§" + fmt.Sprintf("%06d", number)
	metadata["resourceVersion"] = "§version§"
	if metadata["annotations"] == nil {
		metadata["annotations"] = map[string]any{}
	}
	metadata["annotations"].(map[string]any)["revision"] = "§version§"
	text := strings.ReplaceAll(string(must(json.Marshal(object))), "team-a", "team-§namespace§")
	of := kind{object["apiVersion"].(string), object["kind"].(string)}
	return slot{of, resource, metadata["name"].(string), strings.Split(text, "§")}
}

// A fleet has -clusters members of -objects objects each. No two members have a namespace of the same name, so that one
// cluster can hold all of the objects, as with -merged.
type fleet struct{ slots []slot }

func (f fleet) object(cluster, index int) (slot, int) {
	namespaces := (*objects + len(f.slots) - 1) / len(f.slots)
	return f.slots[index%len(f.slots)], cluster*namespaces + index/len(f.slots)
}

func clusterName(cluster int) string {
	if *merged {
		return "merged"
	}
	return fmt.Sprintf("c%04d", cluster)
}

func relayRecord(cluster int, eventType, id, subject, key string, of kind, data []byte, more ...[2]string) *kgo.Record {
	record := &kgo.Record{Topic: *prefix + clusterName(cluster), Key: []byte(key), Value: data}
	headers := [][2]string{
		{"ce_specversion", "1.0"}, {"ce_id", id}, {"ce_type", eventType},
		{"ce_source", "/clusters/" + clusterName(cluster) + "/chandler/default/relay"},
		{"content-type", asJSON}, {"ce_subject", subject}, {"ce_time", time.Now().UTC().Format(time.RFC3339Nano)},
		{"ce_apiversion", of.apiVersion}, {"ce_kind", of.name}, {"ce_partitionkey", key},
		{"ce_chandlertopics", "0123456789abcdef01234567"},
	}
	for _, header := range append(headers, more...) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
	}
	return record
}

func eventID(cluster, version int) string {
	return fmt.Sprintf("%08x%016x", cluster, version)
}

// update is the watch event that brings one object to that version.
func (f fleet) update(cluster, index, version int) *kgo.Record {
	s, number := f.object(cluster, index)
	namespace, name := namespaceName(number), s.objectName
	if s.name == "Namespace" {
		namespace, name = "", namespace
	}
	subject := "/apis/" + s.apiVersion + "/namespaces/" + namespace + "/" + s.resource + "/" + name
	key := s.kind.String() + "/" + namespace + "/" + name
	data := s.template.appendTo(nil, blanks{namespace: number, version: version})
	names := [][2]string{{"ce_namespace", namespace}, {"ce_name", name}}
	return relayRecord(cluster, updated, eventID(cluster, version), subject, key, s.kind, data, names...)
}

// list sends a listing of every kind, as that of the cluster `first`, with the objects of `count` clusters from it on.
func (f fleet) list(first, count int, send func(*kgo.Record)) {
	for _, part := range mix {
		var of kind
		pages := [][]byte{nil}
		for _, s := range f.slots {
			if s.resource == part.resource {
				of = s.kind
			}
		}
		for n := range count * *objects {
			s, namespace := f.object(first + n / *objects, n%*objects)
			if s.kind != of {
				continue
			}
			item := s.template.appendTo(nil, blanks{namespace: namespace})
			last := len(pages) - 1
			if len(pages[last])+len(item) > maxPageBytes {
				pages, last = append(pages, nil), last+1
			}
			pages[last] = append(append(pages[last], ','), item...)
		}
		sendListing(first, of, "", pages, send)
	}
	for apiVersion, names := range absentKinds {
		for name := range strings.FieldsSeq(names) {
			sendListing(first, kind{apiVersion, name}, "", [][]byte{nil}, send)
		}
	}
	for _, of := range writtenKinds {
		sendListing(first, of, "chandler.dev/instance=default", [][]byte{nil}, send)
	}
}

// sendListing takes pages in which each item follows a comma.
func sendListing(cluster int, of kind, selector string, pages [][]byte, send func(*kgo.Record)) {
	id := eventID(cluster, listedAt) + "-" + of.String()
	version := template{"", "version", ""}.appendTo(nil, blanks{version: listedAt})
	for index, items := range pages {
		about := must(json.Marshal(map[string]any{
			"id": id, "apiVersion": of.apiVersion, "kind": of.name, "selector": selector,
			"resourceVersion": string(version), "page": index + 1, "pages": len(pages), "hints": []any{},
		}))
		data := fmt.Appendf(about[:len(about)-1], `,"items":[%s]}`, bytes.TrimPrefix(items, []byte(",")))
		send(relayRecord(cluster, "dev.chandler.listing", id+"-"+strconv.Itoa(index+1), of.String(), of.String(), of, data))
	}
}
