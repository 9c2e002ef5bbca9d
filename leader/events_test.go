package leader_test

import (
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
)

func TestIsLeaderInsideTheHandlers(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a")
		var answers []bool
		a.bus.Subscribe( // in mid-term
			bus.On(func(e leader.OnGranted) { answers = append(answers, e.Context.IsLeader()) }),
			bus.On(func(e leader.OnRevoked) { answers = append(answers, e.Context.IsLeader()) }),
		)
		sleep(time.Second)
		a.stop()
		if sleep(0); !slices.Equal(answers, []bool{true, false}) {
			w.Errorf("got %v, want true in OnGranted and false in OnRevoked", answers)
		}
	})
}

func TestOnGrantedHandlerMayPublishAndYield(t *testing.T) {
	inWorld(t, func(w *world) {
		type warmed struct{}
		a := w.start("a")
		var order []string
		a.bus.Subscribe(
			bus.On(func(e leader.OnGranted) {
				order = append(order, "granted")
				bus.Publish(a.bus, warmed{})
				e.Context.Yield()
			}),
			bus.On(func(warmed) { order = append(order, "warmed") }),
			bus.On(func(leader.OnRevoked) { order = append(order, "revoked") }),
		)
		if sleep(time.Second); !slices.Equal(order, []string{"granted", "warmed", "revoked"}) {
			w.Errorf("got %q", order)
		}
	})
}

func TestStuckSubscriberDelaysAHandoverByTheGraceAndNoRenewal(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.start("a"), w.start("b")
		a.bus.Subscribe(bus.On(func(leader.OnGranted) { <-w.Context().Done() }), bus.On(func(leader.OnRevoked) {}))
		sleep(time.Hour)
		a.Context().Yield()
		sleep(time.Minute)
		a.want("granted 1 at 0s", "yielded at 1h0m0s")
		b.want("granted 2 at 1h0m10s")
	})
}
