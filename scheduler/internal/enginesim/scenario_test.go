package enginesim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// The names that have a part of their own.
const (
	mainRole, sideRole = "main", "side"
	// mover changes its role, and beat runs on every replica.
	mover, beat = "mover", "beat"
	// leadJob is the first of a chain. rival is a job whose name a stored one may want too.
	leadJob, rival = "a", "b"
	// workTask and otherTask are for stored jobs, and alertTask for notifications too.
	workTask, otherTask, alertTask = "work", "other", "alert"
	theGroup                       = "pool"
)

// upstreams has what a job may come after. None of that makes a circle.
var upstreams = map[string][]string{"c": {leadJob}, "second": {leadJob, leadJob, rival}, "third": {"second"}}

// scenario is what stays the same throughout a seed.
type scenario struct {
	replicas    int
	stormLength time.Duration
	// size multiplies the numbers of jobs, faults and requests.
	size int
	// isCrowd says that hung runs pile up until they reach the caps of "overlap: allow".
	isCrowd bool
	// isMixed says that the seed has each kind of event that could cost a job its owed runs.
	isMixed bool

	hasTwoRoles, hasGroup, hasStoredJobs bool
	// resumesAtTheEnd says that, once the faults stop, an operator resumes all jobs and retries all failed work.
	resumesAtTheEnd bool
	// maxProcesses is 0 for no limit.
	maxProcesses int
	// notify is the default of all leader-only jobs and tasks.
	notify jobstate.Notify
	grace  time.Duration

	limits           jobstate.Limits
	consumesRequests bool
	// storedSets multiplies the names of stored jobs, in a seed with a window.
	storedSets int
	// budget is how long a write holds back the next.
	budget time.Duration
}

// version is a service's config. It never changes.
type version struct {
	jobs, tasks []*jobSpec
	groupSize   int
	// closure is the calendar of stored jobs, or nil.
	closure *closure
}

// jobSpec is a job or a task, with its schedule and its calendar as the judges reckon them.
type jobSpec struct {
	jobtype.Job
	ticks   *timetable
	closure *closure
	// task is empty unless the job is a stored one.
	task string
}

// baseName is a job's name before any renaming.
func baseName(job string) string { return strings.TrimRight(job, "2") }

func findSpec(list []*jobSpec, name string) *jobSpec {
	for _, j := range list {
		if j.Name == name {
			return j
		}
	}
	return nil
}

// remoteAction only marks a job as remote. The runner plays its part.
type remoteAction struct{}

func (remoteAction) Attend(*remote.Term)                           {}
func (remoteAction) Follow(context.Context, *remote.Attempt) error { return nil }

var roomyLimits = jobstate.Limits{Jobs: 100, Bytes: 1 << 30, Record: 1 << 20, StoredJobs: 1000, StoredBytes: 1 << 20}

func (w *world) drawScenario() {
	w.scenario = scenario{
		replicas: pick(w.dice, 1, 2, 2, 2, 3), stormLength: w.between(8*time.Second, 14*time.Second), size: 1,
		hasTwoRoles: w.chance(20), hasGroup: w.chance(35), hasStoredJobs: w.chance(55), resumesAtTheEnd: w.chance(50),
		grace: pick(w.dice, 0, 500*ms, 2*time.Second), limits: roomyLimits, consumesRequests: w.chance(50),
	}
	if w.chance(15) {
		w.isMixed, w.hasTwoRoles, w.hasStoredJobs, w.size = true, true, true, 2
	}
	if w.chance(2) {
		w.size, w.stormLength = 3, w.between(20*time.Second, 70*time.Second)
		w.reach("feature: a large seed")
	}
	if w.chance(20) {
		w.maxProcesses = 1 + w.IntN(2)
	}
	if w.chance(25) {
		w.notify = jobstate.Notify{OnFailure: alertTask, OnRecovery: pick(w.dice, "", alertTask), OnSuccess: pick(w.dice, "", "", "", alertTask)}
	}
	if w.chance(25) {
		w.limits.Jobs, w.limits.Record, w.limits.StoredJobs = 1+w.IntN(2), pick(w.dice, 30, 1<<20), 1+w.IntN(3)
	}
	if w.chance(12) {
		w.budget = w.between(100*ms, 1500*ms)
	}
	if w.chance(1) {
		w.drawCrowd()
		return
	}
	w.versions = []*version{w.drawVersion()}
}

