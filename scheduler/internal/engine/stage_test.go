package engine_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

const (
	day, nextDay = "2030-01-01T", "2030-01-02T"
	mainRole     = "main"
)

// stage is the shell, the Stores and the runner of a script. A Store answers at once, unless it is held.
type stage struct {
	t *testing.T
	// now is on the wall clock, which is ahead by clockError.
	now        time.Time
	clockError time.Duration
	out        strings.Builder

	roles     []*role
	jobs      map[string]*engine.Definition
	catalog   engine.Catalog
	processes processLimit
	requests  int
}

type role struct {
	name     string
	lastTerm uint64
	// term is nil while nobody leads. leftovers is by replica.
	term      *term
	leftovers map[string]engine.Leftovers

	entries map[string][]byte
	answers map[string]jobstate.Answer
	letters []jobstate.Request
	limits  jobstate.Limits
	budget  time.Duration
	isHeld  bool
}

type term struct {
	*stage
	role    *role
	number  uint64
	replica string
	engine  *engine.Engine

	steppingDown bool
	// write is the one in flight, or nil.
	write     *jobstate.Batch
	restUntil time.Time
	news      []engine.Event
	runs      []*run
}

type run struct {
	*engine.Run
	began       time.Time
	isCancelled bool
}

type remoteAction struct{}

func (remoteAction) Attend(*remote.Term)                           {}
func (remoteAction) Follow(context.Context, *remote.Attempt) error { return nil }

type processLimit struct{ free int }

func (p *processLimit) HasRoom() bool { return p.free > 0 }
func (p *processLimit) Release(n int) { p.free += n }

func (p *processLimit) Reserve(n int) int {
	n = min(n, p.free)
	p.free -= n
	return n
}

func newStage(t *testing.T) *stage {
	return &stage{
		t: t, now: timeOfDay("08:00"), roles: []*role{newRole(mainRole)}, jobs: map[string]*engine.Definition{}, processes: processLimit{math.MaxInt},
		catalog: engine.Catalog{Tasks: map[string]*engine.Definition{}, GroupSizes: map[string]int{}},
	}
}

func newRole(name string) *role {
	limits := jobstate.Limits{Jobs: 1000, Bytes: 1 << 30, Record: 1 << 20, StoredJobs: 1000, StoredBytes: 1 << 30}
	return &role{name: name, limits: limits, entries: map[string][]byte{}, leftovers: map[string]engine.Leftovers{}}
}

func (s *stage) role(name string) *role {
	return s.roles[slices.IndexFunc(s.roles, func(r *role) bool { return r.name == name })]
}

func (s *stage) terms() (terms []*term) {
	for _, r := range s.roles {
		if r.term != nil {
			terms = append(terms, r.term)
		}
	}
	return terms
}

func (s *stage) setJob(job jobtype.Job, onlyInRole string) {
	d := engine.Define(job, cmp.Or(job.Role, mainRole), nil, s.clocks().Monotonic, s.jobs[job.Name])
	s.jobs[job.Name] = d
	for _, t := range s.terms() {
		if onlyInRole == "" || onlyInRole == t.role.name {
			t.news = append(t.news, engine.JobChanged{Name: job.Name, Definition: d})
		}
	}
}

func (s *stage) unsetJob(name string) {
	delete(s.jobs, name)
	for _, t := range s.terms() {
		t.news = append(t.news, engine.JobChanged{Name: name})
	}
}

func (s *stage) changeCatalog() {
	for _, t := range s.terms() {
		t.news = append(t.news, s.catalogEvent())
	}
}

func (s *stage) catalogEvent() engine.Event {
	c := &engine.Catalog{Tasks: maps.Clone(s.catalog.Tasks), GroupSizes: maps.Clone(s.catalog.GroupSizes)}
	c.Offers = map[string]jobstate.Offer{mainRole: {Tasks: slices.Sorted(maps.Keys(c.Tasks)), Groups: c.GroupSizes}}
	return engine.CatalogChanged{Catalog: c}
}

func (s *stage) clocks() engine.Now {
	return engine.Now{Wall: s.now, Monotonic: s.now.Add(-s.clockError)}
}

func (s *stage) beginTerm(r *role, replica string) {
	r.lastTerm++
	config := engine.Config{Identity: replica, Role: r.name, Term: r.lastTerm, Origin: "origin", Processes: &s.processes, Placement: jobstate.Placement{Main: r.name == mainRole}}
	if r.lastTerm == 1 {
		config.Beginning = engine.First
	}
	for _, other := range s.roles {
		if other != r {
			config.Placement.Others = append(config.Placement.Others, other.name)
		}
	}
	r.term = &term{stage: s, role: r, number: r.lastTerm, replica: replica, engine: engine.New(config, s.clocks(), r.leftovers[replica])}
	delete(r.leftovers, replica)
	r.term.news = []engine.Event{s.catalogEvent()}
	for _, name := range slices.Sorted(maps.Keys(s.jobs)) {
		r.term.news = append(r.term.news, engine.JobChanged{Name: name, Definition: s.jobs[name]})
	}
}

// passTime gives each engine its turns, as it asks for them.
func (s *stage) passTime(until time.Time) {
	for s.now.Before(until) {
		s.now = slices.MinFunc(append(s.nextTurns(), until), time.Time.Compare)
		s.settle()
	}
}

func (s *stage) nextTurns() (times []time.Time) {
	for _, t := range s.terms() {
		times = append(times, t.engine.NextTurn())
	}
	return times
}

