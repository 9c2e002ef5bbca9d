package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
)

// fault is something that can befall a replica. strike must not block, and
// what it starts must be over within maxOutage.
type fault struct {
	name string
	// midStep makes it wait for one of the replica's coming steps.
	midStep bool
	strike  func(r *replica, d *dice)
}

// harsh faults may cost a term or a run's result.
var harsh = []fault{
	{"crash", true, func(r *replica, d *dice) { r.crash("", d.chance(0.7)) }},
	{"freeze", true, func(r *replica, d *dice) { r.freeze(d.upTo(maxOutage)) }},
	{"partition", true, func(r *replica, d *dice) { r.partition(d.upTo(maxOutage)) }},
	{"backend outage", false, func(r *replica, d *dice) {
		length := d.upTo(maxOutage)
		r.each(func(r *replica) { r.partition(length) })
	}},
	{"bad network", false, func(r *replica, d *dice) { r.network.Store(newWeather(d)) }},
	{"bad network for all", false, func(r *replica, d *dice) {
		w := newWeather(d)
		r.each(func(r *replica) { r.network.Store(w) })
	}},
	{"clock jump", true, func(r *replica, d *dice) { r.skew(d.upTo(2*maxSkew) - maxSkew) }},
	{"hung runs that ignore cancellation", false, func(r *replica, d *dice) {
		r.hang.Store(&hang{until: time.Now().Add(r.longOutage(d)), share: pick(d, 0.2, 1), deaf: true})
	}},
	{"ledger refused", true, func(r *replica, d *dice) {
		r.SetLedgerRefused(true)
		r.after(d.upTo(maxOutage), func() { r.SetLedgerRefused(r.ledgerRefused.Load()) })
	}},
	{"ledger refused for all", false, func(r *replica, d *dice) { r.refuseLedger(r.longOutage(d)) }},
	{"slow ledger", true, func(r *replica, d *dice) {
		r.SetLedgerDelay(d.upTo(pick(d, renewDeadline/4, renewDeadline/4, renewDeadline)))
		r.after(r.longOutage(d), func() { r.SetLedgerDelay(0) })
	}},
	{"silent watch on the mailbox", true, func(r *replica, d *dice) {
		r.SetDeaf(true)
		r.after(r.longOutage(d), func() { r.SetDeaf(false) })
	}},
	{"ledger visible, then lost", true, func(r *replica, d *dice) { r.stallLedger(d.upTo(pick(d, renewDeadline, maxOutage)), d.chance(0.8)) }},
}

// A seed loses its lock or its ledger, but not both: that waives P3 and P5.
var lockLosses = []fault{
	{"deleted lock", true, func(r *replica, _ *dice) { r.server.DeleteLock() }},
	{"blanked lock", true, func(r *replica, _ *dice) { r.server.BlankLock() }},
	{"deleted lock and key", true, func(r *replica, _ *dice) {
		r.server.DeleteLock()
		r.server.DeleteKey()
	}},
}

var ledgerLosses = []fault{
	{"deleted ledger", true, func(r *replica, _ *dice) { r.server.DeleteLedger() }},
	{"crash and deleted ledger", true, func(r *replica, _ *dice) {
		r.crash("", true)
		r.server.DeleteLedger()
	}},
	{"restored ledger", true, func(r *replica, d *dice) {
		backedUp, restore := time.Now(), r.server.BackUpLedger()
		r.after(d.upTo(maxOutage), func() {
			// A leader that gets back the last head it knows sees no restore, but only a damaged base.
			if r.headAcknowledgedSince(backedUp) {
				restore()
			}
		})
	}},
}

