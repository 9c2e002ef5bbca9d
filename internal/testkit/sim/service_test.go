package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	// mover is the job that rollouts give another role. It is to run every tick.
	mover       = "mover"
	moverPeriod = 4 * time.Second

	// timeToBalance includes a replica's rest after a yield, and asks that meet only busy roles.
	timeToBalance = 9 * time.Minute
	// stillTime is longer than a replica waits before it asks for a role.
	stillTime = 20 * time.Second
)

// service is a fleet with several roles. Each role has a world, with its own backend and history.
type service struct {
	roles  []*world
	plan   *dice
	gentle bool
	// losesNothing says that the mover is at-least-once, and has attempts that fail.
	losesNothing bool
	// processes has each replica's latest.
	processes []atomic.Pointer[process]
	// moverRole is that of the latest release.
	moverRole atomic.Pointer[string]
	ended     time.Time
}

// process is one life of a replica, with a part in each role's world.
type process struct {
	service   *service
	parts     []*replica
	scheduler *scheduler.Scheduler
}

// simulateService lives through a storm, and then waits for the balance. It must be called in a bubble.
func simulateService(seed uint64) *service {
	d := newDice(seed, 3)
	s := &service{plan: d, gentle: d.chance(0.3), losesNothing: seed%2 == 1, processes: make([]atomic.Pointer[process], 2+d.n(3))}
	time.Sleep(d.upTo(time.Minute))
	s.addRoles(seed, 2+d.n(5))
	s.moverRole.Store(new(pick(d, s.roles...).server.Backend().Role()))
	for i := range s.processes {
		s.keep(i)
		time.Sleep(d.upTo(2 * time.Second))
	}
	s.rage()

	s.eachRole(func(w *world) { w.stormy.Store(false) })
	time.Sleep(maxOutage)
	for i := range s.processes {
		s.processes[i].Load().eachPart(func(r *replica) { r.skew(0) })
		s.processes[i].Load().load()
	}
	s.eachRole(func(w *world) { w.record(check.Event{Kind: check.Calm}) })
	time.Sleep(recovery)
	s.awaitBalance()

	synctest.Wait()
	s.ended = time.Now()
	s.eachRole((*world).readLedger)
	s.end()
	s.eachRole((*world).checkHandovers)
	return s
}

func (s *service) addRoles(seed uint64, n int) {
	d := s.plan
	grace, latency := pick(d, time.Second, 3*time.Second, 8*time.Second), pick(d, 0, 2*time.Millisecond, 30*time.Millisecond)
	newServer, small := pick(d, faulty.NewServer, faulty.NewServer, faulty.NewServerWithRows), pick(d, 0, 1, 3)
	provable, keyed := d.chance(0.5), d.chance(0.4)
	for i := range n {
		role := fmt.Sprint("role-", i)
		w := &world{
			plan: d, luck: newDice(seed, uint64(4+i)), server: newServer(role), counts: map[string]int{},
			grace: grace, latency: latency, provable: provable, gentle: s.gentle,
			history: check.History{Heed: heed, Recovery: recovery, Handover: grace + heed + yieldBackoff},
		}
		w.over, w.finish = context.WithCancel(context.Background())
		w.server.OnLedgerChange, w.server.Keyed, w.server.SmallLedger = w.onLedgerChange, keyed, small
		job := newJob(d, fmt.Sprint("job-", i))
		// A role that always has a run going never moves, so runs must not overlap.
		job.Role, job.Overlap = role, pick(d, scheduler.OverlapSkip, scheduler.OverlapQueue)
		w.publish([]scheduler.Job{job})
		w.stormy.Store(true)
		s.roles = append(s.roles, w)
	}
}

func (s *service) eachRole(do func(*world)) {
	for _, w := range s.roles {
		do(w)
	}
}

// keep starts a replica, and starts it again whenever it dies.
func (s *service) keep(i int) {
	main, identity := s.roles[0], string(rune('a'+i))
	s.processes[i].Store(s.start(identity))
	main.keepers.Go(func() {
		for {
			select {
			case <-s.processes[i].Load().parts[0].Dead():
				time.Sleep(main.luck.upTo(3 * time.Second))
				s.processes[i].Store(s.start(identity))
			case <-main.over.Done():
				return
			}
		}
	})
}

