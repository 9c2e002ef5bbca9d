package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/history"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
	"github.com/leadcron/leadcron/scheduler/internal/mailbox"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

const (
	// localClaimTerm marks the claims of jobs that run on every replica, which have no term.
	localClaimTerm = ^uint64(0)
	// reportWait is how long the end of a loop waits for Config.OnResult.
	reportWait = time.Second
)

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
	recorder.Go(func() { r.reporter.history.Run(recording) })
	defer recorder.Wait()
	defer stopRecording()

	for {
		term, err := r.Candidate.Wait(ctx)
		if err != nil {
			return nil // ctx has ended
		}
		if err := s.runTerm(ctx, r, term); err != nil {
			return err
		}
	}
}

func (s *Scheduler) runEveryReplicaJobs(ctx context.Context) {
	loop := &termLoop{
		runner:     s.newRunner(s.everyReplica, &reporter{log: s.log, onResult: s.config.OnResult}),
		commits:    &memoryCommitter{results: make(chan commitResult, 1)},
		mayClaim:   func() bool { return true },
		claimTerm:  localClaimTerm,
		firstState: true,
	}
	lasting := context.WithoutCancel(ctx)
	loop.termCtx = ctx
	loop.setContexts(ctx, lasting, context.Background())
	s.runLoop(loop, func() {})
}

// runTerm schedules the leader-only jobs until the term or ctx ends.
func (s *Scheduler) runTerm(ctx context.Context, r *role, term *leader.Context) error {
	// The hold comes before any claim, so that a planned handover waits for every
	// tick that is claimed.
	held, releaseHold, ok := ledger.Hold(term)
	if !ok {
		return nil
	}
	session, releaseSession, err := ledger.Acquire(term, r.store)
	if err != nil {
		releaseHold()
		return fmt.Errorf("the scheduler cannot use term %d: %w", term.Term(), err)
	}
	defer releaseSession()

	commits := s.newLedgerCommitter(r, session)
	stopCommitter := commits.start()
	defer stopCommitter()
	loop := &termLoop{
		runner:       s.newRunner(r.table, r.reporter),
		commits:      commits,
		inbox:        commits.inbox,
		mayClaim:     func() bool { return r.Candidate.Context() == term && term.IsLeader() },
		claimTerm:    term.Term(),
		foreignUntil: session.Read().ForeignUntil,
		firstState:   !session.Inherited(),
		lostState:    !session.Inherited() && term.Term() > 1,
	}
	loop.term, loop.termCtx, loop.yield = term.Term(), term.Context(), term.Yield
	loop.moves.others, loop.moves.place = s.movesOf(r)
	loop.pin.hold = func() (release func(), ok bool) {
		_, release, ok = term.Hold()
		return release, ok
	}
	claimCtx, cancel := context.WithCancel(term.Context())
	loop.remote = remote.NewTerm(claimCtx, r.store.Role, term.Term(), r.reporter.log)
	defer loop.remote.Wait()
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	loop.setContexts(claimCtx, held, context.WithoutCancel(ctx))

	span := history.Term{Term: term.Term(), Identity: s.config.Identity, Start: session.Read().Since}
	r.reporter.history.AddTerm(span)
	s.runLoop(loop, releaseHold)
	span.End = loop.clock.Now()
	r.reporter.history.AddTerm(span)
	return nil
}

func (s *Scheduler) newLedgerCommitter(r *role, session *ledger.Session) *ledgerCommitter {
	writer := layout.NewWriter(layout.Config{
		Store: r.store, Session: session, HeadPacer: r.headPacer, BasePacer: r.basePacer,
		OnNews: r.table.signal, Log: r.reporter.log,
	})
	return &ledgerCommitter{
		store: r.store, headPacer: r.headPacer, session: session, writer: writer, inbox: mailbox.NewInbox(r.store, session, r.table.signal, r.reporter.log),
		identity: s.config.Identity, retention: cmp.Or(s.config.HistoryRetention, defaults.HistoryRetention),
		log: r.reporter.log, results: make(chan commitResult, 1), outputs: history.NewOutputLimiter(),
	}
}

func (s *Scheduler) newRunner(table *jobTable, reports *reporter) *runner {
	rn := &runner{identity: s.config.Identity, log: reports.log, table: table, processes: s.processes, reporter: reports}
	rn.middleware, rn.tracer, rn.discardsOutput = s.config.Middleware, s.tracer, s.config.DiscardOutput
	rn.saves = &saveQueue{closed: make(chan struct{})}
	if len(s.roles) > 0 {
		rn.clock = s.roles[0].store.Clock
	}
	return rn
}

// runLoop runs a loop to its end. It calls release once all of the loop's runs
// have returned, which is later than that if some ignore their cancellation.
func (s *Scheduler) runLoop(loop *termLoop, release func()) {
	stopped := loop.run(s.lifecycle.Grace)
	rn := loop.runner
	if !stopped {
		s.log.Error("runs ignore their cancellation", "term", rn.term, "runs", loop.active)
		go func() {
			rn.calls.Wait()
			release()
		}()
		return
	}
	reported := make(chan struct{})
	go func() {
		rn.reports.Wait()
		close(reported)
	}()
	select {
	case <-reported:
	case <-time.After(reportWait):
		s.log.Error("OnResult blocks, and is not waited for", "term", rn.term)
	}
	release()
}