// gentle faults are the everyday work of an operator.
var gentle = []fault{
	{"not ready", false, func(r *replica, d *dice) {
		r.SetReady(false)
		r.after(d.upTo(maxOutage), func() { r.SetReady(true) })
	}},
	{"shutdown", true, func(r *replica, _ *dice) { r.stop() }},
	{"yield", true, func(r *replica, _ *dice) { r.tasks.Go(r.candidate.Context().Yield) }},
	{"yield by request", false, func(r *replica, _ *dice) {
		r.request("yield", func(ctx context.Context) error {
			_, err := r.control.Yield(ctx)
			return err
		})
	}},
	{"pause", false, func(r *replica, d *dice) { r.pause(pick(d, *r.release.Load()...).Name, d.upTo(lease)) }},
	{"yield amid requests", true, func(r *replica, d *dice) {
		r.pause(pick(d, *r.release.Load()...).Name, d.upTo(time.Second))
		r.after(d.upTo(4*r.latency), r.candidate.Context().Yield)
	}},
	{"trigger", false, func(r *replica, d *dice) {
		if r.openTriggers() > maxOpenTriggers {
			return
		}
		for range 1 + d.n(3) {
			r.trigger(pick(d, *r.release.Load()...).Name)
		}
	}},
	{"rollout", false, func(r *replica, d *dice) {
		r.publish(nextRelease(d, *r.release.Load()))
		if r.mix != nil {
			r.mix.change(d.fork())
		}
		r.each(func(r *replica) {
			r.after(d.upTo(maxOutage), pick(d, r.reload, r.announce(r.name+" is replaced", r.stop)))
		})
	}},
	{"hung runs", false, func(r *replica, d *dice) {
		r.hang.Store(&hang{until: time.Now().Add(r.longOutage(d)), share: pick(d, 0.2, 1)})
	}},
	{"foreign leader", false, func(r *replica, d *dice) {
		r.campaignAsForeigner(d.upTo(lease/2), d.chance(0.5))
		r.tasks.Go(r.candidate.Context().Yield)
	}},
	{"late subscriber", false, func(r *replica, d *dice) { r.subscribe(fmt.Sprint("late-", d.n(1e9)), func(*leader.Context) {}, 0) }},
}

var faults = slices.Concat(harsh, lockLosses, ledgerLosses, gentle)

// rage strikes with some of the faults: a few kinds, often, reach states that all kinds together would not.
func (w *world) rage() {
	d := w.plan
	menu := slices.Concat(harsh, pick(d, lockLosses, ledgerLosses), gentle)
	if w.gentle {
		menu = gentle
	}
	kinds := make([]fault, 2+d.n(len(menu)))
	for i := range kinds {
		kinds[i] = pick(d, menu...)
	}
	pace := pick(d, time.Second, 4*time.Second, 8*time.Second)
	w.stormEnd = time.Now().Add(storm)
	if d.chance(0.1) { // few faults, so that a term can outlast a run that hangs
		w.stormEnd, pace = time.Now().Add(longStorm), longStorm
		w.hang.Store(&hang{until: w.stormEnd, share: 0.5, deaf: !w.gentle && d.chance(0.5)})
		time.Sleep(d.upTo(longStorm))
	}
	w.strikeUntilTheEnd(kinds, pace)
}

// strikeUntilTheEnd of the storm, with up to pace between two faults.
func (w *world) strikeUntilTheEnd(kinds []fault, pace time.Duration) {
	d := w.plan
	for ; time.Now().Before(w.stormEnd); time.Sleep(min(d.upTo(pace), time.Until(w.stormEnd))) {
		f, r, own := pick(d, kinds...), w.target(d.chance(0.6)), d.fork()
		strike := func() {
			if r.alive() {
				w.count("fault: " + f.name)
				w.say("%s: %s", f.name, r.name)
				f.strike(r, own)
			}
		}
		if f.midStep {
			r.atSomeStep(d, strike)
		} else {
			strike()
		}
	}
}

var fates = []func(*dice) faulty.Fate{
	func(d *dice) faulty.Fate { return faulty.Fate{There: d.upTo(time.Second), Back: d.upTo(time.Second)} },
	func(d *dice) faulty.Fate { return faulty.Fate{There: d.upTo(maxOutage)} },
	func(d *dice) faulty.Fate { return faulty.Fate{Back: d.upTo(maxOutage)} },
	func(d *dice) faulty.Fate { return faulty.Fate{There: d.upTo(lease), Reset: true} },
	func(d *dice) faulty.Fate { return faulty.Fate{Back: d.upTo(time.Second / 2), Twice: true} },
	func(*dice) faulty.Fate { return faulty.Fate{Lost: true} },
	func(*dice) faulty.Fate { return faulty.Fate{Lost: true, Reset: true} },
	func(*dice) faulty.Fate { return faulty.Fate{Unanswered: true} },
	func(*dice) faulty.Fate { return faulty.Fate{Reset: true} },
}

func newWeather(d *dice) *weather {
	w := &weather{until: time.Now().Add(d.upTo(maxOutage)), share: pick(d, 0.1, 0.4, 0.9)}
	for range 1 + d.n(4) {
		w.fates = append(w.fates, pick(d, fates...))
	}
	return w
}

