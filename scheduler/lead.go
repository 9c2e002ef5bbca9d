package scheduler

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/internal/runner"
)

// reportWait is how long the end of a loop waits for Config.OnResult.
const reportWait = time.Second

// candidatesInUse has a key for each *leader.Candidate whose Scheduler is running.
// ledger.Acquire refuses a second Scheduler too, but only once the replica leads.
var candidatesInUse sync.Map

// run runs a loop for the jobs of every replica, and one for each term of each role.
func (s *Scheduler) run(ctx context.Context) error {
	defer logqueue.Flush(s.log)
	for _, r := range s.roles {
		if candidate, ok := r.Candidate.(*leader.Candidate); ok {
			_, inUse := candidatesInUse.LoadOrStore(candidate, nil)
			if inUse {
				return ledger.ErrInUse
			}
			defer candidatesInUse.Delete(candidate)
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var wg sync.WaitGroup
	failures := make([]error, len(s.roles))
	for i, r := range s.roles {
		wg.Go(func() {
			failures[i] = s.runRole(ctx, r)
			cancel()
		})
	}
	if len(s.roles) > 0 {
		wg.Go(func() { s.audit(ctx) })
	}
	s.runEveryReplicaJobs(ctx)
	wg.Wait()
	return cmp.Or(failures...)
}

func (s *Scheduler) runRole(ctx context.Context, r *role) error {
	// The history is written for a last time after the last loop has ended.
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	var recorder sync.WaitGroup
	recorder.Go(func() { r.writer.Run(recording) })
	defer recorder.Wait()
	defer stopRecording()

	for {
		term, err := r.Candidate.Wait(ctx)
		if err != nil {
			return nil // ctx has ended
		}
		if !s.hasRights(ctx, r) {
			term.Yield()
			continue
		}
		if err := s.runTerm(ctx, r, term); err != nil {
			return err
		}
	}
}

func (s *Scheduler) runEveryReplicaJobs(ctx context.Context) {
	term := runner.Term{Context: ctx, Claiming: ctx, Held: context.WithoutCancel(ctx), Values: context.Background()}
	reporter := &runner.Reporter{Log: s.log, OnResult: s.config.OnResult}
	l := s.newLoop(s.everyReplica, reporter, term, engine.Config{Beginning: engine.First})
	l.run(s.lifecycle.Grace)
	s.releaseAfterRuns(l, func() {})
	l.close()
}

// hasRights asks the backend only if the Elector has not, as when it began to campaign before the Scheduler was made.
func (s *Scheduler) hasRights(ctx context.Context, r *role) bool {
	bounded, cancel := context.WithTimeout(ctx, defaults.RenewDeadline)
	defer cancel()
	err := r.backend.Rights.Check(bounded)
	if err != nil && ctx.Err() == nil {
		s.log.Error("the term is given up, since the check of this replica's rights has failed", "role", r.backend.Role, "err", err)
	}
	return err == nil
}

// runTerm schedules the leader-only jobs until the term or ctx ends.
func (s *Scheduler) runTerm(ctx context.Context, r *role, term *leader.Context) error {
	// The hold comes before any claim, so that a planned handover waits for every
	// tick that is claimed.
	held, releaseHold, ok := ledger.Hold(term)
	if !ok {
		return nil
	}
	head, releaseHead, err := ledger.Acquire(term, r.backend)
	if err != nil {
		releaseHold()
		return fmt.Errorf("the scheduler cannot use term %d: %w", term.Term(), err)
	}
	defer releaseHead()

	claiming, cancel := context.WithCancel(term.Context())
	remoteTerm := remote.NewTerm(claiming, r.backend.Role, term.Term(), r.reporter.Log)
	defer remoteTerm.Wait()
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	otherRoles, place := s.neighboursOf(r)
	l := s.newLoop(r.table, r.reporter, runner.Term{
		Number: term.Term(), Remote: remoteTerm, Context: term.Context(), Claiming: claiming, Held: held, Values: context.WithoutCancel(ctx),
	}, engine.Config{
		Role: r.backend.Role, Placement: place, Beginning: beginningOf(head), ForeignUntil: head.LastSeen().ForeignUntil, Origin: rand.Text(),
	})
	l.leading = &leading{term: term, candidate: r.Candidate, session: r.writer.Begin(head), otherRoles: otherRoles, removed: s.removed}

	span := TermSpan{Term: term.Term(), Identity: s.config.Identity, Start: head.LastSeen().Since}
	r.writer.AddTerm(span)
	l.run(s.lifecycle.Grace)
	l.leading.unpinRole()
	s.releaseAfterRuns(l, releaseHold)
	span.End = l.clock.Now()
	l.leading.session.Close(l.unwrittenResults)
	r.writer.AddTerm(span)
	l.close()
	return nil
}

func beginningOf(head *ledger.Session) engine.Beginning {
	switch {
	case head.Inherited():
		return engine.Inherited
	case head.LastSeen().Term > 1:
		return engine.Lost
	}
	return engine.First
}

// newLoop fills in the parts of config that all loops have in common.
func (s *Scheduler) newLoop(table *jobTable, reporter *runner.Reporter, term runner.Term, config engine.Config) *loop {
	l := &loop{table: table, reporter: reporter, term: term, storeCallEnded: make(chan engine.StoreCallEnded, 1), timer: time.NewTimer(0)}
	if len(s.roles) > 0 {
		l.clock = s.roles[0].backend.Clock
	}
	l.runner = runner.New(runner.Options{
		Identity: s.config.Identity, Clock: l.clock, Middleware: s.config.Middleware,
		Tracer: s.tracer, DiscardsOutput: s.config.DiscardOutput, Processes: s.processes,
	}, term, table, reporter)

	config.Identity, config.Term, config.Processes = s.config.Identity, term.Number, s.processes
	l.engine = engine.New(config, l.now(), table.leftovers)
	table.leftovers = engine.Leftovers{}
	table.attach()
	return l
}

// releaseAfterRuns calls release once all of the loop's runs have returned, which is
// later than its own return if some ignore their cancellation.
func (s *Scheduler) releaseAfterRuns(l *loop, release func()) {
	if unfinished := l.engine.Unfinished(); unfinished > 0 {
		s.log.Error("runs ignore their cancellation", "term", l.term.Number, "runs", unfinished)
		go func() {
			l.runner.WaitForRuns()
			release()
		}()
		return
	}
	reported := make(chan struct{})
	go func() {
		l.runner.WaitForReports()
		close(reported)
	}()
	select {
	case <-reported:
	case <-time.After(reportWait):
		s.log.Error("OnResult blocks, and is not waited for", "term", l.term.Number)
	}
	release()
}
