package jobstate

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file tells tasks of final results. A notification is a one-off that the leader
// stores, in the write that records the result. Each job has one name for each kind, so a
// notification that has not started yet is replaced by the next, and counted in it.

// Notify names the tasks that are told of a job's results, or is empty.
type Notify struct {
	OnFailure, OnSuccess, OnRecovery string
	// Role is for the text.
	Role string
}

// quietTimes are the least times between a job's notifications of failure, or of recovery.
// They begin again when the last of the kind has been gone for keepGone.
var quietTimes = []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute, time.Hour}

// The parts of a result that a payload has. With these limits it fits however JSON escapes them.
const (
	maxNotifiedError = 400
	maxErrorInText   = 160
)

// notify follows a final result.
func (j *JobState) notify(n Notify, r *Result, now time.Time) {
	switch r.Outcome {
	case jobtype.Failed, jobtype.TimedOut, jobtype.Interrupted:
		if n.OnRecovery != "" {
			j.Failures++
		}
		j.withdrawHeldBack(names.OnRecovery, now)
		j.post(names.OnFailure, n.OnFailure, notification{Role: n.Role, result: r, Count: 1}, now)
	case jobtype.Succeeded:
		if j.Failures > 0 && n.OnRecovery != "" {
			j.withdrawHeldBack(names.OnFailure, now) // the recovery counts those failures too
			j.post(names.OnRecovery, n.OnRecovery, notification{Role: n.Role, result: r, Count: j.Failures}, now)
		}
		j.Failures = 0
		j.post(names.OnSuccess, n.OnSuccess, notification{Role: n.Role, result: r, Count: 1}, now)
	case jobtype.Cancelled, jobtype.Skipped:
	}
}

// notificationName is a stored format.
func notificationName(kind, job string) string {
	name := kind + job
	if len(name) <= names.MaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(job))
	return fmt.Sprintf("%s-%x", name[:names.MaxLength-17], sum[:8])
}

// pendingTick returns when a notification is to start, or zero if there is none that has yet to.
func (j *JobState) pendingTick() time.Time {
	switch {
	case j == nil || j.Stored == nil || j.Gone():
	case j.hasTicksLeft(), j.has(func(o *Owed) bool { return o.isLatestPut() && o.isUnstarted() }):
		return timeOfOneOff(j.Stored.Spec)
	}
	return time.Time{}
}

// withdrawHeldBack drops a notification that waits out a quiet time, and is no longer true.
func (j *JobState) withdrawHeldBack(kind string, now time.Time) {
	if other := j.owner.Jobs[notificationName(kind, j.name)]; other.pendingTick().After(now) {
		other.end(now)
		j.writeTogetherWith(other)
	}
}

// post stores a notification for a task, unless that is empty.
func (j *JobState) post(kind, task string, n notification, now time.Time) {
	if task == "" {
		return
	}
	s, name := j.owner, notificationName(kind, j.name)
	before := s.Jobs[name]
	if before != nil && before.Stored == nil && !before.Unknown() || before == nil && s.byteLimit > 0 && s.size() > s.byteLimit {
		s.Unnotified = append(s.Unnotified, j.name) // a configured job has the name, or the ledger is full
		return
	}

	stored := &Stored{PutAt: now.Truncate(time.Millisecond)}
	at := stored.PutAt
	switch pending := before.pendingTick(); {
	case !pending.IsZero():
		at, stored.Repeat = pending, before.Stored.Repeat
		stored.PutAt = before.Stored.PutAt // so it keeps its place in a group's queue
		n.Count += before.Stored.Count
	case before != nil && before.Stored != nil && kind != names.OnSuccess:
		// The mark is the tick of the last one that was sent. One that was withdrawn is no repeat.
		stored.Repeat = before.Stored.Repeat
		if !before.Stored.Deleted {
			stored.Repeat = min(stored.Repeat+1, len(quietTimes))
		}
		quiet := quietTimes[max(stored.Repeat-1, 0)]
		at = later(at, earlier(before.Mark, at).Add(quiet))
	}
	if before != nil {
		before.removeAll(isFailed) // this one takes their place
	}
	stored.Count = n.Count
	stored.Spec = jobtype.EncodedSpec{Task: task, Schedule: schedule.At(at).String(), Payload: n.payload(kind)}
	j.writeTogetherWith(s.store(name, stored))
}

// notification is a notification's payload. It is a format that users rely on.
type notification struct {
	Event   string          `json:"event"`
	Role    string          `json:"role"`
	Job     string          `json:"job"`
	Tick    time.Time       `json:"tick"`
	ID      string          `json:"id"`
	Outcome jobtype.Outcome `json:"outcome"`
	Error   string          `json:"error"`
	// Count is of the results that it stands for or, for a recovery, of the failures before it.
	Count int    `json:"count"`
	Text  string `json:"text"`

	result *Result
}

// chatMarkup keeps an error's text from becoming a link or a mention in a chat.
var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func (n notification) payload(kind string) string {
	r := n.result
	n.Event = strings.TrimSuffix(strings.TrimPrefix(kind, "on-"), ".")
	n.Job, n.Tick, n.ID, n.Outcome, n.Error = r.Job, r.Tick, r.ID, r.Outcome, Clip(r.Error, maxNotifiedError)

	verb := map[jobtype.Outcome]string{jobtype.Succeeded: "succeeded", jobtype.Failed: "failed", jobtype.TimedOut: "timed out", jobtype.Interrupted: "was interrupted"}[r.Outcome]
	n.Text = fmt.Sprintf("%s: job %s %s for %s", n.Role, r.Job, verb, r.Tick.UTC().Format(time.RFC3339))
	switch {
	case kind == names.OnRecovery && n.Count == 1:
		n.Text += ", after 1 failure"
	case kind == names.OnRecovery:
		n.Text += fmt.Sprintf(", after %d failures", n.Count)
	case n.Count > 1:
		n.Text += fmt.Sprintf(" (%d runs since the last notification)", n.Count)
	}
	if firstLine, _, _ := strings.Cut(r.Error, "\n"); firstLine != "" {
		n.Text += ": " + chatMarkup.Replace(Clip(firstLine, maxErrorInText))
	}

	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(n) // a tick that JSON cannot hold is in no ledger
	return strings.TrimSpace(data.String())
}
