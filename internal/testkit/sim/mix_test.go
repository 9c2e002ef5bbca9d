package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// isMixed says which seeds have a mix.
func isMixed(seed uint64) bool { return seed%2 == 0 }

// inMix tells the jobs of a mix, and their notifications, by their names.
func inMix(job string) bool { return strings.HasPrefix(job, "m-") || strings.HasPrefix(job, "on-") }

const (
	group    = "database"
	calendar = "closed"
	// endless is a job that only a trigger starts, and whose runs last until they are cancelled.
	endless = "m-endless"
	// steps is how many checkpoints a run saves, if it resumes.
	steps = 3
)

// mix is the jobs that use tasks, groups, chains, notifications, calendars and checkpoints
// together, and the operator who puts, pauses, backfills and cancels them.
type mix struct {
	*world
	// choices is thrown by the operator only.
	choices *dice
	began   time.Time
	closed  *schedule.Calendar
	// shadow is a configured job with the name of a stored one.
	shadow scheduler.Job
	// puts numbers the payloads, and specs has the latest put of each stored job. Both are the operator's.
	puts  int
	specs []scheduler.Spec

	changing sync.Mutex // guards current
	current  mixRelease
}

// mixRelease is what each process is given.
type mixRelease struct {
	jobs, tasks []scheduler.Job
	limit       int
	// lacks names a job, a task or the calendar that this release leaves out, or is empty.
	lacks string
	// shadows says that it has the job [mix.shadow].
	shadows bool
}

var mixedSchedules = []schedule.Schedule{
	schedule.MustParse("*/4 * * * * *"),
	schedule.MustParse("*/10 * * * * *"),
	schedule.MustParse("1,2,3,31,32 * * * * *"),
	schedule.Union(schedule.MustParse("*/15 * * * * *"), schedule.MustParse("5,20,21,50 * * * * *")),
}

func newMix(w *world, d *dice) *mix {
	m := &mix{world: w, choices: d, began: time.Now()}
	m.closed = m.newCalendar(d)
	m.current.limit = 1 + d.n(3)
	w.history.Mix = &check.Mix{
		Has: inMix, Groups: map[string]int{group: m.current.limit}, Calendars: map[string]*schedule.Calendar{calendar: m.closed},
		Tasks: map[string]scheduler.Job{},
	}

	export, report := m.newJob(d, "m-export"), m.newJob(d, "m-report")
	upload, publish := follower(m.newJob(d, "m-upload"), export.Name), follower(m.newJob(d, "m-publish"), pick(d, export.Name, "m-upload"))
	hanging := scheduler.Job{
		Name: endless, Schedule: schedule.MustParse("-"), Overlap: scheduler.OverlapAllow, Retries: 2, RetryBackoff: 300 * time.Millisecond,
		OnInterrupt: pick(d, scheduler.OnInterruptSkip, scheduler.OnInterruptRerun), OnFailure: "tell",
	}
	m.current.jobs = []scheduler.Job{export, upload, hanging, pick(d, publish, report)}

	// A stored job can change its task, and keeps its notifications.
	bill, mail := newPolicies(d, "bill"), newPolicies(d, "mail")
	mail.OnFailure, mail.OnSuccess, mail.OnRecovery = bill.OnFailure, bill.OnSuccess, bill.OnRecovery
	tell := scheduler.Task{Name: "tell", OnInterrupt: scheduler.OnInterruptRerun, Retries: d.n(2), Group: pick(d, "", group)}
	bill.MaxConcurrent = d.n(3)
	m.current.tasks = []scheduler.Task{bill, mail, tell}
	m.shadow = mail
	m.shadow.Name, m.shadow.Schedule = "m-tenant-0", pick(d, mixedSchedules...)

	all := slices.Concat(m.current.jobs, m.current.tasks, []scheduler.Job{m.shadow})
	w.noteReruns(all)
	w.history.Mix.StartsProcesses = slices.ContainsFunc(all, func(j scheduler.Job) bool { return j.StartsProcess })
	w.say("a group of %d", m.current.limit)
	for _, task := range m.current.tasks {
		w.history.Mix.Tasks[task.Name] = task
		w.say("task %s", check.Describe(&task))
	}
	return m
}

// newPolicies draws what a job and a task have in common.
func newPolicies(d *dice, name string) scheduler.Job {
	j := newJob(d, name)
	j.Schedule, j.StuckAfter, j.StartsProcess = schedule.Schedule{}, 0, d.chance(0.1)
	if d.chance(0.3) {
		j.OnInterrupt = scheduler.OnInterruptResume
	}
	j.Group = pick(d, "", group, group)
	j.OnFailure, j.OnSuccess, j.OnRecovery = pick(d, "", "tell", "tell"), pick(d, "", "", "", "", "tell"), pick(d, "", "", "tell")
	return j
}

func (m *mix) newJob(d *dice, name string) scheduler.Job {
	j := newPolicies(d, name)
	j.Schedule = pick(d, mixedSchedules...)
	m.drawFilter(d, &j)
	return j
}

func (m *mix) drawFilter(d *dice, j *scheduler.Job) {
	j.NotBefore, j.NotAfter = m.newBounds(d)
	j.Except = nil
	if d.chance(0.3) {
		j.Except = []*schedule.Calendar{m.newCalendar(d)}
	}
}

