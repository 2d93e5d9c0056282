package main

// The commands that talk to the API server.

import (
	"bytes"
	"encoding/json"
	"log"
	"sync/atomic"
	"time"
)

const (
	eventing   = "/apis/eventing.knative.dev/v1"
	asJSON     = "application/json"
	asMetadata = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
)

type metadata struct {
	Metadata struct{ Namespace, ResourceVersion string }
}

// sixteenAtATime makes the calls from..from+count.
func sixteenAtATime(from, count int, call func(n int)) figures {
	return manyAtATime(16, from, count, call)
}

func manyAtATime(lanes, from, count int, call func(n int)) figures {
	var taken atomic.Int64
	return inLanes(lanes, func(int) {
		for n := int(taken.Add(1)); n <= count; n = int(taken.Add(1)) {
			call(from + n - 1)
		}
	})
}

func createNamespace(api client, n int) {
	api.call("POST", "/api/v1/namespaces", asJSON, namespaceTemplate.manifest(blanks{namespace: n}))
}

func createNamespaces() figures {
	api := apiServer()
	return sixteenAtATime(*from, *count, func(n int) { createNamespace(api, n) })
}

func podsPath() string {
	return "/api/v1/namespaces/" + namespaceName(0) + "/pods"
}

func createPods() figures {
	api := apiServer()
	account := []byte(`{"metadata":{"name":"default"}}`)
	api.call("POST", "/api/v1/namespaces/"+namespaceName(0)+"/serviceaccounts", asJSON, account)
	return sixteenAtATime(0, *count, func(n int) {
		api.call("POST", podsPath(), asJSON, podTemplate.manifest(blanks{number: n}))
	})
}

func brokerPath(namespace string) string {
	return eventing + "/namespaces/" + namespace + "/brokers/default"
}

func applyBrokers() figures {
	api := apiServer()
	return sixteenAtATime(0, *count, func(n int) {
		path := brokerPath(namespaceName(n)) + "?fieldManager=load&force=true&fieldValidation=Strict"
		api.call("PATCH", path, "application/apply-patch+yaml", markedTemplate.appendTo(nil, blanks{namespace: n}))
	})
}

// createBrokers posts Brokers with the worker's marks, which is the cheapest way to get them there.
func createBrokers() figures {
	api := apiServer()
	return sixteenAtATime(0, *count, func(n int) {
		broker := bytes.Replace(markedTemplate.appendTo(nil, blanks{namespace: n}), []byte(`"resourceVersion":"1",`), nil, 1)
		api.call("POST", eventing+"/namespaces/"+namespaceName(n)+"/brokers?fieldManager=load", asJSON, broker)
	})
}

func listBrokers(api client) (version string, brokers []metadata) {
	var list struct {
		metadata
		Items []metadata
	}
	check(json.Unmarshal(api.call("GET", eventing+"/brokers", asJSON+asMetadata+"List", nil), &list))
	return list.Metadata.ResourceVersion, list.Items
}

func deleteBrokers() figures {
	api := apiServer()
	_, brokers := listBrokers(api)
	return sixteenAtATime(0, len(brokers), func(n int) {
		api.call("DELETE", brokerPath(brokers[n].Metadata.Namespace), asJSON, nil)
	})
}

type arrival struct {
	namespace string
	at        time.Time
}

// watchBrokers says how many Brokers there are, and then when each new one is seen.
func watchBrokers(api client) (int, <-chan arrival) {
	version, brokers := listBrokers(api)
	events := json.NewDecoder(api.open("GET", eventing+"/brokers?watch=1&resourceVersion="+version, asJSON+asMetadata, nil))
	arrivals := make(chan arrival, *count)
	go func() {
		for {
			var event struct {
				Type   string
				Object metadata
			}
			check(events.Decode(&event))
			if event.Type != "ADDED" {
				log.Fatalf("the watch of Brokers sent %s", event.Type)
			}
			arrivals <- arrival{event.Object.Metadata.Namespace, time.Now()}
		}
	}()
	return len(brokers), arrivals
}

// awaitBrokers reports once when it is watching, and again when -count Brokers exist, with the time since.
func awaitBrokers() figures {
	existing, arrivals := watchBrokers(apiServer())
	report(figures{"existing": float64(existing)})
	start := time.Now()
	for range *count - existing {
		<-arrivals
	}
	return figures{"seconds": time.Since(start).Seconds()}
}

// timeBrokers creates namespaces, and times each from the API server's answer until a watch shows its Broker.
func timeBrokers() figures {
	api := apiServer()
	_, arrivals := watchBrokers(api)
	return sample(func(n int) time.Duration {
		// So that the work that follows one Broker does not delay the next.
		time.Sleep(10 * time.Millisecond)
		createNamespace(api, *from+n)
		created, broker := time.Now(), <-arrivals
		if broker.namespace != namespaceName(*from+n) {
			log.Fatalf("%s got a Broker out of turn", broker.namespace)
		}
		return broker.at.Sub(created)
	})
}

// timePodNames times a request until the last byte of its answer, which must name every pod.
func timePodNames(ask func() []byte) figures {
	ask()
	return sample(func(int) time.Duration {
		start := time.Now()
		answer := ask()
		taken := time.Since(start)
		if names := bytes.Count(answer, []byte("orders-7c9d8f6b5-")); names != *objects {
			log.Fatalf("the answer names %d pods: %.300s", names, answer)
		}
		return taken
	})
}

func timeList() figures {
	api, path, mediaType := apiServer(), podsPath(), asJSON
	if *protobuf {
		path, mediaType = path+"?resourceVersion=0", "application/vnd.kubernetes.protobuf"
	}
	return timePodNames(func() []byte { return api.call("GET", path, mediaType+asMetadata+"List", nil) })
}

func timeGraphQL() figures {
	worker := clientOf(*target)
	worker.token = apiServer().token
	query := `{ genericList(schema: "pods/v1", namespace: "` + namespaceName(0) + `") { metadata { name } } }`
	body := must(json.Marshal(map[string]string{"query": query}))
	return timePodNames(func() []byte { return worker.call("POST", "/graphql", asJSON, body) })
}
