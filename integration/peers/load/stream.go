package main

// A stream of namespace updates as an ApiServerSource sends them, in binary mode, over HTTP or into Kafka.

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	updated     = "dev.knative.apiserver.resource.update"
	source      = "https://kubernetes.default.svc"
	connections = 32
)

func attributes(n int, name string) [8][2]string {
	return [...][2]string{
		{"specversion", "1.0"}, {"id", strconv.Itoa(n)}, {"type", updated}, {"source", source},
		{"subject", "/apis/v1/namespaces//namespaces/" + name}, {"time", "2026-03-02T09:14:07.426352674Z"},
		{"kind", "Namespace"}, {"name", name},
	}
}

// postNamespaces has one request at a time on each connection. A namespace keeps to one, so no event is stale.
// It writes to plain sockets, because net/http's client costs as much as the servers that it would measure.
func postNamespaces() figures {
	address := strings.TrimPrefix(*target, "http://")
	return inLanes(connections, func(lane int) {
		socket := must(net.Dial("tcp", address))
		defer socket.Close()
		answers := bufio.NewReader(socket)
		var request, body []byte
		for n := *from; n < *from+*count; n++ {
			update := namespaceUpdate(n)
			if update.namespace%connections != lane {
				continue
			}
			body = namespaceTemplate.appendTo(body[:0], update)
			request = appendAll(request[:0], "POST / HTTP/1.1\r\nhost: ", address, "\r\ncontent-type: ", asJSON)
			for _, attribute := range attributes(n, namespaceName(update.namespace)) {
				request = appendAll(request, "\r\nce-", attribute[0], ": ", attribute[1])
			}
			request = appendAll(request, "\r\ncontent-length: ", strconv.Itoa(len(body)), "\r\n\r\n")
			request = append(request, body...)
			must(socket.Write(request))
			expectAccepted(answers)
		}
	})
}

func appendAll(out []byte, parts ...string) []byte {
	for _, part := range parts {
		out = append(out, part...)
	}
	return out
}

// expectAccepted reads an answer that has no body. One that has would be found out as the next status line.
func expectAccepted(answers *bufio.Reader) {
	if status := must(answers.ReadSlice('\n')); !bytes.HasPrefix(status, []byte("HTTP/1.1 20")) {
		first := string(status)
		log.Fatalf("an event was refused: %s%s", first, must(io.ReadAll(io.LimitReader(answers, int64(answers.Buffered())))))
	}
	for len(must(answers.ReadSlice('\n'))) > len("\r\n") {
	}
}

// produce appends the stream to the topic k8s-events, keyed by namespace and without compression.
func produce() figures {
	producer := must(kgo.NewClient(
		kgo.SeedBrokers(*target), kgo.DefaultProduceTopic("k8s-events"), kgo.ProducerBatchCompression(kgo.NoCompression()),
	))
	defer producer.Close()
	for n := range *count {
		update := namespaceUpdate(n)
		name := namespaceName(update.namespace)
		record := &kgo.Record{Key: []byte(name), Value: namespaceTemplate.appendTo(nil, update)}
		record.Headers = []kgo.RecordHeader{{Key: "content-type", Value: []byte(asJSON)}}
		for _, attribute := range attributes(n, name) {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: "ce_" + attribute[0], Value: []byte(attribute[1])})
		}
		producer.Produce(context.Background(), record, func(_ *kgo.Record, err error) { check(err) })
	}
	check(producer.Flush(context.Background()))
	return figures{}
}
