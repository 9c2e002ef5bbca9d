package jobstate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file tells tasks of final results and of stuck runs. A notification is a one-off that the
// leader stores, in the write that records its cause. For each kind, a configured job has one
// name and a task's stored jobs share one. Until a notification starts, further causes are counted in it.

// Notify names the tasks that are told of a job's runs, or is empty.
type Notify struct {
	OnFailure, OnSuccess, OnRecovery, OnStuck string
	// Role is for the text.
	Role string
}

// quietTimes are the least times between the notifications of one name. They begin
// again when there has been none for quietTimesEnd beyond the last of them.
var quietTimes = []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute, time.Hour}

const (
	quietTimesEnd = time.Hour
	// ownNotificationsPercent is how full a ledger may be before configured jobs share their notifications too.
	ownNotificationsPercent = 80
)

// message is a notice on its way into a notification.
type message struct {
	// name is the notification's, and task is the one to be told.
	name, task string
	notice     notice
	at         time.Time
}

// notify follows the final result of a run.
func (j *JobState) notify(job *Job, o *Owed, r *Result, now time.Time) {
	to := job.Notify
	if to.OnFailure == "" && to.OnSuccess == "" && to.OnRecovery == "" {
		j.Failures = 0
		return
	}
	n := notice{Job: j.name, Tick: r.Tick, ID: o.RunID(j.name), Outcome: r.Outcome, Error: r.Error + r.Reason, Count: 1}
	switch {
	case r.Outcome.IsFailure(), r.Outcome == jobtype.Skipped && o.OneOff: // no further tick makes up for a one-off's
		if to.OnRecovery != "" {
			// The next recovery counts the failures of one that is withdrawn, since nothing else may have told of them.
			j.Failures += 1 + j.withdrawHeldBack(names.OnRecovery, now)
		}
		j.tell(job, names.OnFailure, to.OnFailure, n, now)
	case r.Outcome == jobtype.Succeeded:
		if j.Failures > 0 && to.OnRecovery != "" {
			j.withdrawHeldBack(names.OnFailure, now) // the recovery counts those failures too
			recovery := n
			recovery.Count, recovery.Recoveries = j.Failures, 1
			j.tell(job, names.OnRecovery, to.OnRecovery, recovery, now)
		}
		j.Failures = 0
		j.tell(job, names.OnSuccess, to.OnSuccess, n, now)
	}
}

// NotifyOfStuck tells of a claim's run that is stuck, unless this leader or an earlier one has.
func (s *State) NotifyOfStuck(job *Job, claim *Owed, why string, now time.Time) {
	j, i, found := s.find(job.Name, claim)
	if !found || j.Owed[i].ToldStuck || job.Notify.OnStuck == "" {
		return
	}
	j.Owed[i].ToldStuck = true
	j.tell(job, names.OnStuck, job.Notify.OnStuck, notice{Job: j.name, Tick: claim.Tick, ID: claim.RunID(j.name), Error: why, Count: 1}, now)
}

// tell has a notice reach a task, unless that is empty.
func (j *JobState) tell(job *Job, kind, task string, n notice, now time.Time) {
	if task == "" {
		return
	}
	s := j.owner
	n.Event, n.Role, n.Task, n.Error = eventOf(kind), job.Notify.Role, job.Task(), Clip(n.Error, maxNotifiedError)
	own := notificationName(kind, j.name)
	switch {
	case n.Task != "":
		j.tellWithOthers(message{notificationName(kind, names.OfTask+n.Task), task, n.asExample(), now})
	case s.isFullerThan(ownNotificationsPercent) && !s.Jobs[own].isPending():
		j.tellWithOthers(message{notificationName(kind, names.OfAnyJob+task), task, n.asExample(), now})
	default:
		j.tellNow(message{own, task, n, now})
	}
}

// tellNow posts a message, and counts the room that it takes.
func (j *JobState) tellNow(m message) {
	notification := j.owner.post(m)
	notification.measure()
	j.writeTogetherWith(notification)
}

// tellWithOthers leaves a message to the write that takes the job's entry. If it were posted
// now, one write would have to take the entries of all the jobs that share the notification.
func (j *JobState) tellWithOthers(m message) {
	j.unposted = append(j.unposted, m)
	j.touch()
}

// postShared posts the messages of the entries that a write has taken, and returns the notifications that this changes.
func (s *State) postShared(messages []message) (notifications []*JobState) {
	var merged []message
	for _, m := range messages {
		if i := slices.IndexFunc(merged, func(other message) bool { return other.name == m.name }); i >= 0 {
			m.notice = m.notice.after(merged[i].notice)
			merged[i] = m
		} else {
			merged = append(merged, m)
		}
	}
	for _, m := range merged {
		notifications = append(notifications, s.post(m))
	}
	return notifications
}

// notificationName is a stored format.
func notificationName(kind, subject string) string {
	name := kind + subject
	if len(name) <= names.MaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("%s-%x", name[:names.MaxLength-17], sum[:8])
}

