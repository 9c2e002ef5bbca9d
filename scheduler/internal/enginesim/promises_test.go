package enginesim

import (
	"slices"
	"strconv"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// promises is what the judges keep of all that has landed, in any role.
type promises struct {
	// records has each run that was ever owed, and open by job those that are still owed or kept.
	records map[runKey]*record
	open    map[string][]*record
	pauses  []*askedPause
	// keys has, by job, the trigger that has the idempotency key.
	keys map[string]string
	// drops counts, by job, the entries that were dropped.
	drops map[string]int
}

func newPromises() promises {
	return promises{records: map[runKey]*record{}, open: map[string][]*record{}, keys: map[string]string{}, drops: map[string]int{}}
}

// change is what one write does to one job.
type change struct {
	job string
	// old and new are never nil. If isDropped, the ledger's entry is gone, and new may be another of that name.
	old, new             *jobstate.JobState
	isWritten, isDropped bool
	// results has those that count, claims the new ones, and requests those that were accepted.
	results  []*jobstate.Result
	claims   []*run
	requests []jobstate.Request
	deeds    []deed
	// counts has the ticks that have had their first final result.
	counts map[jobtype.Outcome]int64
}

var noEntry = &jobstate.JobState{}

func orNoEntry(entry *jobstate.JobState) *jobstate.JobState {
	if entry == nil {
		return noEntry
	}
	return entry
}

func (c *change) accepts(kind jobstate.RequestKind) bool {
	return slices.ContainsFunc(c.requests, func(r jobstate.Request) bool { return r.Kind == kind })
}

// changes is what a write does, by job.
type changes []*change

// of returns a change of nothing for a job that the write leaves out.
func (list changes) of(r *role, job string) *change {
	for _, c := range list {
		if c.job == job {
			return c
		}
	}
	entry := orNoEntry(r.store.entries[job].job)
	return &change{job: job, old: entry, new: entry}
}

// judgeWrite is called as a write lands, while the store is as it was.
func (r *role) judgeWrite(w *write) {
	var all changes
	for _, e := range w.entries {
		r.reachIf(r.store.entries[e.name].rests && !e.rests && e.data != nil, "window: a resting entry is held again")
		if e.name != jobstate.RoleEntry {
			all = append(all, &change{
				job: e.name, old: orNoEntry(r.store.entries[e.name].job), new: orNoEntry(e.job),
				deeds: w.deeds[e.name], counts: map[jobtype.Outcome]int64{},
				isWritten: true, isDropped: e.data == nil || slices.Contains(w.replaced, e.name),
			})
		}
	}
	r.sortRequests(w, all)
	r.sortResults(w, all)
	for _, claim := range w.claims {
		c := all.of(r, claim.key.job)
		c.claims = append(c.claims, claim)
		if got := findItem(c.new, claim.key); !c.isWritten || got == nil || !slices.Contains(w.Claimed, c.job) || claim.Term != w.loop.setup.Term {
			r.fail("P5", "%s is not claimed for term %d in the write that it waits for", claim.RunID(c.job), w.loop.setup.Term)
		}
	}
	r.judgeSaves(w, all)
	r.judgeSequels(w, all)
	r.takePauses(w)
	for _, c := range all {
		isReplaced := c.isDropped && c.new != noEntry
		if isReplaced {
			r.promises.drops[c.job]++
		}
		r.judgeOwed(w, c)
		if c.isDropped && !isReplaced { // its last ticks belong to the life that has ended
			r.promises.drops[c.job]++
		}
		r.judgeRequests(w, c)
		r.judgePauses(w, c)
		r.judgeCounts(c)
		for _, claim := range c.claims {
			r.judgeClaim(claim)
		}
		r.reachIf(c.isDropped, "outcome: an entry is dropped")
	}
}

// sortResults leaves out that of a run whose claim a later leader has taken, or an earlier write has settled.
func (r *role) sortResults(w *write, all changes) {
	for _, result := range w.Results {
		c := all.of(r, result.Job)
		if run := r.runOfResult[result]; run != nil && !hasItem(c.old, run.Same) {
			r.reach("outcome: a result comes too late to count")
			continue
		}
		if !c.isWritten {
			r.fail("P2", "a result of %s is written without its entry", c.job)
		}
		c.results = append(c.results, result)
		r.reach(reachedOutcomes[result.Outcome])
	}
}

// judgeCounts is P2: each tick is counted once, by its first final result. The mark only rises.
func (r *role) judgeCounts(c *change) {
	if c.isDropped || r.twinned[c.job] {
		return
	}
	for outcome := range reachedOutcomes {
		if counted := c.new.Counts[outcome] - c.old.Counts[outcome]; counted != c.counts[outcome] {
			r.fail("P2", "%s counts %d more ticks as %s, and has results for %d", c.job, counted, outcome, c.counts[outcome])
		}
	}
	if c.new.Mark.Before(c.old.Mark) && !c.accepts(jobstate.RequestRewind) && c.old.Move.Stage == jobstate.Owned {
		r.fail("P1", "the mark of %s goes back from %s to %s", c.job, clockText(c.old.Mark), clockText(c.new.Mark))
	}
}

func (r *role) judgeSaves(w *write, all changes) {
	for _, s := range w.saves {
		if s.isRefused {
			continue
		}
		s.hasLanded = true
		c := all.of(r, s.run.key.job)
		claim := findItem(c.new, s.run.key)
		if s.run.Remote || claim == nil || r.twinned[c.job] || s.run.record.state == ended {
			continue
		}
		if got, _ := strconv.Atoi(string(claim.Checkpoint)); got < s.checkpoint {
			r.fail("checkpoints", "the write that is to save checkpoint %d of %s has %d", s.checkpoint, s.run.id, got)
		}
		s.run.record.checkpoint = s.checkpoint
	}
}

// judgeLedger is called once a write has landed.
func (r *role) judgeLedger(w *write) {
	if slices.ContainsFunc(w.claims, func(claim *run) bool { return claim.Group != "" && !claim.Adopted }) {
		inGroup := 0
		for _, e := range r.store.entries {
			for _, claim := range orNoEntry(e.job).Owed {
				if claim.Group != "" && claim.Term != 0 && !w.loop.isOrphanUnread(e, claim) && (!claim.Remote || claim.Term == w.loop.setup.Term) {
					inGroup++
				}
			}
		}
		if inGroup > w.groupSize {
			r.fail("limits", "the ledger has %d runs in a group of %d", inGroup, w.groupSize)
		}
	}
	for _, e := range w.entries {
		if !r.hasTwoRoles || e.job == nil || e.job.Stored != nil || e.job.Move.Stage != jobstate.Owned {
			continue
		}
		if other := w.loop.otherRole().store.entries[e.name].job; other != nil && other.Move.Stage == jobstate.Owned {
			r.fail("P1", "both roles own %s", e.name)
		}
	}
}

// judgeStart holds the runs of a process to their limits. Adopted work is going already.
func (l *loop) judgeStart(r *run) {
	if l.role == nil {
		r.record = l.table.recordOnce(r)
	}
	runs := &l.table.runs
	switch ofJob := len(runs.byJob[r.key.job]); {
	case r.record == nil:
		l.fail("P1", "%s starts with no claim in the ledger", r.id)
	case r.Adopted:
	case r.job.Overlap != jobtype.OverlapAllow && runs.byJob[r.key.job][0] != r:
		l.fail("limits", "%s starts beside another run, under overlap: %s", r.id, r.job.Overlap)
	case ofJob > maxRunsOfJob:
		l.fail("limits", "%s has %d runs", r.key.job, ofJob)
	case runs.extra > maxExtraRuns:
		l.fail("limits", "there are %d extra runs", runs.extra)
	case r.job.Group != "" && runs.inGroup > l.known.config.groupSize:
		l.fail("limits", "%d runs are in a group of %d", runs.inGroup, l.known.config.groupSize)
	case r.job.task != "" && runs.ofTask[r.job.task] > r.job.MaxConcurrent:
		l.fail("limits", "task %s has %d runs, with a limit of %d", r.job.task, runs.ofTask[r.job.task], r.job.MaxConcurrent)
	case r.job.StartsProcess && l.limit.taken > l.maxProcesses:
		l.fail("limits", "%d processes run, with a limit of %d", l.limit.taken, l.maxProcesses)
	}
}

// recordOnce is for a job that runs on every replica, where each process has an attempt once.
func (t *table) recordOnce(r *run) *record {
	if t.records == nil {
		t.records = map[runKey]*record{}
	}
	if t.records[r.key] == nil {
		t.records[r.key] = &record{run: r}
	}
	r.retriesUsed, t.records[r.key].permits = r.Failures, r.Failures
	return t.records[r.key]
}

// judgeCall is P1, as the job itself sees it.
func (l *loop) judgeCall(r *run) {
	r.wasCalled = true
	r.record.calls++
	if r.record.calls > 1+r.record.permits {
		l.fail("P1", "%s has started %d times, with %d retries and reruns", r.id, r.record.calls, r.record.permits)
	}
}
