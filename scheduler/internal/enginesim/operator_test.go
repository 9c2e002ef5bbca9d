package enginesim

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// request is an operator's, with whether a write that has landed has applied it.
type request struct {
	jobstate.Request
	isApplied bool
}

func (w *world) planRequests() {
	if w.isCrowd {
		return
	}
	requests := w.IntN(7*w.size + 2)
	if w.isMixed {
		requests += 8
	}
	for range requests {
		w.after(w.between(0, w.stormLength), w.operate)
	}
	if w.hasStoredJobs {
		for range w.size*w.size + w.IntN(6*w.size) {
			w.after(w.between(0, w.stormLength), w.changeStoredJobs)
		}
	}
	for range w.storedSets {
		w.after(w.between(0, w.stormLength/2), w.putMany)
		w.after(w.between(0, w.stormLength), w.operate)
	}
}

// send may be followed at once by a further request, so that some share a write.
func (r *role) send(letter jobstate.Request) {
	letter.ID, letter.At = "q"+strconv.Itoa(len(r.requests)), r.operatorsClock()
	r.requests[letter.ID] = &request{Request: letter}
	r.note(r.name, "is asked to "+string(letter.Kind), letter.Job, 0)
	if r.trace.keepsLines {
		r.trace.explain("%s", strings.ReplaceAll(describeRequest(letter), "2030-01-01T00:", ""))
	}
	r.post(letter)
	if !r.calm && r.chance(15) {
		r.after(r.between(0, 5*ms), r.operate)
	}
}

func describeRequest(letter jobstate.Request) string {
	data, _ := json.Marshal(letter)
	return letter.ID + " " + string(data)
}

func (w *world) operatorsClock() time.Time { return epoch.Add(w.now).Truncate(ms) }

// drawEntry returns a name that the ledger has, if it has any. The entry may be nil.
func (r *role) drawEntry() (string, *jobstate.JobState) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.store.entries)), func(name string) bool {
		return name == jobstate.RoleEntry || isNotification(name)
	})
	if len(names) == 0 {
		return leadJob, nil
	}
	name := pick(r.dice, names...)
	return name, r.store.entries[name].job
}

func (w *world) operate() {
	r := pick(w.dice, w.roles...)
	job, entry := r.drawEntry()
	letter, now := jobstate.Request{Job: job}, w.operatorsClock()
	switch choice := w.IntN(28); {
	case choice < 5:
		letter.Kind, letter.Key = jobstate.RequestTrigger, pick(w.dice, "", "", "key")
		letter.Queue = w.chance(20)
		if w.chance(15) {
			letter.Tick = epoch.Add(-time.Minute)
		}
	case choice < 9:
		letter.Kind = jobstate.RequestPause
		r.drawEndOfPause(&letter, jobstate.Request{Kind: jobstate.RequestResume, Job: job})
	case choice < 13:
		letter.Kind, letter.RunID = jobstate.RequestCancel, w.drawRunID(job, entry)
		letter.Failed = letter.RunID == "" && w.chance(25)
	case choice < 16:
		letter.Kind, letter.To = jobstate.RequestBackfill, now.Add(-w.between(0, 5*time.Second)).Truncate(ms)
		letter.From = letter.To.Add(-w.between(2*time.Second, 10*time.Second)).Truncate(ms)
	case choice == 16:
		letter.Kind = jobstate.RequestRewind
	case choice == 17:
		letter.Kind = jobstate.RequestForget
	case choice == 18:
		letter = jobstate.Request{Kind: jobstate.RequestForgetUnknown}
	case choice == 19:
		letter = jobstate.Request{Kind: jobstate.RequestYield, Term: r.term}
	case choice < 23:
		letter = jobstate.Request{Kind: jobstate.RequestPauseAll, Task: pick(w.dice, "", "", workTask)}
		r.drawEndOfPause(&letter, jobstate.Request{Kind: jobstate.RequestResumeAll, Task: pick(w.dice, letter.Task, letter.Task, "", workTask)})
	case choice < 27:
		letter.Kind, letter.RunID = jobstate.RequestRetry, w.drawRunID(job, entry)
	default:
		letter = jobstate.Request{Kind: jobstate.RequestEach, Task: pick(w.dice, "", workTask)}
		letter.Each = pick(w.dice, jobstate.RequestPause, jobstate.RequestResume, jobstate.RequestDelete, jobstate.RequestRetry, jobstate.RequestCancel)
		letter.Failed = letter.Each == jobstate.RequestCancel
	}
	letter.Promised = w.chance(15)
	letter.Withdrawn = !letter.Promised && w.chance(3)
	r.send(letter)
}

