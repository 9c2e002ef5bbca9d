package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// A bulk load is prepared a part at a time. With several roles, each part begins with a read of its names in each.
const putsInPart, putsInPartOfRoles = 50_000, 5000

// RefusedPuts is the error of a [Control.PutMany] that has stored all jobs but these. It matches each one's error.
type RefusedPuts []RefusedPut

// RefusedPut is a job that was not stored.
type RefusedPut struct {
	// Index is its place among the specs. Err is what [Control.Put] would return.
	Index int
	Err   error
}

func (r RefusedPuts) Error() string {
	return fmt.Sprintf("%d of the jobs were refused, first the one at index %d: %v", len(r), r[0].Index, r[0].Err)
}

func (r RefusedPuts) Unwrap() []error {
	errs := make([]error, len(r))
	for i := range r {
		errs[i] = r[i].Err
	}
	return errs
}

// PutMany is [Control.Put] for each spec, in order, and on PostgreSQL many times as fast. It returns how many it has
// stored, also with an error. A job that is refused stops no other: use [errors.As] to find the [RefusedPuts]. After any
// other error, repeat the call. With no leader at most 1,000 puts can wait, and further ones are refused.
func (c *Control) PutMany(ctx context.Context, specs []Spec) (stored int, _ error) {
	return c.PutManyWith(ctx, specs, PutManyOptions{})
}

// PutManyOptions adapt a bulk load.
type PutManyOptions struct {
	// OnProgress, unless it is nil, is told now and then how many specs are stored or refused so far.
	OnProgress func(done int)
}

// PutManyWith is [Control.PutMany] with options.
func (c *Control) PutManyWith(ctx context.Context, specs []Spec, o PutManyOptions) (stored int, err error) {
	load, size := &bulkLoad{Control: c, options: o, total: len(specs)}, putsInPart
	if c.hasSeveralRoles() {
		size = putsInPartOfRoles
	}
	for first := 0; first < len(specs) && err == nil; first += size {
		err = load.putPart(ctx, specs[first:min(first+size, len(specs))], first)
	}
	if len(load.refused) > 0 {
		slices.SortFunc(load.refused, func(a, b RefusedPut) int { return a.Index - b.Index })
		if err == nil {
			return load.stored, load.refused
		}
		err = errors.Join(err, load.refused)
	}
	return load.stored, err
}

// bulkLoad is one call of PutMany.
type bulkLoad struct {
	*Control
	options       PutManyOptions
	total, stored int
	refused       RefusedPuts
}

// progressStep is how many jobs lie between two reports of progress.
const progressStep = 1000

// finish counts the spec at an index. err is nil if it is stored.
func (l *bulkLoad) finish(index int, err error) {
	if err == nil {
		l.stored++
	} else {
		l.refused = append(l.refused, RefusedPut{index, err})
	}
	if done := l.stored + len(l.refused); l.options.OnProgress != nil && (done%progressStep == 0 || done == l.total) {
		l.options.OnProgress(done)
	}
}

// putPart takes the specs from the index first on.
func (l *bulkLoad) putPart(ctx context.Context, specs []Spec, first int) error {
	inRoles := l.readInAllRoles(ctx, specs...)
	for _, found := range inRoles {
		if found.err != nil {
			return found.err
		}
	}
	puts, indexes := map[*roleClient][]jobstate.Request{}, map[*roleClient][]int{}
	// The reads above do not show what this part puts.
	targets := map[string]*roleClient{}
	for i, spec := range specs {
		r, err := l.newPut(&spec)
		var target *roleClient
		if err == nil {
			target, err = l.targetOf(spec, inRoles)
		}
		if other := targets[spec.Name]; err == nil && other != nil && other != target {
			err = errStoredElsewhere(spec.Name, other.backend.Role)
		}
		if err != nil {
			l.finish(first+i, err)
			continue
		}
		if l.hasSeveralRoles() {
			targets[spec.Name] = target
		}
		r.Traceparent = traceparent.Of(ctx)
		puts[target], indexes[target] = append(puts[target], r), append(indexes[target], i)
	}
	for _, client := range l.clients {
		err := client.store.SendPuts(ctx, puts[client], func(n int, answer jobstate.Answer) {
			i := indexes[client][n]
			l.finish(first+i, errorOfPut(specs[i], client.errorOf(specs[i].Name, answer, nil)))
		})
		if err != nil {
			return l.errorIn(client, client.errorOf("", jobstate.Answer{}, err))
		}
	}
	return nil
}