func (m *mix) newBounds(d *dice) (notBefore, notAfter time.Time) {
	if d.chance(0.15) {
		notBefore = m.began.Add(d.upTo(storm / 2))
	}
	if d.chance(0.3) {
		notAfter = m.began.Add(storm/2 + d.upTo(storm))
	}
	return notBefore, notAfter
}

// newCalendar excludes some seconds of the storm.
func (m *mix) newCalendar(d *dice) *schedule.Calendar {
	const layout = "2006-01-02T15:04:05"
	from := m.began.Add(d.upTo(storm)).UTC()
	c, err := schedule.ParseDates(from.Format(layout) + ".." + from.Add(time.Second+d.upTo(maxOutage)).Format(layout))
	m.must(err)
	return c
}

func follower(j scheduler.Job, upstream string) scheduler.Job {
	j.After, j.Schedule = upstream, schedule.MustParse("-")
	j.NotBefore, j.NotAfter, j.Except = time.Time{}, time.Time{}, nil
	return j
}

// change makes the next release.
func (m *mix) change(d *dice) {
	m.changing.Lock()
	defer m.changing.Unlock()
	next := &m.current
	next.jobs = slices.Clone(next.jobs)
	export, last := &next.jobs[0], &next.jobs[len(next.jobs)-1]
	switch job := pick(d, export, &next.jobs[1], last); d.n(9) {
	case 0:
		next.limit = 1 + d.n(m.history.Mix.Groups[group])
	case 1:
		job.Group = pick(d, "", group)
	case 2:
		job.Disabled = !job.Disabled
	case 3:
		export.Schedule = pick(d, mixedSchedules...)
	case 4:
		m.drawFilter(d, export)
	case 5:
		if last.After == "" {
			*last = follower(*last, export.Name)
		} else {
			last.After, last.Schedule = "", pick(d, mixedSchedules...)
		}
	case 6:
		next.shadows = !next.shadows
	default:
		next.lacks = pick(d, "", last.Name, "bill", "bill", calendar)
		m.say("the release lacks %q", next.lacks)
	}
}

// loadMix gives the scheduler the latest release of the mix.
func (r *replica) loadMix() {
	release := r.mix.release()
	r.must(r.scheduler.SetGroup(group, release.limit))
	closed := r.mix.closed
	if release.lacks == calendar {
		closed = nil
	}
	r.must(r.scheduler.SetCalendar(calendar, closed))
	r.must(r.scheduler.SetTasks(r.withWork(release.tasks, release.lacks)...))
	r.scheduler.RemoveTasks(release.lacks)
	jobs := slices.Clone(release.jobs)
	if release.shadows {
		jobs = append(jobs, r.mix.shadow)
	}
	r.setJobs(r.withWork(jobs, release.lacks), inMix)
}

func (m *mix) release() mixRelease {
	m.changing.Lock()
	defer m.changing.Unlock()
	return m.current
}

// withWork returns the jobs or tasks, each with its function, but for the one that is lacking.
func (r *replica) withWork(jobs []scheduler.Job, lacking string) (working []scheduler.Job) {
	for _, job := range jobs {
		if job.Name != lacking {
			job.Func = func(ctx context.Context, run scheduler.Run) error { return r.mixedWork(ctx, &job, run) }
			working = append(working, job)
		}
	}
	return working
}

// mixedWork is the body of every job and task of the mix.
func (r *replica) mixedWork(ctx context.Context, job *scheduler.Job, run scheduler.Run) (err error) {
	done := r.stepsDone(ctx, run)
	r.observe(check.Event{Kind: check.Started, Run: run, Job: job, Step: done})
	err = errors.New("the job panicked")
	defer func() { r.observe(check.Event{Kind: check.Ended, Run: run, Job: job, Failed: err != nil}) }()
	switch {
	case run.Job == endless:
		if run.Attempt > 1 && job.OnInterrupt == scheduler.OnInterruptSkip { // otherwise a crash can use a retry
			r.complain("%s was retried after its cancellation", run.ID)
		}
		select {
		case <-ctx.Done():
			r.observe(check.Event{Kind: check.Cancelled, Run: run})
		case <-r.Dead():
		}
		return errors.New("killed")
	case !r.stormy.Load(): // so that each queue drains
		return nil
	case job.OnInterrupt != scheduler.OnInterruptResume:
		return r.toil(ctx, run)
	}
	for ; done < steps && r.stormy.Load(); done++ {
		if err := r.toil(ctx, run); err != nil {
			return err
		}
		if err := scheduler.SaveCheckpoint(ctx, fmt.Append(nil, run.ID, " ", done+1)); err != nil {
			return err
		}
		r.observe(check.Event{Kind: check.Saved, Run: run, Step: done + 1})
	}
	return nil
}

// stepsDone reads a run's checkpoint, which names the run.
func (r *replica) stepsDone(ctx context.Context, run scheduler.Run) (done int) {
	if saved := string(scheduler.Checkpoint(ctx)); saved != "" {
		if _, err := fmt.Sscanf(saved, run.ID+" %d", &done); err != nil {
			r.complain("%s was given the checkpoint %q", run.ID, saved)
		}
	}
	return done
}

// calmDown lifts each pause, and gives each process a release that lacks nothing.
func (m *mix) calmDown(control *scheduler.Control) {
	m.changing.Lock()
	m.current.lacks = ""
	m.changing.Unlock()
	m.each(func(r *replica) { m.tasks.Go(r.loadMix) })
	m.call(check.Call{Ask: check.Resume}, func(*check.Call) error {
		_, err := control.ResumeAll(context.Background())
		return err
	})
}
