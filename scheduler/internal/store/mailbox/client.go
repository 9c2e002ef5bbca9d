package mailbox

import (
	"context"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// Client is the side of the mailbox that sends requests and reads. It is safe for
// concurrent use, and starts no goroutine that outlasts a call.
type Client struct {
	backend *backend.Store
	letters Storage
	// urgent is for an operator's requests. bulk is for puts and deletes, of which a service may make
	// many: they are paced to the write budget, and wait for as long as a leader is at work.
	urgent, bulk *sender
}

// NewClient returns a Client for the letters of a backend's role.
func NewClient(b *backend.Store, letters Storage) *Client {
	c := &Client{backend: b, letters: letters}
	c.urgent = &sender{client: c, turn: make(chan struct{}, 1)}
	c.bulk = &sender{client: c, turn: make(chan struct{}, 1), pacer: budget.NewPacer(b.WriteBudget)}
	return c
}

// Send is that of a Store.
func (c *Client) Send(ctx context.Context, r jobstate.Request) (jobstate.Answer, error) {
	if r.IsPutOrDelete() {
		return c.bulk.send(ctx, r)
	}
	return c.urgent.send(ctx, r)
}

// View is a ledger as it will be once a leader has applied the requests that wait.
type View struct {
	*head.Contents
	// Waiting has the answer that each of those requests is to get, by ID.
	Waiting map[string]jobstate.Answer
}

// Get reads entries, and lays the waiting requests over them. It misses no
// request that was posted before the call, unless that is a put beyond the mailbox's listing.
func (c *Client) Get(ctx context.Context, jobs []string) (View, error) {
	letters, contents, err := c.letters.LoadWithEntries(ctx, jobs)
	if err != nil {
		return View{}, err
	}
	requests := requestsOf(letters)
	applyVerdicts(requests)
	if jobs != nil {
		requests = slices.DeleteFunc(requests, func(r jobstate.Request) bool { return r.Job != "" && !slices.Contains(jobs, r.Job) })
	}
	return View{Contents: contents, Waiting: contents.State.Foresee(requests, c.backend.Clock.Now())}, nil
}
