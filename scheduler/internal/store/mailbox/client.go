package mailbox

import (
	"context"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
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

// Get reads the entries of some jobs, or all held ones for nil, and lays the waiting requests over them. It
// misses no request about those jobs that was posted before the call, but for a bulk load that has not returned.
// For nil it may also miss a put beyond the mailbox's listing.
func (c *Client) Get(ctx context.Context, jobs []string) (View, error) {
	return c.view(ctx, head.Select(jobs))
}

// GetPage is that of a Store.
func (c *Client) GetPage(ctx context.Context, page resting.Page) (View, error) {
	return c.view(ctx, resting.Selection{Held: true, Page: page})
}

func (c *Client) view(ctx context.Context, selection resting.Selection) (View, error) {
	letters, contents, err := c.letters.LoadWithEntries(ctx, selection)
	if err != nil {
		return View{}, err
	}
	requests := requestsOf(letters)
	applyVerdicts(requests)
	if !selection.Held {
		requests = slices.DeleteFunc(requests, func(r jobstate.Request) bool { return r.Job != "" && !slices.Contains(selection.Names, r.Job) })
	}
	return View{Contents: contents, Waiting: contents.State.Foresee(requests, c.backend.Clock.Now())}, nil
}

// leaderIsAtWork reports whether a leader with a Scheduler has renewed its lock lately.
func (c *Client) leaderIsAtWork(ctx context.Context) bool {
	lock, err := c.backend.Lock.Load(ctx)
	if err != nil || lock.Value.Holder == "" || c.backend.Clock.Now().Sub(lock.Value.Renewed) > lock.Value.Lease/3 {
		return false
	}
	l, _, err := ledger.Load(ctx, c.backend)
	return err == nil && isScheduling(l)
}
