package leader_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"sync"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
)

// Each role has a backend, a bus and an Elector. One Balancer serves them all.
func ExampleBalancer() {
	billing := memory.New("billing")
	reports, err := billing.ForRole("reports")
	if err != nil {
		log.Fatal(err)
	}
	config := leader.Config{Balancer: &leader.Balancer{}, Log: slog.New(slog.DiscardHandler)}

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, backend := range []*leader.Backend{billing, reports} {
		events := bus.New(config.Log)
		candidate := leader.NewCandidate(events)
		elector, err := leader.NewElector(backend, events, config)
		if err != nil {
			log.Fatal(err)
		}
		running.Go(func() { _ = elector.Run(ctx) })
		term, _ := candidate.Wait(ctx)
		fmt.Println("leading", term.Role())
	}
	// Output:
	// leading billing
	// leading reports
}
