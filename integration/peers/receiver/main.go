// The receiver takes CloudEvents over HTTP with sdk-go, decodes the object in each, and does nothing with it.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	binding "github.com/cloudevents/sdk-go/v2/protocol/http"
)

func decode(event cloudevents.Event) cloudevents.Result {
	// What an Unstructured holds.
	var object map[string]any
	if err := event.DataAs(&object); err != nil || object["metadata"] == nil {
		return cloudevents.NewHTTPResult(http.StatusBadRequest, "the data is not an object")
	}
	return cloudevents.ResultACK
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "where to take events")
	flag.Parse()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	client, err := cloudevents.NewClientHTTP(binding.WithListener(listener))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(client.StartReceiver(context.Background(), decode))
}
