package main

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

// timeTrigger gives the worker -objects EventTypes, with a Broker and a Trigger for every -per-broker of them. It then
// points one Trigger at one type after another, and times each change until the catalog event that shows it arrives.
func timeTrigger() figures {
	type result struct {
		body []byte
		at   time.Time
	}
	results, listener := make(chan result, *objects), must(net.Listen("tcp", *listen))
	go func() {
		log.Fatal(http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
			body, ref := must(io.ReadAll(request.Body)), `"ref":"component:`+namespaceName(0)+`/trigger-orders"`
			if request.Header.Get("Ce-Type") == "dev.chandler.catalog.updated" && bytes.Contains(body, []byte(ref)) {
				results <- result{body, time.Now()}
			}
		})))
	}()

	events := batch{worker: clientOf(*target)}
	for namespace := range *objects / *perBroker {
		events.add(namespaceTemplate, blanks{namespace: namespace})
		for number := range *perBroker {
			events.add(eventTypeTemplate, blanks{namespace: namespace, number: number})
		}
		events.add(brokerTemplate, blanks{namespace: namespace})
		events.add(triggerTemplate, blanks{namespace: namespace})
	}
	events.flush()
	for metrics := clientOf(*ops); ; time.Sleep(50 * time.Millisecond) {
		if bytes.Contains(metrics.call("GET", "/metrics", "*/*", nil), []byte("\nchandler_results_pending 0\n")) {
			break
		}
	}
	for len(results) > 0 {
		<-results
	}

	return sample(func(n int) time.Duration {
		time.Sleep(time.Millisecond)
		number := (n + 1) % *perBroker
		events.add(triggerTemplate, blanks{number: number, version: n + 1})
		start := time.Now()
		events.flush()
		announced := <-results
		if !bytes.Contains(announced.body, appendPadded([]byte("order-"), number)) {
			log.Fatalf("the Trigger should now consume the type %d: %s", number, announced.body)
		}
		return announced.at.Sub(start)
	})
}