// drawWindow has dice of its own, so a seed that gets no window is not changed by it.
func (w *world) drawWindow(d dice) {
	if !w.hasStoredJobs || !d.chance(33) {
		return
	}
	w.limits.Window, w.limits.Held = pick(d, 1, 1, 2, 2, 3, 4, 5, 6), pick(d, 0, 0, 1, 2)
	w.storedSets = pick(d, 1, 2, 2, 3, 5)
	if w.limits.StoredJobs < roomyLimits.StoredJobs {
		w.limits.StoredJobs *= w.storedSets
	}
}

func (w *world) hasWindow() bool { return w.limits.Window > 0 }

// drawCrowd has a slow write budget, so that many ticks share each write and the seed stays quick.
func (w *world) drawCrowd() {
	w.scenario = scenario{replicas: 1, stormLength: 16 * time.Second, size: 1, isCrowd: true, limits: roomyLimits, budget: 4 * time.Second}
	w.limits.Jobs = pick(w.dice, 100, 1000, 1000, 1000)
	crowd := &version{}
	for i := range pick(w.dice, 1, 6, 6) {
		j := w.drawPolicies(fmt.Sprint("crowd", i))
		j.Overlap, j.CatchUpWindow, j.Remote, j.Delivery = jobtype.OverlapAllow, 24*time.Hour, nil, jobtype.AtMostOnce
		j.CatchUp = pick(w.dice, jobtype.CatchUpLatest, jobtype.CatchUpNone) // a backlog would make the seed slow
		j.setTicks(rapid)
		crowd.jobs = append(crowd.jobs, j)
	}
	w.versions = []*version{crowd}
}

func (w *world) drawVersion() *version {
	v := &version{groupSize: 1 + w.IntN(2), closure: pick(w.dice, closures...)}
	names := []string{leadJob, rival, "c", "d", "e", "f"}[:min(w.size+w.IntN(w.size+2), 6)]
	names = slices.Clone(names)
	if w.chance(25) {
		names = append(names, []string{"second", "third"}[:1+w.IntN(2)]...)
	}
	if w.hasTwoRoles {
		names = append(names, mover)
	}
	if w.chance(15) {
		names = append(names, beat)
	}
	for _, name := range names {
		v.jobs = append(v.jobs, w.drawJob(name))
	}
	v.keepChainsTogether()
	v.tasks = w.drawTasks()
	return v
}

func (w *world) drawTasks() []*jobSpec {
	tasks := []*jobSpec{w.drawPolicies(workTask), w.drawPolicies(otherTask), w.drawPolicies(alertTask)}
	for _, task := range tasks {
		task.MaxConcurrent = pick(w.dice, 1, 2, 1000)
	}
	return tasks
}

// keepChainsTogether gives each job the role of the one that it comes after, as a config must.
func (v *version) keepChainsTogether() {
	for i, j := range v.jobs {
		first := j
		for findSpec(v.jobs, first.After) != nil {
			first = findSpec(v.jobs, first.After)
		}
		if first.Role != j.Role {
			moved := *j
			moved.Role = first.Role
			v.jobs[i] = &moved
		}
	}
}

