package enginesim

import (
	"fmt"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// timeToRecover is more than the longest fault, a failover and a backlog take together.
const timeToRecover = time.Minute

// calmDown stops the faults. Those that have begun run their course.
func (w *world) calmDown() {
	w.note("", "the faults stop", "", 0)
	w.calm = true
	for _, r := range w.roles {
		r.store.nextFate, r.store.onNextWrite, r.store.slowUntil = lands, nil, 0
		if w.resumesAtTheEnd {
			r.send(jobstate.Request{Kind: jobstate.RequestResumeAll})
			r.send(jobstate.Request{Kind: jobstate.RequestEach, Each: jobstate.RequestRetry})
		}
	}
	w.after(100*ms, w.awaitRecovery)
}

func (w *world) awaitRecovery() {
	var lack string
	for _, r := range w.roles {
		if lack == "" {
			lack = r.whatLacks()
		}
	}
	w.recovered = lack == ""
	if !w.recovered && w.now > w.stormLength+timeToRecover {
		w.fail("recovery", "a minute after the last fault, %s", lack)
	}
	w.after(400*ms, w.awaitRecovery)
}

// whatLacks returns "" once the role has a leader with the latest version, and nothing from the time of the faults is left to do.
func (r *role) whatLacks() string {
	l := r.leader
	if l == nil || l.steppingDown || l.config != r.latest() || !l.session.hasWritten || len(l.table.changed) > 0 {
		return "the role has no leader at work"
	}
	for _, letter := range r.store.letters {
		if !r.requests[letter.ID].isApplied {
			return "a request has no answer"
		}
	}
	for _, job := range l.table.jobs {
		entry := r.store.entries[job.Name].job
		if isHome := job.home() == r.name; isHome != (entry != nil && entry.Move.Stage == jobstate.Owned) {
			return "a job is not in its role"
		}
	}
	lack := l.whatWindowLacks()
	for name, e := range r.store.entries {
		if job, _ := l.specOf(name, e.job); job != nil && e.job.Move.Stage == jobstate.Owned && !e.job.Disabled && !l.isPaused(name, e.job) {
			lack = max(lack, l.whatJobLacks(job, e.job))
		}
	}
	return lack
}

func (l *loop) isPaused(name string, entry *jobstate.JobState) bool {
	return isPausedAt(l.wall(), pausesOf(name, entry, l.role.store.widePauses))
}

func (l *loop) whatJobLacks(job *jobSpec, entry *jobstate.JobState) (lack string) {
	calmSince := epoch.Add(l.stormLength + l.clockError)
	isOld := func(o *jobstate.Owed) bool {
		if isGoing(o) {
			return o.Term != l.setup.Term || o.ClaimedAt.Before(calmSince)
		}
		isHeld := entry.Shadowed != nil && o.Work != nil || o.Source == jobstate.FromBackfill && l.waitsForPausedFollower(job.Name)
		return isActive(o) && !isHeld && (o.Tick.Before(calmSince) || !isUnstartedTick(o))
	}
	isOutOfBounds := job.hasEndedBy(entry.Next) || l.wall().Before(job.NotBefore)
	switch {
	case hasItem(entry, isOld):
		lack = "a run"
	case entry.Schedule != job.ticks.text && !entry.Gone():
		lack = "an old schedule"
	case !entry.Next.IsZero() && entry.Next.Before(calmSince) && !isOutOfBounds:
		lack = "a tick"
	case entry.Next.IsZero() && job.ticks.period > 0 && !hasItem(entry, isActiveTick) && !entry.Gone():
		lack = "no next tick"
	default:
		return ""
	}
	if l.trace.keepsLines || l.now > l.stormLength+timeToRecover {
		return fmt.Sprintf("%s still has %s", job.Name, lack)
	}
	return lack
}
