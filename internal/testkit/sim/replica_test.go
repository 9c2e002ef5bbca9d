package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// replica is one life of a process.
type replica struct {
	*world
	*faulty.Process
	name      string
	ctx       context.Context
	cancel    context.CancelFunc
	stopped   chan struct{}
	bus       *bus.Bus
	candidate *leader.Candidate
	scheduler *scheduler.Scheduler
	control   *scheduler.Control

	trap    atomic.Pointer[trap]
	network atomic.Pointer[weather]

	own      sync.Mutex // guards what follows
	isFrozen bool
	isDead   bool
}

// start runs a new process with the latest release's jobs.
func (w *world) start(identity string) *replica {
	r := &replica{
		world: w, Process: w.server.Connect(), name: fmt.Sprint(identity, ".", w.lives.Add(1)),
		stopped: make(chan struct{}),
	}
	r.OnStep, r.Fate, r.OnRequest = r.onStep, r.fate, r.onRequest
	r.SetLedgerRefused(w.ledgerRefused.Load())
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if w.stormy.Load() {
		r.skew(w.luck.upTo(2*w.drift) - w.drift)
	}
	log, store := slog.New(slog.DiscardHandler), r.Backend()
	r.bus = bus.New(log)
	r.candidate, r.control = leader.NewCandidate(r.bus), scheduler.NewControl(r.GuestBackend())
	if w.mailboxOnly {
		operator := w.server.Connect()
		operator.Fate = r.fate
		operator.SetMailboxOnly(true)
		r.control = scheduler.NewControl(operator.GuestBackend())
	}
	r.subscribe("prompt", func(*leader.Context) {}, 0)
	if w.rudeSubscribers {
		r.subscribe("slow", func(*leader.Context) {}, 20*time.Second)
		r.subscribe("panicking", func(*leader.Context) { panic("the subscriber is broken") }, 0)
		r.subscribe("yielding", func(c *leader.Context) {
			if w.stormy.Load() && w.luck.chance(0.2) {
				c.Yield()
			}
		}, 0)
	}

	elector, err := leader.NewElector(store, r.bus, leader.Config{
		Identity: identity, LeaseDuration: lease, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		UpdatePeriod: updatePeriod, YieldBackoff: yieldBackoff, ShutdownGrace: w.grace, PublishFailedEvents: true, Log: log,
	})
	w.must(err)
	r.scheduler, err = scheduler.New(scheduler.Config{
		Candidate: r.candidate, Backend: store, Identity: identity, ShutdownGrace: w.grace, Log: log,
		MaxProcesses: w.history.Setup.MaxProcesses,
		OnResult:     func(result scheduler.Result) { r.note(check.Event{Kind: check.Reported, Result: &result}) },
	})
	w.must(err)
	r.load()
	if w.equip != nil {
		w.equip(r)
	}
	w.tasks.Go(func() {
		defer close(r.stopped)
		var parts sync.WaitGroup
		parts.Go(func() { w.must(elector.Run(r.ctx)) })
		w.must(r.scheduler.Run(r.ctx))
		parts.Wait()
		r.crash("exit", true)
	})
	return r
}

// stop begins a planned shutdown.
func (r *replica) stop() {
	r.note(check.Event{Kind: check.Stopping})
	r.cancel()
}

func (r *replica) reload() {
	if r.Step() {
		r.load()
	}
}

// noteTroubles records which jobs the process calls stuck.
func (r *replica) noteTroubles() {
	e := check.Event{Kind: check.Troubled, At: time.Now()}
	for _, trouble := range r.scheduler.Troubles() {
		if trouble.Stuck {
			e.Stuck = append(e.Stuck, trouble.Job)
		}
	}
	if time.Now().Equal(e.At) { // otherwise it was frozen, and its answer is of no one time
		r.note(e)
	}
}

// load gives the scheduler the latest release's jobs.
func (r *replica) load() {
	jobs := slices.Concat(*r.release.Load(), r.idleJobs)
	for i, job := range jobs {
		jobs[i].Func = func(ctx context.Context, run scheduler.Run) error { return r.work(ctx, &job, run) }
	}
	r.setJobs(jobs, func(job string) bool { return !inMix(job) })
	if r.mix != nil {
		r.loadMix()
	}
}

// setJobs gives the scheduler jobs, and removes its others of that kind.
func (r *replica) setJobs(jobs []scheduler.Job, ofThatKind func(job string) bool) {
	for _, old := range r.scheduler.Jobs() {
		if ofThatKind(old.Name) && !slices.ContainsFunc(jobs, func(j scheduler.Job) bool { return j.Name == old.Name }) {
			r.note(check.Event{Kind: check.Removed, Job: &old})
			r.scheduler.Remove(old.Name)
		}
	}
	for i := range jobs {
		r.note(check.Event{Kind: check.Set, Job: &jobs[i]})
	}
	r.must(r.scheduler.Set(jobs...))
}

