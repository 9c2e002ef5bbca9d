package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// This file goes through the jobs that a query picks, in order of name. It reads resting
// ones a page at a time, and only from the shelves and lanes that can have such a job.

// pick is a [StatusQuery] with its State found. Its Limit is the size of the first page that is read.
type pick struct {
	StatusQuery
	state jobState
	// matches judges a job by all but its state.
	matches func(picked) bool
}

func newPick(q StatusQuery) (pick, error) {
	state, err := findState(q.State)
	if err == nil && names.CheckOwner(q.Owner) != nil {
		err = fmt.Errorf("%w: %w", ErrBadRequest, names.CheckOwner(q.Owner))
	}
	return pick{q, state, func(job picked) bool { return q.Picks(&job.status) }}, err
}

// picked is a job that a query picks.
type picked struct {
	status JobStatus
	entry  *jobstate.JobState
}

// eachPicked calls take for each job until that returns false. held is a recent read of the held entries.
func (c *roleClient) eachPicked(ctx context.Context, held mailbox.View, p pick, take func(picked) (goOn bool)) error {
	for {
		view, err := c.readPage(ctx, held, p)
		if err != nil {
			return err
		}
		now := c.backend.Clock.Now()
		for _, name := range view.State.Names() {
			entry := view.State.Jobs[name]
			if name <= p.After || view.PageEnd != "" && name > view.PageEnd || !isShown(entry) {
				continue
			}
			job := picked{c.describe(name, view.State, view.Ledger.Term, now), entry}
			if p.matches(job) && p.state.holds(&job.status) && !take(job) {
				return nil
			}
		}
		if view.PageEnd == "" {
			return nil
		}
		held, p.After, p.Limit = view, view.PageEnd, min(2*p.Limit, maxStatusPage)
	}
}

// readPage returns a view with every job that p picks, up to its PageEnd.
func (c *roleClient) readPage(ctx context.Context, held mailbox.View, p pick) (mailbox.View, error) {
	if names.CheckJob(p.Job) == nil && held.State.HasWindow() && held.State.Jobs[p.Job] == nil {
		return c.store.Get(ctx, []string{p.Job})
	}
	page := p.page(held.State, c.backend.Clock.Now())
	if p.Job != "" || page.PicksNothing() {
		contents := *held.Contents
		contents.PageEnd, held.Contents = "", &contents
		return held, nil
	}
	for {
		view, err := c.store.GetPage(ctx, page)
		if err != nil {
			return view, err
		}
		// A job may have gone to a shelf that was empty at the read before.
		isAsked := func(shelf resting.Shelf) bool { return slices.Contains(page.Shelves, shelf) }
		further := slices.DeleteFunc(p.page(view.State, c.backend.Clock.Now()).Shelves, isAsked)
		if len(further) == 0 {
			return view, nil
		}
		page.Shelves = append(page.Shelves, further...)
	}
}

// page returns the resting entries among which are those that p picks.
func (p pick) page(state *jobstate.State, now time.Time) resting.Page {
	if !state.HasWindow() || strings.ContainsFunc(p.Search, isInNoName) {
		return resting.Page{}
	}
	page := resting.Page{Owner: p.Owner, Search: strings.ToLower(p.Search), After: asCursor(p.After), Limit: p.Limit}
	if p.Owner != "" {
		return page
	}
	if state.IsRecounting() { // the tallies may lack any shelf
		page.All = true
		return page
	}
	var lanes []jobstate.Lane
	for _, shelved := range state.Resting() {
		if shelved.Has(jobstate.TraitSpent) || p.Task != "" && p.Task != shelved.Task {
			continue
		}
		if p.state.holds(standIn(state, shelved, now)) {
			page.Shelves = append(page.Shelves, shelved.Shelf)
		} else if until := p.dueBy(state, shelved, now); !until.IsZero() && !slices.Contains(lanes, shelved.Lane) {
			lanes = append(lanes, shelved.Lane)
			page.Due = append(page.Due, resting.Span{After: state.Start(shelved.Lane), Until: jobstate.TimeOf(until)})
		}
	}
	return page
}

// isInNoName is true of the characters that a backend may not be able to take as text.
func isInNoName(r rune) bool { return r < ' ' || r > '~' }

// asCursor returns a text without such a character, after which the same names come as after the given one.
func asCursor(after string) string {
	switch i := strings.IndexFunc(after, isInNoName); {
	case i < 0:
		return after
	case after[i] < ' ':
		return after[:i]
	default:
		return after[:i] + "~"
	}
}

// dueBy returns the latest wake with which a job of a shelf can be in p's state, though its class does not say so, or zero.
func (p pick) dueBy(state *jobstate.State, shelved jobstate.Shelved, now time.Time) time.Time {
	switch word := p.state.word; {
	case word == stateRunning && shelved.Running > 0:
		return now.Add(jobstate.Tolerance)
	case !isServed(state, shelved.Lane, now):
	case queueOf(state, shelved.Task) != "":
		if word == stateQueued {
			return now
		}
	case word == stateOverdue || word == stateAttention:
		return now.Add(-jobstate.OverdueAfter)
	}
	return time.Time{}
}
