package main

// What the members of a fleet send to their topics.

import (
	"context"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const pauseBetweenSamples = 50 * time.Millisecond

func kafkaClient(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options,
		kgo.SeedBrokers(*target), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedBytes(64<<20),
		// A topic that has just been made may not be known yet.
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1),
	)...))
}

func sender(producer *kgo.Client) func(*kgo.Record) {
	return func(record *kgo.Record) {
		producer.Produce(context.Background(), record, func(_ *kgo.Record, err error) { check(err) })
	}
}

// listFleet sends what the relays of -clusters members send when they start.
func listFleet() figures {
	members, producer := fleet{loadSlots()}, kafkaClient()
	defer producer.Close()
	if *merged {
		members.list(0, *clusters, sender(producer))
	} else {
		for cluster := range *clusters {
			members.list(cluster, 1, sender(producer))
		}
	}
	check(producer.Flush(context.Background()))
	return figures{}
}

// churnFleet sends -count watch events, to the members in turn. They are one transaction, so that a reader gets them all
// at once when this ends, and does not share the machine with their making.
func churnFleet() figures {
	members := fleet{loadSlots()}
	producer := kafkaClient(kgo.TransactionalID(*prefix), kgo.TransactionTimeout(patience))
	defer producer.Close()
	send := sender(producer)
	check(producer.BeginTransaction())
	for n := range *count {
		send(members.update(n%*clusters, n / *clusters % *objects, listedAt+1+n))
	}
	check(producer.Flush(context.Background()))
	check(producer.EndTransaction(context.Background(), kgo.TryCommit))
	return figures{}
}

// floodFleet has the first member send up to -count events as fast as Kafka takes them. Meanwhile, for -seconds, it
// changes a Namespace of the second, and times the result. Versions go on after -from.
func floodFleet() figures {
	members, flooder := fleet{loadSlots()}, kafkaClient()
	defer flooder.Close()
	quiet := kafkaClient(
		kgo.ProducerLinger(0), kgo.ConsumeTopics(*results), kgo.ConsumeResetOffset(kgo.NewOffset().AfterMilli(time.Now().UnixMilli())),
	)
	defer quiet.Close()
	version := listedAt + *from
	timeResult := func() float64 {
		version++
		start := time.Now()
		sender(quiet)(members.update(1, 0, version))
		awaitResultOf(quiet, eventID(1, version))
		return time.Since(start).Seconds() * 1000
	}
	// The first includes connecting.
	timeResult()

	var flood sync.WaitGroup
	var isOver atomic.Bool
	sent := 0
	flood.Go(func() {
		send := sender(flooder)
		for ; sent < *count && !isOver.Load(); sent++ {
			send(members.update(0, sent%*objects, listedAt+*from+1+sent))
		}
		check(flooder.Flush(context.Background()))
	})
	var delays []float64
	for start := time.Now(); time.Since(start).Seconds() < *seconds; time.Sleep(pauseBetweenSamples) {
		delays = append(delays, timeResult())
	}
	isOver.Store(true)
	flood.Wait()
	slices.Sort(delays)
	return figures{
		"p50": delays[len(delays)/2], "max": slices.Max(delays), "samples": float64(len(delays) + 1), "sent": float64(sent),
	}
}

func awaitResultOf(consumer *kgo.Client, cause string) {
	limit, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	isCaused := func(header kgo.RecordHeader) bool { return header.Key == "ce_causeid" && string(header.Value) == cause }
	for {
		fetches := consumer.PollFetches(limit)
		if err := fetches.Err(); err != nil {
			log.Fatalf("the event %s has had no result: %s", cause, err)
		}
		for result := range fetches.RecordsAll() {
			if slices.ContainsFunc(result.Headers, isCaused) {
				return
			}
		}
	}
}
