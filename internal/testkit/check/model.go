package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// The numbers of docs/jobs.md.
const (
	onTime       = time.Second      // how late a tick may be after a break, and not be missed
	noticeWithin = 2 * time.Second  // a freeze or a clock jump of more than this is always a break
	overdueAfter = 30 * time.Second // how late a tick may be, and not be overdue
	maxJobRuns   = 100              // of one job, with overlap: allow
)

// The model's own tolerances.
const (
	// rounding covers times that are stored in whole milliseconds.
	rounding = 2 * time.Millisecond
	// startWithin is how long a process may do nothing about a run that it can start.
	startWithin = 250 * time.Millisecond
	// writeWithin is how long it may do nothing about news for the ledger.
	writeWithin = 2500 * time.Millisecond
)

// model holds what each process could know and do, worked out from a history.
type model struct {
	*judge
	processes map[string]*process
	runs      []*run
	// entries has each job's states in the ledger, also those that were rolled back.
	entries map[string][]entry
	// foreign holds the times when an elector of another implementation led.
	foreign spans
	end     time.Time
}

// entry is a job's state in the ledger, which lasts until the next reading.
type entry struct {
	span
	*scheduler.JobStatus
	term uint64
}

// run is an attempt, with its claim and its result.
type run struct {
	*attempt
	going   span
	process *process
	job     scheduler.Job
	claim   claim
	// result is nil if none was reported.
	result *Event
	// next is the attempt after it, or nil.
	next *run
}

func newModel(j *judge) *model {
	m := &model{judge: j, processes: map[string]*process{}, entries: map[string][]entry{}}
	var previous *scheduler.Status
	for i := range j.Events {
		e := &j.Events[i]
		m.end = e.At.Add(time.Nanosecond)
		switch e.Kind {
		case Ledger:
			m.addEntries(previous, e)
			previous = e.Status
		case Foreign:
			m.foreign = append(m.foreign, span{e.At.Add(-e.Busy), e.At})
		case Skewed:
			m.process(e.Process).addSkew(e.At, e.Skew)
		case Set:
			p := m.process(e.Process)
			p.began = earlier(p.began, e.At)
		case Stopping:
			p := m.process(e.Process)
			p.stopping = earlier(p.stopping, e.At)
		case Requested:
			m.process(e.Process).addRequest(e, j.Setup.WriteBudget)
		}
	}
	m.indexRuns()
	for _, p := range m.processes {
		p.findCrowds(j.Setup.MaxProcesses)
	}
	return m
}

func (m *model) judgeAll() {
	for i := range m.Events {
		switch e := &m.Events[i]; {
		case e.Kind == Reported && m.isMixed(e.Result.Job):
		case e.Kind == Reported && e.Result.Outcome == scheduler.Skipped:
			m.judgeSkip(e)
		case e.Kind == Troubled:
			m.judgeTroubles(e)
		}
	}
	for _, r := range m.runs {
		if m.isMixed(r.Job) {
			continue
		}
		if !r.Triggered && r.Attempt == 1 {
			m.judgeDelay(r)
			m.judgeOutage(r)
		}
		m.judgeCancellation(r)
		m.judgeRetry(r)
		m.judgeOutcome(r)
	}
	for name, entries := range m.entries {
		if m.isMixed(name) {
			continue
		}
		m.judgeFirstTicks(name)
		m.judgeWaits(name)
		for _, e := range entries {
			m.judgeOverdue(e)
			m.judgeStuck(e)
		}
	}
	for _, t := range m.terms {
		m.judgeStepDown(t)
		m.judgeBudget(t)
	}
	m.judgeConcurrency()
	m.judgeLocalJobs()
}

func (m *model) addEntries(previous *scheduler.Status, e *Event) {
	if previous != nil {
		for _, job := range previous.Jobs {
			entries := m.entries[job.Name]
			entries[len(entries)-1].to = e.At
		}
	}
	for i, job := range e.Status.Jobs {
		m.entries[job.Name] = append(m.entries[job.Name], entry{span{e.At, never}, &e.Status.Jobs[i], termOf(e.Status)})
	}
}

func (m *model) indexRuns() {
	type key struct {
		process, id string
		term        uint64
		attempt     int
	}
	runs, latest := map[key]*run{}, map[key]*run{}
	for _, a := range slices.Concat(m.attempts, m.localAttempts) {
		p := m.process(a.process)
		r := &run{attempt: a, going: span{a.started, earlier(a.ended, m.crashed(p.name))}, process: p, job: withDefaults(*a.job)}
		r.claim = m.claimOf(r)
		runs[key{a.process, a.ID, a.Term, a.Attempt}], m.runs = r, append(m.runs, r)
		p.runs[r.slot()] = append(p.runs[r.slot()], r)

		whole := key{id: a.ID}
		if a.Term == 0 {
			whole.process = a.process
		}
		if before := latest[whole]; before != nil && before.Attempt+1 == a.Attempt {
			before.next = r
		}
		latest[whole] = r
	}
	for i, e := range m.Events {
		if e.Kind != Reported || e.Result.Attempt == 0 {
			continue
		}
		if r := runs[key{e.Process, e.Result.ID, e.Result.Term, e.Result.Attempt}]; r != nil && r.result == nil && !IsGuess(e.Result.Error) {
			r.result = &m.Events[i]
		} else {
			m.judgeVerdict(&m.Events[i])
		}
	}
}

func (m *model) process(name string) *process {
	if m.processes[name] == nil {
		m.processes[name] = newProcess(name, m.freezes[name])
	}
	return m.processes[name]
}

// duty returns when a process was to start the ticks of a term. Term 0 stands
// for the jobs of every replica.
func (m *model) duty(process string, number uint64) span {
	p := m.process(process)
	working := span{p.began, earlier(earlier(p.stopping, m.crashed(process)), m.end)}
	for _, t := range m.terms {
		if t.number == number && t.process == process {
			return span{t.began, t.revoked}.within(working)
		}
	}
	return working
}

// leaderOf returns the process that was granted a term, or nil.
func (m *model) leaderOf(number uint64) *process {
	if i := slices.IndexFunc(m.terms, func(t *term) bool { return t.number == number }); i >= 0 {
		return m.process(m.terms[i].process)
	}
	return nil
}

// anyVersion reports whether any process ever had a version of the job that matches.
func (m *model) anyVersion(job string, matches func(version) bool) bool {
	return slices.ContainsFunc(m.allVersions(job), matches)
}

// anyEntry reports whether the job's state in the ledger matched at any time in s.
func (m *model) anyEntry(job string, s span, matches func(entry) bool) bool {
	return slices.ContainsFunc(m.entries[job], func(e entry) bool { return e.meets(s) && matches(e) })
}