func (s *service) start(identity string) *process {
	main := s.roles[0]
	p, name := &process{service: s}, fmt.Sprint(identity, ".", main.lives.Add(1))
	ctx, cancel := context.WithCancel(context.Background())
	log, balancer := slog.New(slog.DiscardHandler), &leader.Balancer{}
	var (
		electors []*leader.Elector
		roles    []scheduler.Role
	)
	for _, w := range s.roles {
		r := &replica{world: w, Process: w.server.Connect(), name: name, ctx: ctx, cancel: cancel, bus: bus.New(log)}
		r.OnStep, r.Fate, r.OnRequest = r.onStep, r.fate, r.onRequest
		r.candidate, r.control = leader.NewCandidate(r.bus), scheduler.NewControl(r.GuestBackend())
		r.subscribe("prompt", func(*leader.Context) {}, 0)
		r.bus.Subscribe(bus.On(func(e leader.OnRevoked) {
			if errors.Is(e.Reason, leader.ErrBalanced) {
				w.count("moves for balance")
			}
		}))
		store := r.Backend()
		elector, err := leader.NewElector(store, r.bus, leader.Config{
			Identity: identity, LeaseDuration: lease, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
			UpdatePeriod: updatePeriod, YieldBackoff: yieldBackoff, ShutdownGrace: w.grace, Balancer: balancer, Log: log,
		})
		w.must(err)
		p.parts, electors, roles = append(p.parts, r), append(electors, elector), append(roles, scheduler.Role{Candidate: r.candidate, Backend: store})
	}
	var err error
	p.scheduler, err = scheduler.New(scheduler.Config{
		Candidate: roles[0].Candidate, Backend: roles[0].Backend, Roles: roles[1:], Identity: identity, ShutdownGrace: main.grace, Log: log,
		OnResult: func(result scheduler.Result) {
			p.partIn(result.Role).note(check.Event{Kind: check.Reported, Result: &result})
		},
	})
	main.must(err)
	p.load()
	main.tasks.Go(func() {
		defer cancel()
		var running sync.WaitGroup
		for _, elector := range electors {
			running.Go(func() { main.must(elector.Run(ctx)) })
		}
		main.must(p.scheduler.Run(ctx))
		running.Wait()
		p.crash("exit", true)
	})
	return p
}

func (p *process) partIn(role string) *replica {
	return p.parts[slices.IndexFunc(p.parts, func(r *replica) bool { return r.server.Backend().Role() == role })]
}

func (p *process) eachPart(do func(*replica)) {
	for _, r := range p.parts {
		do(r)
	}
}

func (p *process) crash(why string, proof bool) {
	p.eachPart(func(r *replica) { r.Kill() }) // in all roles before the first one's context ends
	p.eachPart(func(r *replica) { r.crash(why, proof) })
}

// load gives the scheduler the latest release's jobs.
func (p *process) load() {
	jobs := []scheduler.Job{p.mover()}
	for _, r := range p.parts {
		job := (*r.release.Load())[0]
		job.Func = func(ctx context.Context, run scheduler.Run) error {
			err := r.work(ctx, &job, run)
			if errors.Is(context.Cause(ctx), leader.ErrBalanced) {
				r.complain("%s was cut off for balance", run.ID)
			}
			return err
		}
		jobs = append(jobs, job)
	}
	p.parts[0].must(p.scheduler.Set(jobs...))
}

func (p *process) mover() scheduler.Job {
	s := p.service
	job := scheduler.Job{
		Name: mover, Role: *s.moverRole.Load(), Schedule: schedule.FixedRate(moverPeriod),
		CatchUp: scheduler.CatchUpAll, Overlap: scheduler.OverlapQueue,
	}
	if s.losesNothing {
		job = atLeastOnce(job)
		job.RetryDelays = []time.Duration{moverPeriod} // so that a move finds a retry, and a tick behind it
	}
	job.Func = func(ctx context.Context, run scheduler.Run) error {
		r := p.partIn(leader.FromContext(ctx).Role())
		r.observe(check.Event{Kind: check.Started, Run: run})
		r.sleep(r.luck.upTo(heed / 2))
		fails := s.losesNothing && run.Attempt == 1 && r.stormy.Load() && r.luck.chance(0.4)
		r.observe(check.Event{Kind: check.Ended, Run: run, Failed: fails})
		if fails {
			return errors.New("the mover failed")
		}
		return nil
	}
	return job
}

func (p *process) leads() (n int) {
	for _, r := range p.parts {
		if r.candidate.IsLeader() {
			n++
		}
	}
	return n
}

// serviceFault strikes a process, or only its part r in one role.
type serviceFault struct {
	name   string
	strike func(p *process, r *replica, d *dice)
}

// inOneRole takes a fault from those of a fleet with one role.
func inOneRole(name string) serviceFault {
	f := faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
	return serviceFault{name, func(_ *process, r *replica, d *dice) { f.strike(r, d) }}
}