func (r *replica) partition(length time.Duration) {
	r.say("%s is cut off for %v", r.name, length)
	r.SetCut(true)
	r.after(length, func() { r.SetCut(false) })
}

// longOutage returns how long a fault lasts that may go on until the storm ends,
// which is long enough for a tick to become overdue.
func (w *world) longOutage(d *dice) time.Duration {
	return pick(d, d.upTo(maxOutage), d.upTo(maxOutage), time.Until(w.stormEnd))
}

func (w *world) refuseLedger(length time.Duration) {
	set := func(refused bool) {
		w.say("the ledger is refused: %t", refused)
		w.ledgerRefused.Store(refused)
		w.each(func(r *replica) { r.SetLedgerRefused(refused) })
	}
	set(true)
	w.after(length, func() { set(false) })
}

// stallLedger plays a database that loses its synchronous standby, and then fails over to it or gets it back.
func (w *world) stallLedger(length time.Duration, failOver bool) {
	w.server.StallLedger(true)
	w.after(length, func() {
		if failOver {
			w.server.RollBackLedger()
		}
		w.server.StallLedger(false)
		w.say("the ledger is no longer stalled")
	})
}

// campaignAsForeigner has an elector of another implementation take the lock if
// it falls vacant soon. That elector leads for a time, and then releases the lock or dies.
func (w *world) campaignAsForeigner(length time.Duration, release bool) {
	const identity, pollPeriod = "foreigner", 100 * time.Millisecond
	if !w.foreignWaits.CompareAndSwap(false, true) {
		return
	}
	w.tasks.Go(func() {
		defer w.foreignWaits.Store(false)
		ctx, cancel := context.WithTimeout(w.over, lease/2)
		defer cancel()
		holds := false
		_ = backend.Unwrap(w.server.Backend()).Lock.Watch(ctx, func(backend.Snapshot[backend.Lock]) { // it ends only with ctx
			if !holds && w.server.HoldForeign(identity, lease) {
				holds = true
				cancel()
			}
		})
		if !holds {
			return
		}
		began := time.Now()
		w.say("a foreign elector leads")
		for time.Since(began) < length && w.server.HoldForeign(identity, lease) {
			time.Sleep(pollPeriod)
		}
		w.record(check.Event{Kind: check.Foreign, Busy: time.Since(began)})
		if release {
			w.server.ReleaseForeign(identity)
		}
	})
}

func (r *replica) pause(job string, length time.Duration) {
	r.ask(check.Call{Ask: check.Pause, Job: job}, func(ctx context.Context, _ *check.Call) error { return r.control.Pause(ctx, job) })
	r.after(length, func() {
		r.ask(check.Call{Ask: check.Resume, Job: job}, func(ctx context.Context, _ *check.Call) error { return r.control.Resume(ctx, job) })
	})
}

func (r *replica) trigger(job string) {
	r.ask(check.Call{Ask: check.Trigger, Job: job}, func(ctx context.Context, c *check.Call) (err error) {
		c.ID, err = r.control.Trigger(ctx, job)
		if err == nil {
			r.awaitResult(job, c.ID)
		}
		return err
	})
}

// ask is request, for one that the checker must know of. do may add the answer to the call.
func (r *replica) ask(c check.Call, do func(context.Context, *check.Call) error) {
	r.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(r.ctx, r.patience())
		defer cancel()
		c.MailboxOnly = r.mailboxOnly
		r.call(c, func(c *check.Call) error { return do(ctx, c) })
	})
}

// call records an operator's call.
func (w *world) call(c check.Call, do func(*check.Call) error) {
	c.Began = time.Now()
	c.Err = do(&c)
	c.Returned = time.Now()
	w.record(check.Event{Kind: check.Asked, Call: &c})
}

// patience is how long an operator waits for an answer.
func (w *world) patience() time.Duration {
	if w.mailboxOnly { // such a one may have to wait for a lease to run out
		return lease + 3*time.Second
	}
	return 3 * time.Second
}

// request steers the fleet through this replica's connection, so it may fail or be left unsure.
func (r *replica) request(what string, do func(context.Context) error) {
	r.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(r.ctx, r.patience())
		defer cancel()
		r.say("%s: %v", what, do(ctx))
	})
}

func (w *world) each(do func(*replica)) {
	for i := range w.fleet {
		do(w.fleet[i].Load())
	}
}

func (w *world) announce(text string, do func()) func() {
	return func() {
		w.say("%s", text)
		do()
	}
}
