// Load makes the benchmark's load, and holds its stopwatch. It is run by integration/benchmark as `load COMMAND FLAGS`.
//
// A command prints its figures as one line of JSON, and then stays until its stdin closes, so that its CPU time can be
// read. It fails on any answer that it does not expect.
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"sync"
	"time"
)

type figures map[string]float64

var commands = map[string]func() figures{
	"create-namespaces": createNamespaces,
	"create-pods":       createPods,
	"apply-brokers":     applyBrokers,
	"create-brokers":    createBrokers,
	"delete-brokers":    deleteBrokers,
	"await-brokers":     awaitBrokers,
	"apply-objects":     applyObjects,
	"delete-objects":    deleteObjects,
	"await-objects":     awaitObjects,
	"time-reads":        timeReads,
	"time-brokers":      timeBrokers,
	"time-list":         timeList,
	"time-graphql":      timeGraphQL,
	"time-trigger":      timeTrigger,
	"post-namespaces":   postNamespaces,
	"produce":           produce,
	"fill-mirror":       fillMirror,
	"churn-mirror":      churnMirror,
	"list-fleet":        listFleet,
	"churn-fleet":       churnFleet,
	"flood-fleet":       floodFleet,
}

var (
	target    = flag.String("to", "", "the worker's or the receiver's URL, or Kafka's address")
	ops       = flag.String("ops", "", "the URL of the worker's ops listener")
	listen    = flag.String("listen", "", "where to take the worker's results")
	from      = flag.Int("from", 0, "the number of the first namespace or event")
	count     = flag.Int("count", 0, "how many objects, events or requests")
	objects   = flag.Int("objects", 0, "how many objects the events or requests are about")
	perBroker = flag.Int("per-broker", 0, "how many EventTypes share a Broker")
	protobuf  = flag.Bool("protobuf", false, "list as protobuf, and from the API server's cache however old")
	bodies    = flag.String("bodies", "", "the file with a rule's objects")
	captures  = flag.String("captures", "", "the folder of the captured watches")
	clusters  = flag.Int("clusters", 0, "how many members the fleet has")
	prefix    = flag.String("prefix", "", "what the names of the members' topics start with")
	results   = flag.String("results", "", "the topic of the results")
	merged    = flag.Bool("merged", false, "send what all members have as one cluster's")
	seconds   = flag.Float64("seconds", 0, "for how long to take samples")
)

// No command takes nearly this long unless something is stuck.
const patience = 10 * time.Minute

func main() {
	log.SetFlags(log.Lshortfile)
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		log.Fatal("usage: load COMMAND FLAGS")
	}
	check(flag.CommandLine.Parse(os.Args[2:]))
	time.AfterFunc(patience, func() { log.Fatalf("%s has not ended after %s", os.Args[1], patience) })
	report(commands[os.Args[1]]())
	must(io.Copy(io.Discard, os.Stdin))
}

func report(line figures) {
	check(json.NewEncoder(os.Stdout).Encode(line))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// inLanes runs that many lanes at once, and times them.
func inLanes(lanes int, run func(lane int)) figures {
	var group sync.WaitGroup
	start := time.Now()
	for lane := range lanes {
		group.Go(func() { run(lane) })
	}
	group.Wait()
	return figures{"seconds": time.Since(start).Seconds()}
}

// sample takes -count samples, one after another, and gives their percentiles in milliseconds.
func sample(take func(n int) time.Duration) figures {
	samples := make([]time.Duration, *count)
	for n := range samples {
		samples[n] = take(n)
	}
	return percentiles(samples)
}

func percentiles(samples []time.Duration) figures {
	slices.Sort(samples)
	at := func(share float64) float64 {
		return samples[int(math.Ceil(share*float64(len(samples))))-1].Seconds() * 1000
	}
	return figures{"p50": at(0.5), "p99": at(0.99)}
}
