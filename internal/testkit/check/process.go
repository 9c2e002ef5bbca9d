package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
)

// process is what the model knows of one life of a replica.
type process struct {
	name string
	// absent is frozen, and the second after each thaw: a process can freeze
	// between reading the clock and setting a timer by it.
	frozen, absent spans
	// began is when it was given its first job, and stopping when it was told to shut down.
	began, stopping time.Time
	// clocks follow each other without a gap.
	clocks []clockSetting
	// requests are the Requested events, by the time of their answer.
	requests []*Event
	runs     map[slot][]*run

	// inFlight is when a request for the ledger was on its way, and failing when
	// one had failed and no write had been acknowledged since.
	inFlight, failing spans
	// paced is when the write budget may have held a write back.
	paced spans
	// noProcess is when the process limit was reached.
	noProcess spans
}

// slot names the runs that an overlap policy sees.
type slot struct {
	job          string
	everyReplica bool
}

func (r *run) slot() slot { return slot{r.Job, r.Term == 0} }

type clockSetting struct {
	span
	skew time.Duration
}

func newProcess(name string, frozen spans) *process {
	p := &process{
		name: name, frozen: frozen, began: never, stopping: never, clocks: []clockSetting{{span{time.Time{}, never}, 0}},
		runs: map[slot][]*run{},
	}
	for _, f := range frozen {
		p.absent = append(p.absent, span{f.from, f.to.Add(onTime)})
	}
	return p
}

func (p *process) addSkew(at time.Time, skew time.Duration) {
	if last := &p.clocks[len(p.clocks)-1]; last.skew != skew {
		last.to = at
		p.clocks = append(p.clocks, clockSetting{span{at, never}, skew})
	}
}

func (p *process) addRequest(e *Event, budget int) {
	r := e.Request
	p.requests = append(p.requests, e)
	if budget > 0 && r.writesLedger() {
		// The head shares the budget with the base and the history, so count on two fifths of it.
		from := e.At
		if len(p.paced) > 0 {
			from = later(from, p.paced[len(p.paced)-1].to)
		}
		p.paced = append(p.paced, span{from, from.Add(time.Duration(r.Bytes) * 5 * time.Second / 2 / time.Duration(budget))})
	}
	if !r.holdsUpPlans() {
		return
	}
	p.inFlight = append(p.inFlight, span{r.Sent, e.At})
	if r.Acknowledged() {
		p.failing.endAll(e.At)
	} else if r.Failed && !p.failing.has(never) {
		p.failing = append(p.failing, span{r.Sent, never})
	}
}

func (p *process) findCrowds(maxProcesses int) {
	var commands spans
	for _, runs := range p.runs {
		for _, r := range runs {
			if r.job.StartsProcess {
				commands = append(commands, r.going)
			}
		}
	}
	if maxProcesses > 0 {
		p.noProcess = commands.atLeast(maxProcesses)
	}
}

func (p *process) going(s slot) (going spans) {
	for _, r := range p.runs[s] {
		going = append(going, r.going)
	}
	return going
}

// awake returns the first time from t on at which the process was not frozen.
func (p *process) awake(t time.Time) time.Time {
	for _, f := range p.frozen {
		if f.has(t) {
			t = f.to
		}
	}
	return t
}

// wall returns the least and the most that the wall clock showed during s.
func (p *process) wall(s span) (least, most time.Time) {
	least = never
	for _, c := range p.clocks {
		if part := c.within(s); c.meets(s) {
			least, most = earlier(least, part.from.Add(c.skew)), later(most, part.to.Add(c.skew))
		}
	}
	return least, most
}

// before returns when the wall clock had not reached t, or had just jumped.
func (p *process) before(t time.Time) (early spans) {
	for _, c := range p.clocks {
		early = append(early, span{c.from, c.from.Add(noticeWithin)})
		if reached := t.Add(-c.skew); reached.After(c.from) {
			early = append(early, span{c.from, earlier(c.to, reached)})
		}
	}
	return early
}

// busy returns when the process had a reason to write nothing to the ledger.
func (p *process) busy() []spans { return []spans{p.absent, p.inFlight, p.failing, p.paced} }

// rereading returns when the process repeated a read that had failed. It plans
// nothing until the answer comes, even if a write is acknowledged meanwhile.
func (p *process) rereading() (waits spans) {
	failed := map[faulty.Part]bool{}
	for _, e := range p.requests {
		r := e.Request
		if r.Bytes > 0 || !r.holdsUpPlans() {
			continue
		}
		if failed[r.Part] {
			waits = append(waits, span{r.Sent, e.At})
		}
		failed[r.Part] = r.Failed
	}
	return waits
}

// nextRequest returns when the first write of the head that was sent after t was answered.
func (p *process) nextRequest(t time.Time) time.Time {
	if i := slices.IndexFunc(p.requests, func(e *Event) bool { return e.Request.writesLedger() && !e.Request.Sent.Before(t) }); i >= 0 {
		return p.requests[i].At
	}
	return never
}

// nextAcknowledged returns when a write of the head was first acknowledged from t on.
func (p *process) nextAcknowledged(t time.Time) time.Time {
	if i := slices.IndexFunc(p.requests, func(e *Event) bool { return e.Request.Acknowledged() && !e.At.Before(t) }); i >= 0 {
		return p.requests[i].At
	}
	return never
}

// heldUp reports whether a failed try kept its write back for long enough to miss a tick.
func (p *process) heldUp(failed *Event) bool {
	i := slices.IndexFunc(p.requests, func(e *Event) bool {
		return e.Request.writesLedger() && !e.Request.Failed && !e.At.Before(failed.At)
	})
	return i < 0 || p.requests[i].At.Sub(failed.Request.Sent) > onTime
}