func (r *replica) subscribe(name string, then func(*leader.Context), busy time.Duration) {
	hear := func(c *leader.Context, e check.Event) {
		e.Term, e.Subscriber, e.Busy = c.Term(), name, busy
		r.observe(e)
		r.sleep(busy)
		then(c)
	}
	r.bus.Subscribe(
		bus.On(func(e leader.OnGranted) { hear(e.Context, check.Event{Kind: check.Granted}) }),
		bus.On(func(e leader.OnRevoked) {
			hear(e.Context, check.Event{
				Kind: check.Revoked, Planned: !errors.Is(e.Reason, leader.ErrLost), Text: e.Reason.Error(),
				Unable: errors.Is(e.Reason, leader.ErrNotReady) && !errors.Is(e.Reason, faulty.ErrNotReady),
			})
		}),
	)
}

// observe records what the process does, once it is not frozen.
func (r *replica) observe(e check.Event) {
	r.Step()
	r.note(e)
}

// note records an event, unless the process is dead.
func (r *replica) note(e check.Event) {
	r.own.Lock()
	defer r.own.Unlock()
	e.Process = r.name
	if !r.isDead {
		r.record(e)
	}
}

// onRequest also records a request that a crash cut short, since the process was waiting for it.
func (r *replica) onRequest(request faulty.Request) {
	if request.Guest {
		return
	}
	if request.Part == faulty.Base && request.Bytes > 0 && !r.alive() {
		r.count("crashes during a copy to the base")
	}
	conflict := errors.Is(request.Err, backend.ErrConflict)
	r.record(check.Event{Kind: check.Requested, Process: r.name, Request: &check.Request{
		Sent: request.Sent, Part: request.Part, Bytes: request.Bytes, Failed: request.Err != nil && !conflict, Conflict: conflict,
	}})
}

func (r *replica) alive() bool {
	r.own.Lock()
	defer r.own.Unlock()
	return !r.isDead
}

func (r *replica) sleep(d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-r.Dead():
		}
	}
}

// crash ends the process at once. With proof, the others soon know it.
func (r *replica) crash(why string, proof bool) {
	r.own.Lock()
	defer r.own.Unlock()
	if r.isDead {
		return
	}
	r.isDead = true
	r.Kill()
	r.record(check.Event{Kind: check.Crashed, Process: r.name, Text: why})
	r.cancel()
	if proof && r.provable {
		r.after(r.luck.upTo(time.Second), r.ProveDead)
	}
}

func (r *replica) freeze(d time.Duration) {
	if !r.setFrozen(true, check.Frozen) {
		return
	}
	r.after(d, func() {
		r.setFrozen(false, check.Thawed)
		// This races with the process's timers, as its first request after a thaw would.
		if asked, c := time.Now(), r.candidate.Context(); c.IsLeader() {
			r.note(check.Event{At: asked, Kind: check.Leading, Term: c.Term()})
		}
	})
}

func (r *replica) setFrozen(frozen bool, kind check.Kind) (changed bool) {
	r.own.Lock()
	defer r.own.Unlock()
	if r.isDead || r.isFrozen == frozen {
		return false
	}
	r.isFrozen = frozen
	r.record(check.Event{Kind: kind, Process: r.name})
	r.SetFrozen(frozen)
	return true
}

func (r *replica) skew(d time.Duration) {
	r.note(check.Event{Kind: check.Skewed, Skew: d})
	r.SetSkew(d)
}

// trap springs at one of the process's coming steps.
type trap struct {
	steps  atomic.Int64
	ioOnly bool
	spring func()
}

// atSomeStep calls spring in the middle of whatever the process is then doing.
func (r *replica) atSomeStep(d *dice, spring func()) {
	t := &trap{ioOnly: d.chance(0.5), spring: spring}
	if t.steps.Store(int64(1 + d.n(200))); t.ioOnly {
		t.steps.Store(int64(1 + d.n(10)))
	}
	r.trap.Store(t)
}

func (r *replica) onStep(io bool) {
	if t := r.trap.Load(); t != nil && (io || !t.ioOnly) && t.steps.Add(-1) == 0 && r.stormy.Load() {
		t.spring()
	}
}

// weather is a spell of bad network: a share of the traffic meets one of some fates.
type weather struct {
	until time.Time
	share float64
	fates []func(*dice) faulty.Fate
}

func (r *replica) fate() faulty.Fate {
	if w := r.network.Load(); w != nil && r.stormy.Load() && time.Now().Before(w.until) && r.luck.chance(w.share) {
		r.count("messages delayed, lost or repeated")
		return pick(r.luck, w.fates...)(r.luck)
	}
	return faulty.Fate{There: r.luck.upTo(r.latency), Back: r.luck.upTo(r.latency)}
}
