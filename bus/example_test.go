package bus_test

import (
	"context"
	"fmt"

	"github.com/leadcron/leadcron/bus"
)

func Example() {
	type InvoiceSent struct{ Number int }

	events := bus.New(nil)
	subscription := events.Subscribe(bus.On(func(e InvoiceSent) { fmt.Println("sent invoice", e.Number) }))
	defer subscription.Close()

	bus.Publish(events, InvoiceSent{1})
	if err := bus.Publish(events, InvoiceSent{2}).Wait(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// sent invoice 1
	// sent invoice 2
}
