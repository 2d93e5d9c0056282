package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

//go:embed objects/*.json
var files embed.FS

var (
	namespaceTemplate = loadTemplate("namespace")
	podTemplate       = loadTemplate("pod")
	brokerTemplate    = loadTemplate("broker")
	markedTemplate    = loadTemplate("marked")
	eventTypeTemplate = loadTemplate("eventtype")
	triggerTemplate   = loadTemplate("trigger")
)

// A template is compact JSON cut at each %, so that every second part names a blank. Filling one in costs far less
// than reading the result, which keeps the load from being the bottleneck.
type template []string

type blanks struct {
	namespace, number, version int
	optedOut                   bool
}

func loadTemplate(name string) template {
	var compact bytes.Buffer
	check(json.Compact(&compact, must(files.ReadFile("objects/"+name+".json"))))
	return strings.Split(compact.String(), "%")
}

func (t template) appendTo(out []byte, b blanks) []byte {
	for i, part := range t {
		switch {
		case i%2 == 0:
			out = append(out, part...)
		case part == "namespace":
			out = appendPadded(out, b.namespace)
		case part == "number":
			out = appendPadded(out, b.number)
		case part == "version":
			out = strconv.AppendInt(out, int64(1_000_000+b.version), 10)
		case part == "injection" && b.optedOut:
			out = append(out, "disabled"...)
		case part == "injection":
			out = append(out, "enabled"...)
		default:
			panic("unknown blank " + part)
		}
	}
	return out
}

func appendPadded(out []byte, n int) []byte {
	for place := 100_000; place > 1 && n < place; place /= 10 {
		out = append(out, '0')
	}
	return strconv.AppendInt(out, int64(n), 10)
}

// without fills the template in, and leaves out these keys of its metadata.
func (t template) without(b blanks, keys ...string) []byte {
	var object map[string]any
	check(json.Unmarshal(t.appendTo(nil, b), &object))
	for _, key := range keys {
		delete(object["metadata"].(map[string]any), key)
	}
	return must(json.Marshal(object))
}

// manifest is the object as an API server takes it.
func (t template) manifest(b blanks) []byte {
	return t.without(b, "uid", "resourceVersion", "creationTimestamp", "managedFields")
}

func namespaceName(n int) string {
	return fmt.Sprintf("team-%06d", n)
}

// namespaceUpdate is the nth of a stream that goes round -objects namespaces. Each has a new version and a changed
// label. One namespace in a hundred also opts out or in again, so that its Broker is withdrawn or planned.
func namespaceUpdate(n int) blanks {
	namespace, round := n%*objects, n / *objects
	return blanks{namespace: namespace, version: n, optedOut: namespace%100 == 0 && round%2 == 1}
}
