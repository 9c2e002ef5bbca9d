package jobstate

import (
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is an operator's request for one run, and the idempotency keys of such requests.

// TriggerKey remembers the trigger that an idempotency key has made.
type TriggerKey struct {
	// Key is a digest of the caller's.
	Key     string    `json:"key"`
	Request string    `json:"request"`
	At      time.Time `json:"at"`
	// Tick is zero unless the trigger named one.
	Tick time.Time `json:"tick,omitzero"`
}

func (k *TriggerKey) runID(job string) string {
	tick := k.Tick
	if tick.IsZero() {
		tick = k.At
	}
	return RunID(job, tick.UTC(), k.Request)
}

func (a *Applier) trigger(r Request, j *JobState) Answer {
	if a.pendingTriggers < 0 {
		a.pendingTriggers = a.state.PendingTriggers()
	}
	switch {
	case r.Promised:
	case j.Unknown():
		return Answer{UnknownJob: true, Refusal: "the latest leader does not know it"}
	case j.Disabled:
		return refusal("job %q is disabled", j.name)
	case a.pendingTriggers >= MaxTriggers:
		return Answer{Refusal: fmt.Sprintf("%d triggers are waiting already", a.pendingTriggers), Cause: CauseFull}
	}
	o := Owed{Source: FromTrigger, Tick: r.At.UTC(), Request: r.ID, Traceparent: r.Traceparent}
	if !r.Tick.IsZero() {
		if why := a.whyNoTick(j, r.Tick); why != "" && !r.Promised {
			return Answer{Refusal: why}
		}
		o.Tick, o.AskedAt = r.Tick.UTC(), r.At
	}
	if r.Queue {
		o.Standing = Insisted
	}

	p := a.plannerFor(j)
	isSkipped := !r.Queue && !r.Promised && p.skipsFurtherTrigger()
	j.push(o)
	if isSkipped {
		p.skip(len(j.Owed)-1, skipOverlap)
		return Answer{Skipped: true}
	}
	a.pendingTriggers++
	if r.Key != "" {
		j.Keys = append(j.Keys[max(0, len(j.Keys)-maxKeys+1):], TriggerKey{Key: r.Key, Request: r.ID, At: r.At, Tick: r.Tick})
	}
	return Answer{}
}

// skipsFurtherTrigger reports whether a new trigger would find a run of the job ahead of it, and be skipped for that.
func (p *planner) skipsFurtherTrigger() bool {
	isBusy := p.busy() > 0 && !p.onlyBackfillRuns()
	return p.job.Overlap == jobtype.OverlapSkip && (isBusy || p.state.has((*Owed).isPendingTrigger))
}

func (o *Owed) isPendingTrigger() bool {
	return o.Source == FromTrigger && o.State == Waiting && !o.hasBegun() && !o.Counted && !o.HandedOn
}

// findKey returns nil unless the job, which may be nil, has had a trigger with that key.
func (j *JobState) findKey(key string) *TriggerKey {
	if j == nil {
		return nil
	}
	if i := slices.IndexFunc(j.Keys, func(k TriggerKey) bool { return k.Key == key }); i >= 0 {
		return &j.Keys[i]
	}
	return nil
}

// freeKey lets the key of a trigger that did not run be used again.
func (j *JobState) freeKey(request string) {
	j.Keys = slices.DeleteFunc(slices.Clone(j.Keys), func(k TriggerKey) bool { return k.Request == request })
	j.touch()
}

func (j *JobState) expireKeys(now time.Time) {
	for len(j.Keys) > 0 && now.Sub(j.Keys[0].At) > keyAge {
		j.Keys = j.Keys[1:]
		j.touch()
	}
}
