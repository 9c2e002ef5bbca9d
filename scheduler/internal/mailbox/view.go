package mailbox

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
)

// View is a ledger as it will be once a leader has applied the requests that wait.
type View struct {
	*layout.Contents
	// Waiting has the answer that each of those requests is to get, by ID.
	Waiting map[string]jobstate.Answer
}

// Read is [layout.Read] with the waiting requests laid over the entries. It misses no
// request that was posted before the call, unless that is a put beyond the mailbox's listing.
func Read(ctx context.Context, store *backend.Store, jobs []string) (View, error) {
	var (
		letters []backend.Letter
		reads   errgroup.Group
	)
	box := Open(store)
	reads.Go(func() (err error) {
		letters, err = box.Load(ctx)
		return err
	})
	l, _, err := ledger.Load(ctx, store)
	if err := cmp.Or(err, reads.Wait()); err != nil {
		return View{}, err
	}
	// A letter that has left the mailbox is in the ledger, but perhaps only in a later head than
	// this one. A record says which head. Rows do not, but ReadBase reads the head again with them.
	record, isRecord := box.(*recordMailbox)
	if isRecord && record.removedAfter.isLaterThan(writeOf(l)) || !isRecord && !l.HasBase {
		l, _, err = ledger.Load(ctx, store)
		if err != nil {
			return View{}, err
		}
	}
	contents, err := layout.ReadBase(ctx, store, l, jobs)
	if err != nil {
		return View{}, err
	}
	requests := requestsOf(letters)
	applyVerdicts(requests)
	if jobs != nil {
		requests = slices.DeleteFunc(requests, func(r jobstate.Request) bool { return r.Job != "" && !slices.Contains(jobs, r.Job) })
	}
	return View{Contents: contents, Waiting: contents.State.Foresee(requests, store.Clock.Now())}, nil
}
