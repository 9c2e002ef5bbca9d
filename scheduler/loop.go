package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/clock"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/runner"
	"github.com/leadcron/leadcron/scheduler/internal/store"
)

// observePeriod is how often the engine is told what the runner sees of each run.
const observePeriod = time.Second

// loop is the shell around one engine: it gives the engine the time and the events, and carries
// out its effects. There is one for each term, and one for the jobs that run on every replica.
// It decides nothing. It waits only for the next event, and briefly for a custom schedule (guard.go).
type loop struct {
	engine   *engine.Engine
	runner   *runner.Runner
	reporter *runner.Reporter
	table    *jobTable
	clock    clock.Clock
	term     runner.Term
	// leading is nil for the jobs that run on every replica.
	leading *leading

	// shared is the snapshot of the tasks, groups and calendars that the engine has.
	shared *sharedDefinitions
	// observedAt is when the runs were last observed, on the monotonic clock.
	observedAt time.Time
	// storeCallEnded has the end of the read or the write that is in flight.
	storeCallEnded chan engine.StoreCallEnded
	// storeCalls counts the goroutines that wait for a Store.
	storeCalls sync.WaitGroup
	timer      *time.Timer
}

// leading is what only the loop of a term has.
type leading struct {
	term      *leader.Context
	candidate LeaderCandidate
	session   *store.Session
	// otherRoles has a client for each of the process's other roles.
	otherRoles []*roleClient
	removed    *removedRoles
	// unpin is nil unless the loop keeps its role from moving to another replica for balance.
	unpin func()
}

// run schedules until the step-down begins, and then winds down.
func (l *loop) run(grace func() (context.Context, context.CancelFunc)) {
	for l.term.Claiming.Err() == nil {
		l.takeTurn()
		l.wait(l.term.Claiming.Done())
	}

	// Runs get the grace, unless leadership is lost and they are cancelled already.
	graceTime, cancel := grace()
	defer cancel()
	defer context.AfterFunc(l.runner.Context(), cancel)()
	began := time.Now()
	lastRuns := l.awaitRuns(graceTime)

	l.runner.CancelAll()
	stopTime, cancel := context.WithTimeout(context.Background(), defaults.StopWait)
	defer cancel()
	l.awaitRuns(stopTime)
	l.warnOfCostlyDrain(lastRuns, time.Since(began))
	l.writeLastResults()
	l.runner.RefuseSaves()
}

// unwrittenResults comes after run. It returns the results that no write has stored.
func (l *loop) unwrittenResults() []*jobstate.Result {
	l.deliverNews(l.now())
	return l.engine.Leftovers().Unwritten()
}

// close comes last, and hands the table to the next loop.
func (l *loop) close() {
	l.timer.Stop()
	l.storeCalls.Wait()
	l.table.detach()
	l.table.leftovers = l.engine.Leftovers()
}

// awaitRuns takes turns until no run is left or ctx ends. It returns the runs that it waited for last.
func (l *loop) awaitRuns(ctx context.Context) (last []*engine.Run) {
	for {
		l.takeTurn()
		if l.engine.Unfinished() == 0 || ctx.Err() != nil {
			return last
		}
		last = l.engine.Runs()
		l.wait(ctx.Done())
	}
}

// warnOfCostlyDrain names the oldest of the runs that a drain waited for last, if other jobs have missed ticks meanwhile.
func (l *loop) warnOfCostlyDrain(last []*engine.Run, took time.Duration) {
	if l.leading == nil || len(last) == 0 || took <= jobstate.Tolerance {
		return
	}
	heldUp := l.engine.JobsHeldUpBy(last)
	if heldUp == 0 {
		return
	}
	run := slices.MinFunc(last, func(a, b *engine.Run) int { return a.Due.Compare(b.Due) })
	l.reporter.Log.Warn("a run has held up the handover, and other jobs have missed ticks: give its job a role of its own to avoid that",
		"job", run.Job.Name, "run", run.RunID(run.Job.Name), "term", l.term.Number, "waited", took.Round(time.Millisecond), "runs", len(last), "jobs_held_up", heldUp)
}

