package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Query picks results. A field that is zero picks all, but for Limit.
type Query struct {
	Job string
	// Task picks the results of a task's stored jobs, also of those that are gone.
	Task string
	// Among has, in order, the names of which the job must be one.
	Among   []string
	Outcome jobtype.Outcome
	// Since and Until are both included.
	Since, Until time.Time
	Limit        int
	// After is the end of the page before.
	After Cursor
	// HasEveryLastRun asks for each job's last run however old it is, at the cost of reading all entries.
	HasEveryLastRun bool
}

// Jobs returns the job that q names, or nil for all.
func (q Query) Jobs() []string {
	if q.Job == "" {
		return nil
	}
	return []string{q.Job}
}

// Cursor is a place among the results, which are in falling order of time and job.
type Cursor struct {
	At  time.Time
	Job string
	// Seen counts the results with this very time and job that come before the place.
	Seen int
}

const cursorForm = "%d-%d-%s"

func (c Cursor) String() string {
	if c.At.IsZero() {
		return ""
	}
	return fmt.Sprintf(cursorForm, c.At.UnixMicro(), c.Seen, c.Job)
}

// maxSeen keeps a made-up cursor from asking for any number of rows.
const maxSeen = 10_000

// ParseCursor reads what [Cursor.String] gave.
func ParseCursor(text string) (c Cursor, ok bool) {
	if text == "" {
		return c, true
	}
	var micros int64
	_, err := fmt.Sscanf(text, cursorForm, &micros, &c.Seen, &c.Job)
	c.At = time.UnixMicro(micros).UTC()
	return c, err == nil && c.Seen > 0 && c.Seen <= maxSeen
}

// placeOf has the precision of a row's time.
func placeOf(r *jobstate.Result) Cursor {
	return Cursor{At: TimeOf(r).Truncate(time.Microsecond), Job: r.Job}
}

// compare is negative if c comes first.
func (c Cursor) compare(other Cursor) int {
	return cmp.Or(other.At.Compare(c.At), strings.Compare(other.Job, c.Job))
}

// Covers reports whether q asks for any time from one to another. A zero from is the beginning.
func (q Query) Covers(from, to time.Time) bool {
	return !to.Before(q.Since) && (q.Until.IsZero() || !from.After(q.Until))
}

func (q Query) matches(r *jobstate.Result) bool {
	place := placeOf(r)
	_, isAmong := slices.BinarySearch(q.Among, r.Job)
	hasJob := (q.Job == "" || r.Job == q.Job) && (q.Task == "" || r.Task == q.Task) && (len(q.Among) == 0 || isAmong)
	return hasJob && (q.Outcome == "" || r.Outcome == q.Outcome) &&
		q.Covers(place.At, place.At) && (q.After.At.IsZero() || place.compare(q.After) >= 0)
}

// Page returns the results that q asks for, and the cursor of the next page or
// a zero one. It reorders results.
func (q Query) Page(results []jobstate.Result) ([]jobstate.Result, Cursor) {
	results = slices.DeleteFunc(results, func(r jobstate.Result) bool { return !q.matches(&r) })
	slices.SortFunc(results, func(a, b jobstate.Result) int {
		return cmp.Or(placeOf(&a).compare(placeOf(&b)), strings.Compare(b.ID, a.ID), cmp.Compare(b.Term, a.Term), strings.Compare(a.Role, b.Role))
	})
	first := 0
	for first < min(q.After.Seen, len(results)) && placeOf(&results[first]).compare(q.After) == 0 {
		first++
	}
	end := first + q.Limit
	if end >= len(results) {
		return results[first:], Cursor{}
	}
	next := placeOf(&results[end-1])
	for i := end - 1; i >= 0 && placeOf(&results[i]).compare(next) == 0; i-- {
		next.Seen++
	}
	return results[first:end], next
}