// settle lets the engines do all that they can without time passing.
func (s *stage) settle() {
	for _, t := range s.terms() {
		for turns := 0; t.takeTurn(); turns++ {
			if turns == 1000 {
				s.t.Fatal("the engine spins")
			}
		}
	}
}

// takeTurn reports whether there is more to do.
func (t *term) takeTurn() (goOn bool) {
	if t.engine.TakesNews() {
		for _, r := range t.runs {
			t.news = append(t.news, engine.RunObserved{Run: r.Run, Cancelled: r.isCancelled})
		}
		news := t.news
		t.news = nil
		t.step(news...)
	}
	status := jobstate.StoreStatus{Limits: t.role.limits, Delay: max(t.restUntil.Sub(t.clocks().Monotonic), 0)}
	if t.steppingDown && t.engine.Unfinished() == 0 {
		if t.step(engine.LastTurn{Store: status}).Finished {
			t.print("the term ends")
			t.role.term, t.role.leftovers[t.replica] = nil, t.engine.Leftovers()
			return false
		}
	} else {
		t.step(&engine.Turn{MayClaim: !t.steppingDown, Store: status, Requests: t.role.letters})
	}
	if !t.engine.WaitsForStore() {
		return len(t.news) > 0 || !t.engine.NextTurn().After(t.now)
	}
	if !t.role.isHeld {
		t.answer("done", false)
	}
	return !t.role.isHeld
}

// answer ends the read or the write that is in flight.
func (t *term) answer(how string, outage bool) {
	endings := map[string]engine.Ending{"done": engine.Done, "stale": engine.Stale, "failed": engine.Failed, "failed-having-landed": engine.Failed}
	ending, isKnown := endings[how]
	if !isKnown || !t.engine.WaitsForStore() {
		t.t.Fatalf("the Store cannot answer %q now", how)
	}
	answer, write := engine.StoreCallEnded{Ending: ending, Outage: outage}, t.write
	t.write = nil
	if ending != engine.Done {
		answer.Err = errors.New(how)
	}
	switch {
	case write == nil && ending == engine.Done:
		answer.State = t.role.read()
	case write != nil && (ending == engine.Done || how == "failed-having-landed"):
		maps.Copy(t.role.entries, write.Entries)
		maps.DeleteFunc(t.role.entries, func(_ string, entry []byte) bool { return entry == nil })
		t.role.answers, t.restUntil = write.Answers, t.clocks().Monotonic.Add(t.role.budget)
	}
	t.step(answer)
}

func (r *role) read() *jobstate.State {
	var jobs []*jobstate.JobState
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		if name != jobstate.RoleEntry {
			jobs = append(jobs, must(jobstate.DecodeJob(name, r.entries[name])))
		}
	}
	return must(jobstate.Decode(r.entries[jobstate.RoleEntry], jobs, r.answers))
}

func (t *term) step(events ...engine.Event) *engine.Effects {
	effects := t.engine.Step(t.clocks(), events...)
	t.printEffects(effects)
	for _, started := range effects.Start {
		t.runs = append(t.runs, &run{Run: started, began: t.now})
	}
	for _, c := range effects.Cancel {
		t.runs[slices.IndexFunc(t.runs, func(r *run) bool { return r.Run == c.Run })].isCancelled = true
	}
	t.steppingDown = t.steppingDown || effects.Yield
	if effects.Write != nil {
		t.write = effects.Write
	}
	for _, query := range effects.ReadOtherRoles {
		answer := engine.OtherRolesRead{Query: query}
		for _, other := range t.roles {
			if other != t.role {
				answer.Found = append(answer.Found, jobstate.OtherRole{Role: other.name, State: other.read()})
			}
		}
		t.news = append(t.news, answer)
	}
	return effects
}

func (t *term) oldestRun(job string) *run {
	i := slices.IndexFunc(t.runs, func(r *run) bool { return r.Job.Name == job })
	if i < 0 {
		t.t.Fatalf("%s has no run", job)
	}
	return t.runs[i]
}

func (t *term) endRun(job, outcome string) {
	r := t.oldestRun(job)
	t.runs = slices.DeleteFunc(t.runs, func(other *run) bool { return other == r })
	end := &engine.RunEnded{Run: r.Run, Detached: outcome == "detached"}
	if !end.Detached {
		end.Result = &jobstate.Result{Result: jobtype.Result{
			Job: job, Tick: r.Tick, ID: r.RunID(job), Triggered: r.Triggered(), Outcome: jobtype.Outcome(outcome), Final: true,
			Identity: t.replica, Term: t.number, Started: r.began, Duration: t.now.Sub(r.began), Attempt: r.Attempt(),
		}}
	}
	if jobtype.Outcome(outcome) == jobtype.Interrupted {
		end.Result.HandedOver = t.steppingDown
		r.Job.Policy().JudgeInterruption(end.Result, &r.Owed, r.Reruns, t.now)
	}
	if jobtype.Outcome(outcome) == jobtype.Failed {
		r.Job.Policy().JudgeFailure(end.Result, &r.Owed, jobstate.Advice{}, t.now)
	}
	if r.Job.StartsProcess {
		t.processes.Release(1)
	}
	t.news = append(t.news, end)
}

func (t *term) save(job, checkpoint string) {
	t.news = append(t.news, &engine.Save{Run: t.oldestRun(job).Run, Progress: jobstate.Progress{Checkpoint: []byte(checkpoint)}})
}
