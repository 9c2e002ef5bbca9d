package scheduler

import (
	"slices"
	"time"
)

// This file is the part of a termLoop that keeps its role from moving for balance
// while a run would be cut off, or a tick missed, by that.

// maxLatenessToMove leaves the next leader most of the second after which a tick is missed.
const maxLatenessToMove = 250 * time.Millisecond

// pin is a hold on the term. The zero value is for jobs that run on every replica, and holds nothing.
type pin struct {
	// hold is the term's Hold. release is nil unless the term is held.
	hold    func() (release func(), ok bool)
	release func()
}

// set takes the hold or lets go of it. Letting go may end the term, there and then.
func (p *pin) set(held bool) {
	switch {
	case p.hold == nil:
	case held && p.release == nil:
		release, ok := p.hold()
		if ok {
			p.release = release
		}
	case !held && p.release != nil:
		p.release()
		p.release = nil
	}
}

// mustStay reports whether a move of the role would do harm now. A Kubernetes Job goes on
// through a move, and a tick that is queued is not missed.
func (l *termLoop) mustStay() bool {
	if l.pin.hold == nil {
		return false
	}
	wake := l.wakes.earliest()
	if !l.planning || len(l.claimed) > 0 || l.pause > maxLatenessToMove || !wake.IsZero() && l.now.Sub(wake) > maxLatenessToMove {
		return true
	}
	for _, slots := range l.waiting {
		if len(slots) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(l.busy, func(s *slot) bool {
		return slices.ContainsFunc(s.runs, func(r *run) bool { return !r.Remote })
	})
}
