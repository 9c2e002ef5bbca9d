package leader_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
)

var discard = slog.New(slog.DiscardHandler)

func ExampleElector() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	events := bus.New(nil)
	events.Subscribe(
		bus.On(func(e leader.OnGranted) {
			fmt.Println("leading", e.Context.Role(), "in term", e.Context.Term())
			stop()
		}),
		bus.On(func(e leader.OnRevoked) { fmt.Println("revoked:", e.Reason) }),
	)
	elector, err := leader.NewElector(memory.New("billing"), events, leader.Config{Identity: "a", Log: discard})
	if err == nil {
		err = elector.Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// leading billing in term 1
	// revoked: the replica is shutting down
}

func ExampleCandidate_Work() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	events := bus.New(nil)
	go leader.NewCandidate(events).Work(ctx, "consumer", func(ctx context.Context) error {
		fmt.Println("consuming in term", leader.FromContext(ctx).Term())
		stop()
		<-ctx.Done()
		fmt.Println("stopped before the lock is released")
		return nil
	})
	elector, err := leader.NewElector(memory.New("billing"), events, leader.Config{Identity: "a", Log: discard})
	if err == nil {
		err = elector.Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// consuming in term 1
	// stopped before the lock is released
}
