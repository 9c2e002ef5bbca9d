package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// The election's times are shorter than the defaults, so that a storm holds many terms.
const (
	lease         = 6 * time.Second
	renewDeadline = 4 * time.Second
	retryPeriod   = time.Second
	updatePeriod  = 8 * time.Second
	yieldBackoff  = time.Second
	heed          = time.Second

	storm     = 45 * time.Second
	longStorm = 100 * time.Second // in which a hung run becomes stuck by the default rule
	maxOutage = 2 * lease
	maxSkew   = 15 * time.Second
	recovery  = 25 * time.Second
)

// world is one seed's fleet and its history.
type world struct {
	// plan is thrown by one goroutine only, so the seed fixes what it decides.
	plan, luck *dice

	grace, latency, drift     time.Duration
	provable, rudeSubscribers bool
	// gentle rules out harsh faults, and runs that ignore their cancellation.
	gentle bool
	// mailboxOnly says that operators may write nothing but the mailbox.
	mailboxOnly bool
	// stormEnd is when the last fault may strike.
	stormEnd time.Time

	server *faulty.Server
	// fleet has each replica's latest process.
	fleet   []atomic.Pointer[replica]
	release atomic.Pointer[[]scheduler.Job]
	// idleJobs are in every release, so that the ledger outgrows its head.
	idleJobs []scheduler.Job
	// mix is nil unless the seed has jobs that use the other features.
	mix *mix
	// equip, if set, gives each process what a story needs, before it runs.
	equip         func(*replica)
	stormy        atomic.Bool
	lives         atomic.Int64
	hang          atomic.Pointer[hang]
	ledgerRefused atomic.Bool // for every process
	foreignWaits  atomic.Bool // a foreign elector is campaigning or leads
	tasks         sync.WaitGroup
	keepers       sync.WaitGroup
	over          context.Context
	finish        func()

	mu         sync.Mutex
	history    check.History
	complaints []string
	counts     map[string]int
	lastRead   scheduler.Status
	// volatile says that the ledger's last write was not acknowledged, and
	// replaced that it was ever deleted or restored.
	volatile, replaced bool
	// rolledBack says that a write was ever undone.
	rolledBack bool
	leader     string // the process that was granted a term last
}

// simulate lives through a storm of faults and the calm after it. It must be
// called in a bubble.
func simulate(seed uint64) *world {
	d := newDice(seed, 1)
	w := &world{
		plan: d, luck: newDice(seed, 2), server: faulty.NewServer("sim"), counts: map[string]int{},
		fleet: make([]atomic.Pointer[replica], 2+d.n(4)),
		grace: pick(d, -1, time.Second, 3*time.Second, 8*time.Second), latency: pick(d, 0, 2*time.Millisecond, 30*time.Millisecond),
		drift: pick(d, 0, 50*time.Millisecond, 3*time.Second), provable: d.chance(0.5), rudeSubscribers: d.chance(0.3),
		gentle: d.chance(0.15), mailboxOnly: seed%5 == 0,
	}
	hasRows := d.chance(0.3)
	if hasRows {
		w.server = faulty.NewServerWithRows("sim")
		w.drawWindow(newDice(seed, 100))
	}
	// The smaller this is, the sooner a ledger gets a base, and the more often entries are copied there.
	w.server.SmallLedger = pick(d, 0, 1, 1, 1, 3, 3)
	if w.gentle { // setting a clock right by seconds can cost a term
		w.drift = min(w.drift, 50*time.Millisecond)
	}
	w.over, w.finish = context.WithCancel(context.Background())
	w.server.OnLedgerChange, w.server.Keyed = w.onLedgerChange, d.chance(0.4)
	setup := &check.Setup{Lease: lease, RenewDeadline: renewDeadline, YieldBackoff: yieldBackoff, Window: w.server.Window}
	if !hasRows {
		setup.WriteBudget = pick(d, 0, 0, 0, 0, 2<<10, 8<<10)
	}
	setup.MaxProcesses = pick(d, 0, 0, 0, 0, 1, 2)
	if isMixed(seed) && setup.WriteBudget > 0 {
		setup.WriteBudget *= 8 // for about as many times the jobs
	}
	w.server.WriteBudget = setup.WriteBudget
	w.history = check.History{Heed: heed, Recovery: recovery, Handover: max(w.grace, 0) + heed + yieldBackoff, Setup: setup}
	time.Sleep(d.upTo(time.Minute))
	w.say("%d replicas, grace %v, latency %v, proof of death %t, key %t, %+v", len(w.fleet), w.grace, w.latency, w.provable, w.server.Keyed, *setup)
	w.say("rows %t, a base above %d jobs, operators write only the mailbox %t", hasRows, w.server.SmallLedger, w.mailboxOnly)
	w.idleJobs = idleJobs(w.server.SmallLedger)
	w.publish(firstRelease(d))

	if isMixed(seed) {
		w.mix = newMix(w, newDice(seed, 3))
	}

	w.stormy.Store(true)
	twins := d.chance(0.1)
	for i := range w.fleet {
		identity := string(rune('a' + i))
		if twins {
			identity = "a"
		}
		w.keep(i, identity)
	}
	w.keepers.Go(w.poll)
	if w.mix != nil {
		w.keepers.Go(w.mix.operate)
	}
	w.rage()
	w.calmDown()

	time.Sleep(recovery)
	w.target(true).candidate.Context().Yield()
	time.Sleep(w.history.Handover + time.Second)
	synctest.Wait()
	w.readLedger()
	w.checkTotals(true)
	w.end()
	w.checkHandovers()
	w.checkForeignTicks()
	return w
}

