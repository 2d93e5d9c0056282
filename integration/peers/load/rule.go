package main

// The commands about a rule's objects, which -bodies has as they are in the first namespace.

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"sync"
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

// forEachRuleObject goes through the objects of -count namespaces, 16 at a time.
func forEachRuleObject(call func(path string, body []byte)) figures {
	all, first := ruleObjects(), []byte(namespaceName(0))
	return sixteenAtATime(0, *count*len(all), func(n int) {
		object, namespace := all[n%len(all)], namespaceName(n/len(all))
		path := object.API + "/namespaces/" + namespace + "/" + object.Resource + "/" + object.Name
		call(path, bytes.ReplaceAll(object.Body, first, []byte(namespace)))
	})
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
	return figures{"ended": float64(time.Now().UnixMicro()) / 1e6}
}

// timeReads reads one Namespace every 20 ms for -seconds, as any other client of the API server might.
func timeReads() figures {
	api := apiServer()
	*count = int(*seconds * 50)
	start := time.Now()
	return sample(func(n int) time.Duration {
		time.Sleep(time.Until(start.Add(time.Duration(n) * 20 * time.Millisecond)))
		asked := time.Now()
		api.call("GET", "/api/v1/namespaces/default", asJSON, nil)
		return time.Since(asked)
	})
}