// drawPolicies returns a task.
func (w *world) drawPolicies(name string) *jobSpec {
	j := &jobSpec{ticks: noTicks, Job: jobtype.Job{
		Name:          name,
		CatchUp:       pick(w.dice, jobtype.CatchUpLatest, jobtype.CatchUpAll, jobtype.CatchUpNone),
		CatchUpWindow: pick(w.dice, 24*time.Hour, 24*time.Hour, 5*time.Second, 2*time.Second, 100*ms),
		Overlap:       pick(w.dice, jobtype.OverlapSkip, jobtype.OverlapQueue, jobtype.OverlapReplace, jobtype.OverlapAllow),
		OnInterrupt:   pick(w.dice, jobtype.OnInterruptRetry, jobtype.OnInterruptRetry, jobtype.OnInterruptSkip, jobtype.OnInterruptRerun, jobtype.OnInterruptResume),
		MaxReruns:     pick(w.dice, -1, 1, 3, 3),
		Jitter:        pick(w.dice, 0, 0, 0, 700*ms, 10*time.Second),
		StuckAfter:    pick(w.dice, 0, 0, 0, 2*time.Second),
		Delivery:      jobtype.AtMostOnce,
	}}
	w.drawRetries(j)
	if name != beat {
		if w.chance(25) {
			w.promiseAtLeastOnce(j)
		}
		j.OnFailure, j.OnSuccess, j.OnRecovery = w.notify.OnFailure, w.notify.OnSuccess, w.notify.OnRecovery
		if w.hasGroup && w.chance(70) {
			j.Group = theGroup
		}
		if w.chance(15) {
			j.Remote = remoteAction{}
		}
	}
	j.StartsProcess = w.maxProcesses > 0 && j.Remote == nil && w.chance(70)
	return j
}

func (w *world) drawRetries(j *jobSpec) {
	switch choice := w.IntN(10); {
	case choice < 2:
		j.RetryDelays = []time.Duration{300 * ms, 2 * time.Second, 0}[:1+w.IntN(3)]
	case choice < 5:
		j.Retries = 1 + w.IntN(3)
		fallthrough
	default:
		j.RetryBackoff, j.RetryBackoffMax = pick(w.dice, 100*ms, time.Second), pick(w.dice, time.Second, defaults.RetryBackoffMax)
	}
}

// promiseAtLeastOnce takes the whole preset, or now and then leaves the job two keys of its own.
func (w *world) promiseAtLeastOnce(j *jobSpec) {
	j.Delivery, j.CatchUpWindow, j.MaxReruns = jobtype.AtLeastOnce, defaults.AtLeastOnceCatchUpWindow, defaults.AtLeastOnceMaxReruns
	j.OnInterrupt = defaults.AtLeastOnceOnInterrupt
	if w.chance(85) {
		j.CatchUp, j.Overlap = defaults.AtLeastOnceCatchUp, defaults.AtLeastOnceOverlap
	}
}

func (w *world) drawJob(name string) *jobSpec {
	j := w.drawPolicies(name)
	j.EveryReplica = name == beat
	if name == "second" || name == "third" {
		j.After = pick(w.dice, upstreams[name]...)
	}
	if w.hasTwoRoles {
		j.Role = pick(w.dice, mainRole, sideRole)
	}
	j.setTicks(noTicks)
	if j.After == "" && w.chance(95) {
		j.setTicks(pick(w.dice, recurring...))
		if w.chance(25) {
			w.drawFilter(j)
		}
	}
	return j
}

func (j *jobSpec) setTicks(t *timetable) { j.ticks, j.Schedule = t, t.schedule }

func (j *jobSpec) setClosure(c *closure) {
	j.closure, j.Except = c, nil
	if c != nil {
		j.Except = []*schedule.Calendar{c.calendar}
	}
}

func (w *world) drawFilter(j *jobSpec) {
	j.NotBefore, j.NotAfter = w.drawBounds()
	j.setClosure(nil)
	if w.chance(60) {
		j.setClosure(pick(w.dice, closures...))
	}
}

func (w *world) drawBounds() (notBefore, notAfter time.Time) {
	if w.chance(35) {
		notBefore = epoch.Add(time.Duration(w.IntN(7)) * time.Second)
	}
	if w.chance(25) {
		notAfter = epoch.Add(time.Duration(7+w.IntN(8)) * time.Second)
	}
	return notBefore, notAfter
}

// drawNextVersion makes one change to the latest, or goes back to the one before.
func (w *world) drawNextVersion() *version {
	if len(w.versions) > 1 && w.chance(25) {
		w.reach("rollout: goes back")
		return w.versions[len(w.versions)-2]
	}
	v := *w.latest()
	v.jobs = slices.Clone(v.jobs)
	switch choice := w.IntN(12); {
	case w.hasWindow() && w.chance(30):
		w.editTask(&v)
	case w.hasTwoRoles && choice < 6:
		w.move(&v, pick(w.dice, mover, leadJob))
	case choice < 3 || len(v.jobs) == 0:
		w.addOrRemove(&v, pick(w.dice, leadJob, rival, "c", "second", beat))
	case choice < 8:
		i := w.IntN(len(v.jobs))
		v.jobs[i] = w.edited(*v.jobs[i])
	case choice < 10:
		w.rename(&v)
	default:
		v.groupSize, v.closure = 1+w.IntN(2), pick(w.dice, nil, closures[0], closures[2], v.closure)
		v.tasks = w.drawTasks()[w.IntN(2):]
		w.reach("rollout: edits tasks, groups and calendars")
	}
	v.keepChainsTogether()
	return &v
}