// splitNotificationName returns the kind, and whether jobs share the notification.
func splitNotificationName(name string) (kind string, isShared bool) {
	kind, subject, _ := strings.Cut(name, ".")
	return kind + ".", strings.HasPrefix(subject, names.OfTask) || strings.HasPrefix(subject, names.OfAnyJob)
}

// post counts a message in the notification that has yet to start, or stores a new one.
func (s *State) post(m message) *JobState {
	j := s.Jobs[m.name]
	if j == nil || j.Stored == nil {
		return s.storeNotification(m, m.at, 0)
	}
	isPending := j.isPending()
	if isPending {
		m.notice = m.notice.after(noticeIn(j.Stored.Spec.Payload))
	}
	m.notice = j.takeOverFailed(m.notice)
	if !isPending {
		at, repeat := j.nextTurn(m.at)
		return s.storeNotification(m, later(at, j.Mark.Add(time.Millisecond)), repeat) // the same time would mend the last one
	}
	amended := *j.Stored // it keeps its tick, and so its place in a group's queue
	amended.Spec.Task, amended.Spec.Payload = m.task, m.notice.payload()
	j.setStored(&amended)
	return j
}

func (s *State) storeNotification(m message, at time.Time, repeat int) *JobState {
	spec := jobtype.EncodedSpec{Task: m.task, Schedule: schedule.At(at.Truncate(time.Millisecond)).String(), Payload: m.notice.payload()}
	return s.store(m.name, &Stored{Spec: spec, PutAt: m.at.Truncate(time.Millisecond), Repeat: repeat})
}

// nextTurn returns when the notification after this one may start, and its [Stored.Repeat].
func (j *JobState) nextTurn(now time.Time) (at time.Time, repeat int) {
	last := earlier(j.Mark, now) // the tick of the last one that has started
	kind, isShared := splitNotificationName(j.name)
	switch {
	case kind == names.OnSuccess && isShared:
		return later(now, last.Add(quietTimes[0])), 0
	case kind == names.OnSuccess, now.Sub(last) > quietTimesEnd+quietTimes[max(j.Stored.Repeat-1, 0)]:
		return now, 0
	}
	repeat = j.Stored.Repeat
	if !j.Stored.Deleted { // one that was withdrawn is no repeat
		repeat = min(repeat+1, len(quietTimes))
	}
	return later(now, last.Add(quietTimes[max(repeat-1, 0)])), repeat
}

// takeOverFailed removes the notifications that have failed for good, and returns a
// notice that stands for them and for n. So they neither pile up nor stay untold.
func (j *JobState) takeOverFailed(n notice) notice {
	for i := j.first(isFailed); i >= 0; i = j.first(isFailed) {
		if j.Owed[i].OneOff { // an operator's trigger has only repeated one
			n = n.after(j.noticeOf(&j.Owed[i]))
		}
		j.remove(i)
	}
	return n
}

func (j *JobState) noticeOf(o *Owed) notice {
	if o.Work != nil {
		return noticeIn(o.Work.Payload)
	}
	return noticeIn(j.Stored.Spec.Payload)
}

// isPending reports whether a notification, which may be nil, has yet to start with its present payload.
func (j *JobState) isPending() bool {
	isInLine := func(o *Owed) bool { return o.isLatestPut() && o.isUnstarted() }
	return j != nil && j.Stored != nil && (j.hasTicksLeft() || j.has(isInLine))
}

// withdrawHeldBack drops the job's own notification if that waits out a quiet time, and is no longer true.
// It returns the count that is dropped with it.
func (j *JobState) withdrawHeldBack(kind string, now time.Time) (count int) {
	other := j.owner.Jobs[notificationName(kind, j.name)]
	if other.isPending() && other.hasTicksLeft() && timeOfOneOff(other.Stored.Spec).After(now) {
		count = noticeIn(other.Stored.Spec.Payload).Count
		other.end(now)
		j.writeTogetherWith(other)
	}
	return count
}

// shareNotification moves what a job's own notification has yet to tell into the one that
// jobs share, and drops its entry. It reports false for any other entry, and while a run is going.
func (s *State) shareNotification(j *JobState) (moved bool) {
	kind, isShared := splitNotificationName(j.name)
	if j.Stored == nil || !names.IsNotification(j.name) || isShared || j.has((*Owed).Going) {
		return false
	}
	var notices []notice
	for i := range j.Owed {
		if j.Owed[i].OneOff {
			notices = append(notices, j.noticeOf(&j.Owed[i]))
		}
	}
	if j.hasTicksLeft() {
		notices = append(notices, noticeIn(j.Stored.Spec.Payload))
	}
	task := j.Stored.Spec.Task
	for _, n := range notices {
		j.tellNow(message{notificationName(kind, names.OfAnyJob+task), task, n.asExample(), j.Stored.PutAt})
	}
	s.Drop(j.name)
	s.affect(j)
	return true
}