func (l *loop) writeLastResults() {
	for {
		l.deliverNews(l.now())
		var turn engine.LastTurn
		if l.leading != nil && !l.engine.WaitsForStore() {
			turn.Store = l.leading.session.Status()
		}
		effects := l.step(l.now(), turn)
		if effects.Finished || !l.engine.WaitsForStore() {
			return
		}
		l.deliverEndOfCall(<-l.storeCallEnded)
	}
}

func (l *loop) now() engine.Now { return engine.Now{Monotonic: time.Now(), Wall: l.clock.Now()} }

// takeTurn lets the engine do all that can be done now.
func (l *loop) takeTurn() {
	now := l.now()
	l.deliverNews(now)
	if l.leading == nil {
		l.step(now, &engine.Turn{MayClaim: l.term.Claiming.Err() == nil})
		return
	}
	lead, turn := l.leading, &engine.Turn{}
	if !l.engine.WaitsForStore() {
		turn.Store = lead.session.Status()
		// The role may move between the end of one run and the claim of the next. That ends the term here and now.
		if !turn.Store.MustRead && turn.Store.Delay <= 0 && !l.engine.MustStay(0) {
			lead.unpinRole()
		}
		lead.pinRole()
		turn.MayClaim = l.term.Claiming.Err() == nil && lead.candidate.Context() == lead.term && lead.term.IsLeader()
		turn.Requests, turn.SpentAnswers = lead.session.Requests()
	}
	l.step(now, turn)
	if !l.engine.MustStay(turn.Store.Delay) && !l.engine.HasPlansToMake() {
		lead.unpinRole()
	}
}

// deliverNews gives the engine what other goroutines have left in the table, if it takes news now.
func (l *loop) deliverNews(now engine.Now) {
	if !l.engine.TakesNews() {
		return
	}
	news := l.table.takeNews(nil)
	if shared := l.table.shared.Load(); shared != l.shared {
		l.shared = shared
		l.step(now, engine.CatalogChanged{Catalog: &shared.Catalog})
	}
	l.step(now, news...)
	if now.Monotonic.Sub(l.observedAt) >= observePeriod {
		l.observedAt = now.Monotonic
		for _, r := range l.engine.Runs() {
			l.step(now, r.Handle.Observe())
		}
	}
}

// deliverEndOfCall gives the engine the end of a read or a write.
func (l *loop) deliverEndOfCall(answer engine.StoreCallEnded) {
	now := l.now()
	l.deliverNews(now) // there is none during a write
	answer.RunsMustStop = l.runner.Context().Err() != nil
	l.step(now, answer)
}

// wait sleeps until there may be something to do, or done is closed.
func (l *loop) wait(done <-chan struct{}) {
	var news, changed <-chan struct{}
	if !l.engine.WaitsForStore() {
		news = l.table.news
		if l.leading != nil {
			changed = l.leading.session.Changed()
		}
	}
	sleep := min(l.engine.NextTurn().Sub(l.clock.Now()), engine.LongestWait)
	if sleep <= 0 && !l.engine.WaitsForStore() {
		return
	}
	l.timer.Reset(sleep)
	select {
	case answer := <-l.storeCallEnded:
		l.deliverEndOfCall(answer)
	case <-l.timer.C:
	case <-news:
	case <-changed:
	case <-done:
	}
}

// step gives events to the engine, and carries out the effects.
func (l *loop) step(now engine.Now, events ...engine.Event) *engine.Effects {
	effects := l.engine.Step(now, events...)
	for _, line := range effects.Log {
		l.reporter.Log.LogAttrs(context.Background(), line.Level, line.Message, line.Attrs...)
	}
	for _, trouble := range effects.Troubles {
		trouble.Role = l.reporter.Role
		l.table.setTrouble(trouble)
	}
	if l.leading != nil {
		l.informRemoteActions(&effects.Remote)
	}
	for _, saved := range effects.Saved {
		saved.Save.Reply(saved.Err)
	}
	for _, r := range effects.Start {
		l.runner.Start(r)
	}
	for _, c := range effects.Cancel {
		c.Run.Handle.Cancel(c.Cause)
	}
	if len(effects.Results) > 0 {
		l.runner.Report(effects.Results)
	}
	if effects.Yield {
		l.leading.term.Yield()
	}
	if effects.GaveUp {
		l.runner.RefuseSaves()
	}
	l.askStores(effects)
	return effects
}