// drawEndOfPause gives a pause an end, or most often sends a resume later.
func (r *role) drawEndOfPause(pause *jobstate.Request, resume jobstate.Request) {
	if r.chance(30) {
		pause.Pause.Until = r.operatorsClock().Add(r.between(0, 6*time.Second)).Truncate(time.Second)
	} else if r.chance(80) {
		resume.CatchUp, resume.Promised = r.chance(25), r.chance(15)
		r.after(r.between(0, 6*time.Second), func() { r.send(resume) })
	}
}

// drawRunID names one of a job's runs, or is empty. entry may be nil.
func (w *world) drawRunID(job string, entry *jobstate.JobState) string {
	if runs := runsIn(job, entry); len(runs) > 0 && w.chance(50) {
		return pick(w.dice, runs...).id()
	}
	return ""
}

// storedSuffixes follow the name of its role in that of a stored job.
var storedSuffixes = []string{"-x", "-x", "-y", "-z"}

func (w *world) changeStoredJobs() {
	r := pick(w.dice, w.roles...)
	name := r.drawStoredName()
	if r.store.entries[name].job != nil && w.chance(35) {
		r.send(jobstate.Request{Kind: jobstate.RequestDelete, Job: name, AfterDue: w.chance(30), Promised: w.chance(15)})
		return
	}
	encoded := w.drawSpec(name)
	letter := jobstate.Request{Kind: jobstate.RequestPut, Job: name, Spec: encoded, TaskKnown: w.chance(50), Promised: w.chance(25)}
	r.send(letter)
	if w.chance(35) { // as a caller does that has had no answer, or that mends the payload
		letter.Spec.Payload = pick(w.dice, encoded.Payload, encoded.Payload, "mended")
		w.after(w.between(0, 4*time.Second), func() { r.send(letter) })
	}
}

// putMany may name a job twice.
func (w *world) putMany() {
	r := pick(w.dice, w.roles...)
	letter := jobstate.Request{Kind: jobstate.RequestPutMany}
	for range 1 + w.IntN(5) {
		name := r.drawStoredName()
		letter.Puts = append(letter.Puts, jobstate.Put{Job: name, Spec: w.drawSpec(name), TaskKnown: w.chance(50)})
	}
	r.send(letter)
}

func (r *role) drawStoredName() string {
	name := r.name
	if r.hasWindow() {
		name += strconv.Itoa(r.IntN(r.storedSets))
	}
	name += pick(r.dice, storedSuffixes...)
	if !r.hasTwoRoles && r.chance(12) {
		return rival
	}
	return name
}

func (w *world) drawSpec(name string) jobtype.EncodedSpec {
	spec := jobtype.Spec{Name: name, Task: pick(w.dice, workTask, workTask, workTask, workTask, otherTask, alertTask), Payload: pick(w.dice, "", "one", "another payload")}
	spec.Schedule = pick(w.dice, recurring...).schedule
	if w.chance(55) {
		spec.Schedule = schedule.At(w.operatorsClock().Add(w.between(-3*time.Second, 5*time.Second)).Truncate(time.Second))
	}
	if w.hasWindow() && w.chance(20) { // too late for the job to stay in the window meanwhile
		spec.Schedule = schedule.At(w.operatorsClock().Add(jobstate.StaysFor + w.between(0, 4*time.Second)).Truncate(time.Second))
	}
	if w.chance(20) {
		spec.NotBefore, spec.NotAfter = w.drawBounds()
		spec.Except = []string{closureName}[w.IntN(2):]
	}
	encoded, err := spec.Encode()
	if err != nil {
		panic(err)
	}
	return encoded
}
