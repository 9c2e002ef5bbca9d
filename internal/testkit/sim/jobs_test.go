package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var schedules = []schedule.Schedule{
	schedule.MustParse("* * * * * *"),
	schedule.MustParse("*/2 * * * * *"),
	schedule.MustParse("*/5 * * * * *"),
	schedule.MustParse("1,2,3,20,21,45 * * * * *"),
	schedule.MustParse("TZ=Asia/Kathmandu * * * * *"),
	schedule.MustParse("@every 3s"),
	schedule.MustParse("-"),
	schedule.FixedRate(1700 * time.Millisecond),
	schedule.FixedRate(4 * time.Second).WithInitialDelay(2500 * time.Millisecond),
	schedule.FixedDelay(1500 * time.Millisecond),
	schedule.FixedDelay(3 * time.Second).WithInitialDelay(time.Second),
	schedule.Custom("every-3s", cron.Every(3*time.Second)),
}

// newJob draws a job's schedule and policies.
func newJob(d *dice, name string) scheduler.Job {
	job := scheduler.Job{
		Name:          name,
		Schedule:      pick(d, schedules...),
		CatchUp:       pick(d, scheduler.CatchUpLatest, scheduler.CatchUpAll, scheduler.CatchUpNone),
		CatchUpWindow: pick(d, 0, 0, 5*time.Second),
		Overlap:       pick(d, scheduler.OverlapSkip, scheduler.OverlapQueue, scheduler.OverlapReplace, scheduler.OverlapAllow),
		OnInterrupt:   pick(d, "", scheduler.OnInterruptSkip, scheduler.OnInterruptRerun),
		Timeout:       pick(d, 0, 0, 2*time.Second),
		Retries:       pick(d, 0, 0, 2),
		RetryBackoff:  300 * time.Millisecond,
		Jitter:        pick(d, 0, 0, 0, 1500*time.Millisecond),
		StuckAfter:    pick(d, 0, 0, 4*time.Second),
		StartsProcess: d.chance(0.6),
	}
	if job.Retries > 0 && d.chance(0.4) { // long enough to outlast a term
		job.Retries, job.RetryBackoff, job.RetryDelays = 0, 0, []time.Duration{time.Second, 4 * time.Second}
	}
	if d.chance(0.25) {
		job = atLeastOnce(job)
	}
	return job
}

// atLeastOnce leaves the policies that can drop a run to the job's delivery.
func atLeastOnce(job scheduler.Job) scheduler.Job {
	job.Delivery = scheduler.AtLeastOnce
	job.CatchUp, job.CatchUpWindow, job.Overlap, job.OnInterrupt = "", 0, "", ""
	return job
}

// nextRelease adds, removes or changes a job or two.
func nextRelease(d *dice, jobs []scheduler.Job) []scheduler.Job {
	jobs = slices.Clone(jobs)
	for range 1 + d.n(2) {
		i := d.n(len(jobs))
		switch old := jobs[i]; d.n(7) {
		case 0:
			jobs[i] = newJob(d, fmt.Sprint(old.Name[:1], i, "-", d.n(1000)))
			if d.chance(0.5) { // as good as a rename
				jobs[i].Schedule = old.Schedule
			}
		case 1:
			jobs[i].Disabled = !old.Disabled
		case 2:
			jobs[i].EveryReplica = !old.EveryReplica && old.Delivery != scheduler.AtLeastOnce
		case 3:
			jobs[i] = newJob(d, old.Name)
			if old.Delivery == scheduler.AtLeastOnce {
				jobs[i] = atLeastOnce(jobs[i])
			}
			jobs[i].Schedule, jobs[i].OnInterrupt, jobs[i].Delivery = old.Schedule, old.OnInterrupt, old.Delivery
		default:
			jobs[i].Schedule = pick(d, schedules...)
		}
	}
	return jobs
}

// work is the body of every job.
func (r *replica) work(ctx context.Context, job *scheduler.Job, run scheduler.Run) (err error) {
	r.observe(check.Event{Kind: check.Started, Run: run, Job: job})
	err = errors.New("the job panicked")
	defer func() { r.observe(check.Event{Kind: check.Ended, Run: run, Job: job, Failed: err != nil}) }()
	return r.toil(ctx, run)
}

// toil takes a while or hangs, may fail, and is slow to stop.
func (r *replica) toil(ctx context.Context, run scheduler.Run) error {
	d := r.luck
	length := d.upTo(pick(d, 0, 200*time.Millisecond, time.Second, 6*time.Second))
	var deafUntil time.Time
	if h := r.hang.Load(); h != nil && time.Now().Before(h.until) && d.chance(h.share) {
		r.count("hung runs")
		length = time.Until(h.until)
		if h.deaf {
			deafUntil = h.until
		}
	}
	select {
	case <-time.After(length):
	case <-r.Dead():
	case <-ctx.Done():
		r.observe(check.Event{Kind: check.Cancelled, Run: run})
		if r.stormy.Load() && !r.gentle && d.chance(0.05) {
			r.sleep(10 * time.Second)
		}
		r.sleep(max(d.upTo(heed), time.Until(deafUntil)))
		return ctx.Err()
	}
	if d.chance(0.005) {
		panic("the job is broken")
	}
	if d.chance(0.1) {
		return errors.New("the job failed")
	}
	return nil
}

// hang makes a share of the runs that start last until a time, unless they are cancelled.
type hang struct {
	until time.Time
	share float64
	// deaf makes them ignore their cancellation too.
	deaf bool
}

// firstRelease draws the jobs that a fleet begins with.
func firstRelease(d *dice) (jobs []scheduler.Job) {
	for i := range 1 + d.n(3) {
		job := newJob(d, string(rune('x'+i)))
		job.EveryReplica = i > 0 && d.chance(0.15) && job.Delivery != scheduler.AtLeastOnce
		jobs = append(jobs, job)
	}
	return jobs
}

// idleJobs returns n jobs that never run.
func idleJobs(n int) (jobs []scheduler.Job) {
	for i := range n {
		jobs = append(jobs, scheduler.Job{Name: fmt.Sprint("idle", i), Schedule: schedule.MustParse("-")})
	}
	return jobs
}
