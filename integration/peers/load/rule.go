package main

// The commands about a rule's objects, which -bodies has as they are in the first namespace.

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

type ruleObject struct {
	// The path of the API version, such as /api/v1.
	API            string
	Resource, Name string
	Body           json.RawMessage
}

func ruleObjects() (all []ruleObject) {
	check(json.Unmarshal(must(os.ReadFile(*bodies)), &all))
	return all
}

// forEachRuleObject goes through the objects of -count namespaces. Like the worker, it has 16 of a kind in flight, and
// 32 in all. It reports the time of day at which it began.
func forEachRuleObject(call func(path string, body []byte)) figures {
	all, first := ruleObjects(), []byte(namespaceName(0))
	began := timeOfDay()
	manyAtATime(min(16*len(all), 32), 0, *count*len(all), func(n int) {
		object, namespace := all[n%len(all)], namespaceName(n/len(all))
		path := object.API + "/namespaces/" + namespace + "/" + object.Resource + "/" + object.Name
		call(path, bytes.ReplaceAll(object.Body, first, []byte(namespace)))
	})
	return figures{"began": began}
}

func timeOfDay() float64 {
	return float64(time.Now().UnixMicro()) / 1e6
}

func applyObjects() figures {
	api := apiServer()
	return forEachRuleObject(func(path string, body []byte) {
		api.call("PATCH", path+"?fieldManager=load&force=true&fieldValidation=Strict", "application/apply-patch+yaml", body)
	})
}

func deleteObjects() figures {
	api := apiServer()
	return forEachRuleObject(func(path string, _ []byte) { api.call("DELETE", path, asJSON, nil) })
}

// awaitObjects reports once when it is watching, and again when each kind has had -count writes, with the time of day.
func awaitObjects() figures {
	api := apiServer()
	var watches sync.WaitGroup
	for _, object := range ruleObjects() {
		path := object.API + "/" + object.Resource + "?labelSelector=chandler.dev/instance"
		var list metadata
		check(json.Unmarshal(api.call("GET", path+"&limit=1", asJSON+asMetadata+"List", nil), &list))
		events := json.NewDecoder(api.open("GET", path+"&watch=1&resourceVersion="+list.Metadata.ResourceVersion, asJSON+asMetadata, nil))
		watches.Go(func() {
			for range *count {
				var event struct{ Type string }
				check(events.Decode(&event))
				if event.Type != "ADDED" && event.Type != "MODIFIED" {
					log.Fatalf("the watch of %s sent %s", object.Resource, event.Type)
				}
			}
		})
	}
	report(figures{})
	watches.Wait()
	return figures{"ended": timeOfDay()}
}

// timeReads reads one Namespace again and again until its stdin closes, as any other client of the API server might.
func timeReads() figures {
	api := apiServer()
	var isOver atomic.Bool
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		isOver.Store(true)
	}()
	var samples []time.Duration
	for len(samples) == 0 || !isOver.Load() {
		asked := time.Now()
		api.call("GET", "/api/v1/namespaces/default", asJSON, nil)
		samples = append(samples, time.Since(asked))
		time.Sleep(10 * time.Millisecond)
	}
	return percentiles(samples)
}