func (l *loop) informRemoteActions(effects *engine.RemoteEffects) {
	term := l.term.Remote
	for _, id := range effects.Closed {
		term.Close(id)
	}
	for _, id := range effects.Opened {
		term.Open(id)
	}
	if effects.Origin != "" {
		term.SetOrigin(effects.Origin)
	}
	for _, action := range effects.Attend {
		action.Attend(term)
	}
}

// askStores begins the reads and the write, each in a goroutine that ends with an event.
func (l *loop) askStores(effects *engine.Effects) {
	if jobs := effects.ReadNames; effects.Read {
		l.storeCalls.Go(func() {
			state, outage, err := l.leading.session.Read(jobs)
			l.storeCallEnded <- engine.StoreCallEnded{Ending: endingOf(err), Err: err, Outage: outage, State: state}
		})
	}
	if batch := effects.Write; batch != nil {
		l.storeCalls.Go(func() {
			outage, err := l.leading.session.Commit(batch)
			l.storeCallEnded <- engine.StoreCallEnded{Ending: endingOf(err), Err: err, Outage: outage}
		})
	}
	if fetch := effects.Fetch; fetch != nil {
		l.storeCalls.Go(func() {
			found, outage, err := l.leading.session.Fetch(fetch.Selection)
			l.table.Send(engine.Fetched{Fetch: fetch, Found: found, Err: err, Outage: outage, RunsMustStop: l.runner.Context().Err() != nil})
		})
	}
	for _, query := range effects.ReadOtherRoles {
		l.storeCalls.Go(func() { l.table.Send(engine.OtherRolesRead{Query: query, Found: l.readOtherRoles(query)}) })
	}
}

func endingOf(err error) engine.Ending {
	switch {
	case err == nil:
		return engine.Done
	case errors.Is(err, ledger.ErrUnreadable):
		return engine.Unreadable
	case errors.Is(err, ledger.ErrStale):
		return engine.Stale
	}
	return engine.Failed
}

func (l *loop) readOtherRoles(query *engine.OtherRolesQuery) []jobstate.OtherRole {
	ctx, cancel := context.WithTimeout(l.term.Claiming, query.Timeout)
	defer cancel()
	found := make([]jobstate.OtherRole, len(l.leading.otherRoles))
	var readers sync.WaitGroup
	for i, other := range l.leading.otherRoles {
		readers.Go(func() {
			contents, err := other.store.Committed(ctx, query.Jobs)
			found[i] = jobstate.OtherRole{Role: other.backend.Role, Err: err}
			if err == nil {
				found[i].State = contents.State
			}
		})
	}
	readers.Wait()
	for roles := query.RemovedRoles(found); len(roles) > 0; roles = query.RemovedRoles(found) {
		removed := make([]jobstate.OtherRole, len(roles))
		for i, role := range roles {
			readers.Go(func() { removed[i] = l.leading.removed.read(ctx, role, query.Jobs) })
		}
		readers.Wait()
		found = slices.Concat(found, removed)
	}
	return found
}

// pinRole holds the term, if it has not ended.
func (lead *leading) pinRole() {
	if lead.unpin != nil {
		return
	}
	_, release, ok := lead.term.Hold()
	if ok {
		lead.unpin = release
	}
}

// unpinRole lets go of that hold. If another replica has asked for the role, this ends the term.
func (lead *leading) unpinRole() {
	if lead.unpin != nil {
		lead.unpin()
		lead.unpin = nil
	}
}
