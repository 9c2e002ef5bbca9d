package enginesim

import (
	"slices"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// promises is what the judges keep of all that has landed, in any role.
type promises struct {
	records map[runKey]*record
	// twinned names the jobs that a rewind has given a second claim for a tick that still had one. No judge can tell the two apart.
	twinned map[string]bool
	// pauses has the end of each that was accepted, which is zero for none.
	pauses map[string]time.Time
	// keys has the triggers' idempotency keys by job, and backfills the latest tick of each by request.
	keys      map[string]bool
	backfills map[string]time.Time
}

func newPromises() promises {
	return promises{
		records: map[runKey]*record{}, twinned: map[string]bool{}, pauses: map[string]time.Time{},
		keys: map[string]bool{}, backfills: map[string]time.Time{},
	}
}

// record is the life of one tick, trigger or follow-up.
type record struct {
	// run has the latest claim.
	run *run
	// calls counts how often the job was called, and reruns how often it was claimed again with a policy that allows a further call.
	calls, reruns                        int
	isInterrupted, isCancelled, hasEnded bool
	// mayRepeat says that the job's mark was lowered after the claim, and isRepeat that the tick has come again so.
	mayRepeat, isRepeat bool
	checkpoint          int
	work                *remoteWork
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

func (c *change) skips(reason string) bool {
	return slices.ContainsFunc(c.results, func(r *jobstate.Result) bool { return r.Reason == reason })
}

func keyOfResult(r *jobstate.Result) runKey {
	return keyOf(r.Job, r.Tick, jobstate.RequestOfRunID(r.ID))
}

// findClaim returns nil if there is none. entry may be nil.
func findClaim(entry *jobstate.JobState, key runKey) *jobstate.Claim {
	claims := orNoEntry(entry).Claims
	for i := range claims {
		if claims[i].Request == key.request && claims[i].Tick.UnixNano() == key.tick {
			return &claims[i]
		}
	}
	return nil
}

// occurrences counts the places in which a run is after the change: among those that wait, in a claim, or in a final result.
func (c *change) occurrences(key runKey) (n int) {
	note := func(tick time.Time, request string) {
		if keyOf(c.job, tick, request) == key {
			n++
		}
	}
	for _, t := range c.new.Triggers {
		note(t.At, t.Request)
	}
	for _, f := range c.new.FollowUps {
		note(f.Tick, f.Request)
	}
	for i := range c.new.Claims {
		note(c.new.Claims[i].Tick, c.new.Claims[i].Request)
	}
	for _, r := range c.results {
		if r.Final {
			note(r.Tick, jobstate.RequestOfRunID(r.ID))
		}
	}
	return n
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
		if e.name != jobstate.RoleEntry {
			all = append(all, &change{
				job: e.name, old: orNoEntry(r.store.entries[e.name].job), new: orNoEntry(e.job),
				isWritten: true, isDropped: e.data == nil || slices.Contains(w.replaced, e.name),
			})
		}
	}
	r.sortRequests(w, all)
	r.sortResults(w, all)
	for _, claim := range w.claims {
		c := all.of(r, claim.key.job)
		c.claims = append(c.claims, claim)
		if got := findClaim(c.new, claim.key); !c.isWritten || got == nil || !slices.Contains(w.Claimed, c.job) || claim.Term != w.loop.setup.Term {
			r.fail("P5", "%s is not claimed for term %d in the write that it waits for", claim.RunID(c.job), w.loop.setup.Term)
		}
	}
	r.judgeSaves(w, all)
	r.judgeSequels(w, all)
	for _, c := range all {
		if c.isDropped {
			r.judgeDrop(c)
		}
		r.judgeRequests(w, c)
		r.judgeTicks(w, c)
		r.judgeClaims(c)
	}
}

// sortResults leaves out that of a run whose claim a later leader has taken, or an earlier write has settled.
func (r *role) sortResults(w *write, all changes) {
	for _, result := range w.Results {
		c := all.of(r, result.Job)
		if run := r.runOfResult[result]; run != nil && !slices.ContainsFunc(c.old.Claims, func(claim jobstate.Claim) bool { return claim.Same(&run.Claim) }) {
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

// judgeDrop requires that no entry is dropped while remote work needs its claim, and forgets what went with it.
func (r *role) judgeDrop(c *change) {
	for i := range c.old.Claims {
		claim := &c.old.Claims[i]
		key := keyOf(c.job, claim.Tick, claim.Request)
		if record := r.promises.records[key]; record != nil && record.work != nil && isGoing(claim) && c.occurrences(key) == 0 {
			r.fail("P2", "%s is dropped while its remote work goes on", claim.RunID(c.job))
		}
	}
	r.reach("outcome: an entry is dropped")
	delete(r.promises.keys, c.job)
	if c.old.Move.Stage == jobstate.Owned {
		delete(r.promises.pauses, c.job)
	}
	if forgetsItsRuns(c) {
		for key := range r.promises.records {
			if key.job == c.job {
				delete(r.promises.records, key)
			}
		}
	}
}

func ticksInHand(entry *jobstate.JobState) (n int64) {
	for _, count := range entry.Counts {
		n += count
	}
	for i := range entry.Claims {
		if entry.Claims[i].Request == "" {
			n++
		}
	}
	return n
}

// judgeTicks is P2: the counts agree with the results, each tick that the mark passes is claimed or counted, and nothing that waits vanishes.
func (r *role) judgeTicks(w *write, c *change) {
	if c.isDropped {
		return
	}
	for outcome := range reachedOutcomes {
		var reported int64
		for _, result := range c.results {
			if result.Outcome == outcome && result.Final && !result.Triggered {
				reported += max(result.Count, 1)
			}
		}
		if counted := c.new.Counts[outcome] - c.old.Counts[outcome]; counted != reported {
			r.fail("P2", "%s counts %d more ticks as %s, and has results for %d", c.job, counted, outcome, reported)
		}
	}
	if c.new.Mark.Before(c.old.Mark) && !repeatsItsTicks(c) && c.old.Move.Stage == jobstate.Owned {
		r.fail("P1", "the mark of %s goes back from %s to %s", c.job, clockText(c.old.Mark), clockText(c.new.Mark))
	}
	ticks := timetableOf(c.old.Schedule)
	goesOn := c.old.Move.Stage == jobstate.Owned && c.new.Schedule == c.old.Schedule && !slices.Contains(w.redefined, c.job) && !repeatsItsTicks(c) && !dropsWhatWaits(c)
	if goesOn && ticks.isRegular() && !c.old.Next.IsZero() {
		if taken := ticksInHand(c.new) - ticksInHand(c.old); c.new.Next.Sub(c.old.Next) != time.Duration(taken)*ticks.period {
			r.fail("P2", "%s goes from the tick %s to %s, and has claimed or counted %d", c.job, clockText(c.old.Next), clockText(c.new.Next), taken)
		}
	}

	mustStay := func(tick time.Time, request string) {
		if n := c.occurrences(keyOf(c.job, tick, request)); n != 1 && !r.promises.twinned[c.job] && !r.isTwinned(c, keyOf(c.job, tick, request)) {
			r.fail("P2", "%s was waiting or claimed, and is now there %d times", jobstate.RunID(c.job, tick, request), n)
		}
	}
	for i := range c.old.Claims {
		mustStay(c.old.Claims[i].Tick, c.old.Claims[i].Request)
	}
	for _, f := range c.old.FollowUps {
		mustStay(f.Tick, f.Request)
	}
	for _, t := range c.old.Triggers {
		if !dropsWhatWaits(c) {
			mustStay(t.At, t.Request)
		}
	}
}

// isTwinned notes a tick that has come again after a rewind, while its first claim was still there.
func (r *role) isTwinned(c *change, key runKey) bool {
	record := r.promises.records[key]
	if record != nil && record.mayRepeat && c.occurrences(key) > 1 {
		r.promises.twinned[c.job] = true
	}
	return r.promises.twinned[c.job]
}

// judgeClaims is P1: a run is claimed again only while it has no final result, and it is noted whether that allows a further call.
func (r *role) judgeClaims(c *change) {
	records := r.promises.records
	for _, result := range c.results {
		if record := records[keyOfResult(result)]; record != nil && findClaim(c.old, keyOfResult(result)) != nil {
			record.hasEnded, record.isInterrupted = result.Final, !result.Final
		}
	}
	for _, claim := range c.claims {
		id, known := func() string { return claim.RunID(c.job) }, records[claim.key]
		switch {
		case known == nil, r.promises.twinned[c.job], known.mayRepeat && findClaim(c.old, claim.key) == nil:
			known = &record{isRepeat: known != nil}
			records[claim.key] = known
		case known.hasEnded || findClaim(c.old, claim.key) == nil:
			r.fail("P1", "%s is claimed a second time", id())
		case claim.Term < known.run.Term:
			r.fail("P5", "%s is claimed in term %d after term %d", id(), claim.Term, known.run.Term)
		case known.isCancelled && !claim.Adopted:
			r.fail("requests", "%s was cancelled, and is claimed again", id())
		case known.isInterrupted && claim.job.reruns():
			known.reruns++
			r.reach("start: again after an interruption")
		}
		known.run, known.isInterrupted, claim.record = claim, false, known
		checkpoint, _ := strconv.Atoi(string(claim.Checkpoint))
		if claim.job.OnInterrupt == jobtype.OnInterruptResume && checkpoint < known.checkpoint {
			r.fail("checkpoints", "%s goes on from checkpoint %d, and had saved %d", id(), checkpoint, known.checkpoint)
		}
		r.reachIf(checkpoint > 0, "start: from a checkpoint")
		known.checkpoint = checkpoint
	}
}

func (r *role) judgeSaves(w *write, all changes) {
	for _, s := range w.saves {
		if s.isRefused {
			continue
		}
		s.hasLanded = true
		c := all.of(r, s.run.key.job)
		claim := findClaim(c.new, s.run.key)
		if s.run.Remote || claim == nil || r.promises.twinned[c.job] || s.run.record.mayRepeat {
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
			for _, claim := range orNoEntry(e.job).Claims {
				if claim.Group != "" && claim.Term != 0 && (!claim.Remote || claim.Term == w.loop.setup.Term) {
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
	case r.job.StartsProcess && l.limit.taken > l.maxProcesses:
		l.fail("limits", "%d processes run, with a limit of %d", l.limit.taken, l.maxProcesses)
	}
}

// recordOnce is for a job that runs on every replica, where each process has a tick once.
func (t *table) recordOnce(r *run) *record {
	if t.records == nil {
		t.records = map[runKey]*record{}
	}
	if t.records[r.key] == nil {
		t.records[r.key] = &record{run: r}
	}
	return t.records[r.key]
}

// judgeCall is P1, as the job itself sees it.
func (l *loop) judgeCall(r *run) {
	r.wasCalled = true
	r.record.calls++
	if r.record.calls > 1+r.record.reruns {
		l.fail("P1", "%s has started %d times, with %d reruns", r.id, r.record.calls, r.record.reruns)
	}
}