func gentleServiceFaults() []serviceFault {
	return []serviceFault{
		inOneRole("yield"), inOneRole("yield by request"), inOneRole("trigger"),
		{"shutdown", func(p *process, _ *replica, _ *dice) { p.eachPart((*replica).stop) }},
		{"not ready", func(p *process, r *replica, d *dice) {
			p.eachPart(func(r *replica) { r.SetReady(false) })
			r.after(d.upTo(maxOutage), func() { p.eachPart(func(r *replica) { r.SetReady(true) }) })
		}},
	}
}

func harshServiceFaults() []serviceFault {
	return []serviceFault{
		inOneRole("partition"), inOneRole("bad network"), inOneRole("ledger refused"), inOneRole("slow ledger"),
		inOneRole("ledger visible, then lost"), inOneRole("deleted lock"), inOneRole("foreign leader"),
		{"crash", func(p *process, _ *replica, d *dice) { p.crash("", d.chance(0.7)) }},
		{"freeze", func(p *process, _ *replica, d *dice) {
			length := d.upTo(maxOutage)
			p.eachPart(func(r *replica) { r.freeze(length) })
		}},
		{"partition of all roles", func(p *process, _ *replica, d *dice) {
			length := d.upTo(maxOutage)
			p.eachPart(func(r *replica) { r.partition(length) })
		}},
		{"clock jump", func(p *process, _ *replica, d *dice) {
			skew := d.upTo(2*maxSkew) - maxSkew
			p.eachPart(func(r *replica) { r.skew(skew) })
		}},
	}
}

// rollout gives the mover a role, which the replicas learn of one by one.
var rollout = serviceFault{"rollout", func(p *process, r *replica, d *dice) {
	s := p.service
	s.moverRole.Store(new(pick(d, s.roles...).server.Backend().Role()))
	for i := range s.processes {
		other := s.processes[i].Load()
		r.after(d.upTo(maxOutage), pick(d, other.load, other.load, func() { other.eachPart((*replica).stop) }))
	}
}}

func (s *service) rage() {
	d, menu := s.plan, gentleServiceFaults()
	if !s.gentle {
		menu = append(menu, harshServiceFaults()...)
		menu = append(menu, harshServiceFaults()...)
	}
	kinds := []serviceFault{rollout}
	for range 2 + d.n(6) {
		kinds = append(kinds, pick(d, menu...))
	}
	pace, end := pick(d, time.Second, 4*time.Second), time.Now().Add(storm)
	s.eachRole(func(w *world) { w.stormEnd = end })
	for ; time.Now().Before(end); time.Sleep(min(d.upTo(pace), time.Until(end))) {
		f, p, own := pick(d, kinds...), s.processes[d.n(len(s.processes))].Load(), d.fork()
		r := pick(d, p.parts...)
		r.atSomeStep(d, func() {
			if r.alive() {
				r.count("fault: " + f.name)
				s.eachRole(func(w *world) { w.say("%s: %s in %s", f.name, r.name, r.server.Backend().Role()) })
				f.strike(p, r, own)
			}
		})
	}
}

// shares returns how many roles each replica leads, and whether those are all roles, evenly spread.
func (s *service) shares() (shares []int, balanced bool) {
	total := 0
	for i := range s.processes {
		shares = append(shares, s.processes[i].Load().leads())
		total += shares[i]
	}
	return shares, total == len(s.roles) && slices.Max(shares)-slices.Min(shares) <= 1
}

// awaitBalance also requires that no role moves once the fleet is balanced.
func (s *service) awaitBalance() {
	deadline := time.Now().Add(timeToBalance)
	for shares, balanced := s.shares(); !balanced; shares, balanced = s.shares() {
		if time.Now().After(deadline) {
			s.roles[0].complain("the fleet is not balanced: its replicas lead %v roles", shares)
			return
		}
		time.Sleep(time.Second)
	}
	since := time.Now()
	time.Sleep(stillTime)
	s.eachRole(func(w *world) {
		w.mu.Lock()
		moved := slices.ContainsFunc(w.history.Events, func(e check.Event) bool { return e.Kind == check.Revoked && e.At.After(since) })
		w.mu.Unlock()
		if moved {
			w.complain("the role moved in a balanced fleet")
		}
	})
}

func (s *service) end() {
	s.eachRole(func(w *world) { w.finish() })
	s.roles[0].keepers.Wait()
	for i := range s.processes {
		s.processes[i].Load().crash("the end", false)
	}
	s.eachRole(func(w *world) { w.tasks.Wait() })
	s.eachRole(func(w *world) { w.server.Wait() })
}