// keep starts a replica, and starts it again whenever it dies.
func (w *world) keep(i int, identity string) {
	w.fleet[i].Store(w.start(identity))
	w.keepers.Go(func() {
		for {
			select {
			case <-w.fleet[i].Load().Dead():
				time.Sleep(w.luck.upTo(3 * time.Second))
				w.fleet[i].Store(w.start(identity))
			case <-w.over.Done():
				return
			}
		}
	})
}

// calmDown lets the faults run out, and sets the clocks right.
func (w *world) calmDown() {
	w.stormy.Store(false)
	time.Sleep(maxOutage)
	control := scheduler.NewControl(w.server.Backend())
	for _, job := range *w.release.Load() {
		// It is refused if no leader has known the job yet.
		w.call(check.Call{Ask: check.Resume, Job: job.Name}, func(*check.Call) error { return control.Resume(context.Background(), job.Name) })
	}
	if w.mix != nil {
		w.mix.calmDown(control)
	}
	for i := range w.fleet {
		w.fleet[i].Load().skew(0)
	}
	w.record(check.Event{Kind: check.Calm})
}

// end closes the history and stops everything. The bubble fails the test if a goroutine is left.
func (w *world) end() {
	w.finish()
	w.keepers.Wait()
	for i := range w.fleet {
		w.fleet[i].Load().crash("the end", false)
	}
	w.tasks.Wait()
	w.server.Wait()
}

// publish makes jobs the release that processes start with.
func (w *world) publish(jobs []scheduler.Job) {
	w.release.Store(&jobs)
	w.noteReruns(jobs)
}

// noteReruns tells the checker which of the jobs or tasks may start a run again.
func (w *world) noteReruns(jobs []scheduler.Job) {
	for _, j := range jobs {
		if j.OnInterrupt == scheduler.OnInterruptRerun || j.OnInterrupt == scheduler.OnInterruptResume || j.Delivery == scheduler.AtLeastOnce {
			w.mu.Lock()
			w.history.Rerun = append(w.history.Rerun, j.Name)
			w.mu.Unlock()
		}
	}
}

// target returns the latest leader if that is wanted and there is one, and else any replica.
func (w *world) target(leader bool) *replica {
	r := w.fleet[w.plan.n(len(w.fleet))].Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.fleet {
		if other := w.fleet[i].Load(); leader && other.name == w.leader {
			return other
		}
	}
	return r
}

// poll reads what an operator would, since overdue and stuck change with no write.
func (w *world) poll() {
	// The odd nanosecond keeps its readings apart from the last one.
	ticker := time.NewTicker(5*time.Second + time.Nanosecond)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			synctest.Wait() // so that no write falls between the reading and its record
			w.readLedger()
			w.checkTotals(false)
			w.each(func(r *replica) { w.tasks.Go(r.noteTroubles) })
		case <-w.over.Done():
			return
		}
	}
}

func (w *world) onLedgerChange(change faulty.LedgerChange) {
	w.mu.Lock()
	w.volatile = change == faulty.Stalled
	w.replaced = w.replaced || change == faulty.Replaced
	w.rolledBack = w.rolledBack || change == faulty.RolledBack
	w.mu.Unlock()
	switch change {
	case faulty.Replaced:
		w.record(check.Event{Kind: check.Replaced})
	case faulty.RolledBack:
		w.count("writes rolled back")
		w.record(check.Event{Kind: check.RolledBack})
	}
	w.readLedger()
}

func (w *world) readLedger() {
	status, err := scheduler.NewControl(w.server.AsWritten()).Status(context.Background())
	if err != nil {
		w.must(err)
		return
	}
	w.record(check.Event{Kind: check.Ledger, Status: &status})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastRead = status
}

func (w *world) after(d time.Duration, do func()) {
	w.tasks.Go(func() {
		time.Sleep(d)
		do()
	})
}

func (w *world) record(e check.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over.Err() != nil {
		return
	}
	if e.At.IsZero() {
		e.At = time.Now()
	}
	e.Volatile = e.Kind == check.Ledger && w.volatile
	if e.Kind == check.Granted && e.Subscriber == "prompt" {
		w.leader = e.Process
	}
	w.history.Events = append(w.history.Events, e)
}

// headAcknowledgedSince reports whether a write of the head was sent after t, and acknowledged.
func (w *world) headAcknowledgedSince(t time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.history.Events, func(e check.Event) bool {
		return e.Kind == check.Requested && e.Request.Acknowledged() && e.Request.Sent.After(t)
	})
}

func (w *world) say(format string, args ...any) {
	w.record(check.Event{Kind: check.Note, Text: fmt.Sprintf(format, args...)})
}

func (w *world) complain(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complaints = append(w.complaints, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (w *world) count(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[what]++
}

func (w *world) must(err error) {
	if err != nil {
		w.complain("%v", err)
	}
}