// editTask changes what the wakes of a task's resting jobs depend on.
func (w *world) editTask(v *version) {
	v.tasks = slices.Clone(v.tasks)
	task := *v.tasks[0]
	if task.Disabled || w.chance(50) {
		task.Disabled = !task.Disabled
		w.reach("rollout: disables or enables a task")
	} else {
		task.Jitter = pick(w.dice, 0, 700*ms, 10*time.Second)
	}
	v.tasks[0] = &task
}

// move gives a job the other role, and the chain that it begins too.
func (w *world) move(v *version, name string) {
	if i := slices.IndexFunc(v.jobs, func(j *jobSpec) bool { return j.Name == name }); i >= 0 {
		moved := *v.jobs[i]
		moved.Role = otherRoleThan(moved.Role)
		v.jobs[i] = &moved
		w.reachIf(slices.ContainsFunc(v.jobs, func(j *jobSpec) bool { return j.After == name }), "rollout: moves a chain")
	}
}

// rename leaves a job's followers with its old name.
func (w *world) rename(v *version) {
	i := w.IntN(len(v.jobs))
	renamed := *v.jobs[i]
	renamed.Name += "2"
	if !renamed.EveryReplica && findSpec(v.jobs, renamed.Name) == nil {
		v.jobs[i] = &renamed
		w.reach("rollout: renames a job")
	}
}

func otherRoleThan(role string) string {
	if role == mainRole {
		return sideRole
	}
	return mainRole
}

func (w *world) addOrRemove(v *version, name string) {
	if findSpec(v.jobs, name) == nil {
		v.jobs = append(v.jobs, w.drawJob(name))
		w.reach("rollout: adds a job")
		return
	}
	v.jobs = slices.DeleteFunc(v.jobs, func(j *jobSpec) bool { return j.Name == name })
	w.reach("rollout: removes a job")
}

func (w *world) edited(j jobSpec) *jobSpec {
	switch choice := w.IntN(5); {
	case choice == 4 && upstreams[j.Name] != nil:
		w.editUpstream(&j)
	case choice == 0:
		j.Disabled = !j.Disabled
	case choice == 1 && j.After == "":
		j.setTicks(pick(w.dice, recurring...))
	case choice == 2 && j.After == "":
		w.drawFilter(&j)
	default:
		other := w.drawPolicies(j.Name)
		j.CatchUp, j.CatchUpWindow, j.Overlap, j.OnInterrupt = other.CatchUp, other.CatchUpWindow, other.Overlap, other.OnInterrupt
		j.Delivery, j.MaxReruns = other.Delivery, other.MaxReruns
		j.Retries, j.RetryBackoff, j.RetryBackoffMax, j.RetryDelays = other.Retries, other.RetryBackoff, other.RetryBackoffMax, other.RetryDelays
		j.Jitter, j.Group, j.Remote, j.StartsProcess = other.Jitter, other.Group, other.Remote, other.StartsProcess
	}
	w.reach("rollout: edits a job")
	return &j
}

// editUpstream lets a job come after another, or gives it a schedule in place of that.
func (w *world) editUpstream(j *jobSpec) {
	w.reach("rollout: changes what a job comes after")
	if j.After != "" && w.chance(60) {
		j.After = ""
		j.setTicks(pick(w.dice, recurring...))
		return
	}
	j.After, j.NotBefore, j.NotAfter = pick(w.dice, upstreams[j.Name]...), time.Time{}, time.Time{}
	j.setTicks(noTicks)
	j.setClosure(nil)
}

func (w *world) latest() *version { return w.versions[len(w.versions)-1] }
