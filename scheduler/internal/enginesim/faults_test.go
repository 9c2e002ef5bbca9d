package enginesim

import (
	"slices"
	"time"
)

// planFaults draws when faults strike, and when new versions roll out.
func (w *world) planFaults() {
	for range w.IntN(5*w.size + 2) {
		w.after(w.between(0, w.stormLength), w.strike)
	}
	if w.isCrowd {
		return
	}
	rollouts := w.IntN(2*w.size + 1)
	if w.hasTwoRoles {
		rollouts++
	}
	if w.isMixed {
		rollouts += 3
		w.after(w.between(0, w.stormLength), w.crashLeader)
	}
	for range rollouts {
		w.after(w.between(0, w.stormLength), w.rollOut)
	}
}

func (w *world) strike() {
	r := pick(w.dice, w.roles...)
	switch choice := w.IntN(10); {
	case choice < 4:
		r.strikeStore()
	case choice < 7:
		r.store.onNextWrite = r.strikeProcess
	default:
		r.strikeProcess()
	}
}

func (r *role) strikeStore() {
	s, until := &r.store, r.now+r.between(500*ms, 6*time.Second)
	choice := r.IntN(12)
	r.note(r.name, "has a fault of the store", "", int64(choice))
	switch {
	case choice < 2:
		s.awayUntil = until
	case choice < 4:
		s.slowUntil = until
	case choice < 9:
		s.nextFate = pick(r.dice, findsItStale, findsItStale, failsHavingLanded, failsWithoutLanding, isSeenAndLost)
	case choice == 9:
		r.askForRead()
	case choice == 10:
		s.damagedUntil = max(s.damagedUntil, until)
		r.askForRead()
		r.after(until-r.now, r.askForRead)
	case !r.hasTwoRoles: // a job that moves needs both ledgers
		s.willBeLost = true
		r.strikeProcess()
	}
}

// askForRead tells the leader that the ledger has changed.
func (r *role) askForRead() {
	if l := r.leader; l != nil {
		l.session.mustRead = true
		l.signal()
	}
}

// strikeProcess most often strikes the leader.
func (r *role) strikeProcess() {
	p, l := pick(r.dice, r.processes...), r.leader
	if l != nil && r.chance(85) {
		p = l.process
	}
	if p.dead || r.calm {
		return
	}
	switch choice := r.IntN(14); {
	case choice < 3:
		r.reach("fault: a crash")
		p.die()
	case choice < 6:
		p.freeze(r.between(200*ms, 6*time.Second))
	case choice < 8:
		p.jumpClock()
	case choice == 8:
		r.reach("fault: a shutdown")
		p.shutDown()
	case l == nil:
	case choice < 11:
		r.reach("fault: a step-down")
		l.stepDown()
	case choice < 13:
		r.reach("fault: a lost term")
		l.lose()
	default:
		r.reach("fault: two replicas take themselves for the leader")
		l.vacate(0)
		r.after(r.between(100*ms, 3*time.Second), l.lose)
	}
}

func (w *world) crashLeader() {
	if l := pick(w.dice, w.roles...).leader; l != nil {
		w.reach("fault: a crash")
		l.die()
	}
}

func (p *process) freeze(length time.Duration) {
	p.note(p.name, "freezes for ms", "", int64(length/ms))
	p.reach("fault: a freeze")
	p.frozenUntil = max(p.frozenUntil, p.now+length)
	p.disturbances++
	for _, t := range p.tables {
		if t.role != nil && t.loop != nil && length > lease {
			p.world.after(lease, t.loop.lose)
		}
	}
}

func (p *process) jumpClock() {
	jump := p.between(-8*time.Second, 12*time.Second)
	p.note(p.name, "has its clock set forward by ms", "", int64(jump/ms))
	p.reachIf(jump < -time.Second, "fault: a clock is set back")
	p.reachIf(jump > time.Second, "fault: a clock is set forward")
	p.clockError += jump
	p.disturbances++
}

// rollOut takes a new version to one replica after another.
func (w *world) rollOut() {
	w.versions = append(w.versions, w.drawNextVersion())
	restarts := w.chance(35)
	for replica := range w.processes {
		w.after(w.between(0, 2500*ms), func() { w.processes[replica].upgrade(restarts) })
	}
}

func (p *process) upgrade(restarts bool) {
	p.after(0, func() {
		switch v := p.latest(); {
		case p.stopping || p.config == v:
		case restarts || p.mustRestartFor(v):
			p.reach("rollout: a deploy")
			p.shutDown()
		default:
			p.reach("rollout: a reload")
			p.load(v)
		}
	})
}

// mustRestartFor reports whether a version removes a job that has a part in other plans: a follower,
// or any job among two roles. An engine does not say at which point of a step it lets go of a job.
func (p *process) mustRestartFor(v *version) bool {
	return slices.ContainsFunc(p.config.jobs, func(j *jobSpec) bool { return findSpec(v.jobs, j.Name) == nil && (j.After != "" || p.hasTwoRoles) })
}
