package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// errand is something that the operator of a mix does through a replica. It must not block.
type errand func(m *mix, r *replica)

var errands = []errand{
	(*mix).putRecurring, (*mix).putOneOff, (*mix).putAgain, (*mix).delete, (*mix).trigger,
	(*mix).backfill, (*mix).cancel, (*mix).pause, (*mix).pauseUntil, (*mix).pauseAll, (*mix).pauseTask, (*mix).retry, (*mix).discard,
}

// operate runs errands until the storm ends. Each seed leaves some kinds out, since
// one kind can waive what another promises.
func (m *mix) operate() {
	d := m.choices
	kinds := []errand{(*mix).putRecurring, (*mix).putOneOff, (*mix).edit}
	for range 2 + d.n(len(errands)) {
		kinds = append(kinds, pick(d, errands...))
	}
	for pace := pick(d, 2*time.Second, 5*time.Second); m.stormy.Load(); time.Sleep(d.upTo(pace)) {
		pick(d, kinds...)(m, m.fleet[d.n(len(m.fleet))].Load())
	}
}

// anyJob returns the name of a configured or a stored job.
func (m *mix) anyJob() string {
	if len(m.specs) > 0 && m.choices.chance(0.4) {
		return pick(m.choices, m.specs...).Name
	}
	return pick(m.choices, m.release().jobs...).Name
}

func (m *mix) putRecurring(r *replica) {
	d := m.choices
	spec := scheduler.Spec{Name: fmt.Sprint("m-tenant-", d.n(2)), Task: pick(d, "bill", "bill", "mail"), Schedule: pick(d, mixedSchedules...)}
	spec.NotBefore, spec.NotAfter = m.newBounds(d)
	if d.chance(0.3) {
		spec.Except = []string{calendar}
	}
	m.put(r, m.withNewPayload(spec))
}

func (m *mix) aboutNow() schedule.Schedule {
	return schedule.At(time.Now().Add(m.choices.upTo(lease) - lease/3))
}

// putOneOff puts one or several that are due together.
func (m *mix) putOneOff(r *replica) {
	d := m.choices
	at := m.aboutNow()
	for range pick(d, 1, 1, 3) {
		spec := scheduler.Spec{Name: fmt.Sprint("m-once-", m.puts), Task: pick(d, "bill", "mail"), Schedule: at}
		if d.chance(0.15) {
			spec.Except = []string{calendar}
		}
		m.put(r, m.withNewPayload(spec))
	}
}

// putAgain repeats a one-off's put, or gives a stored job another payload, and perhaps another kind of schedule.
func (m *mix) putAgain(r *replica) {
	if len(m.specs) == 0 {
		return
	}
	d := m.choices
	spec := pick(d, m.specs...)
	if spec.Schedule.Once().IsZero() || d.chance(0.5) {
		spec = m.withNewPayload(spec)
		spec.Schedule = pick(d, spec.Schedule, spec.Schedule, m.aboutNow(), pick(d, mixedSchedules...))
	}
	m.put(r, spec)
}

func (m *mix) withNewPayload(spec scheduler.Spec) scheduler.Spec {
	m.puts++
	spec.Payload = fmt.Sprint("put-", m.puts)
	return spec
}

func (m *mix) put(r *replica, spec scheduler.Spec) {
	m.specs = append(slices.DeleteFunc(m.specs, func(old scheduler.Spec) bool { return old.Name == spec.Name }), spec)
	control := r.control.WithTasks(r.scheduler.HasTask).WithCalendars(r.scheduler.HasCalendar)
	r.ask(check.Call{Ask: check.Put, Job: spec.Name, Spec: spec}, func(ctx context.Context, _ *check.Call) error { return control.Put(ctx, spec) })
}

func (m *mix) delete(r *replica) {
	if len(m.specs) == 0 {
		return
	}
	job := pick(m.choices, m.specs...).Name
	afterDue := m.choices.chance(0.3)
	r.ask(check.Call{Ask: check.Delete, Job: job, AfterDue: afterDue}, func(ctx context.Context, _ *check.Call) error {
		_, err := r.control.DeleteWhere(ctx, scheduler.Where{Job: job}, scheduler.DeleteOptions{AfterDue: afterDue})
		return err
	})
}

func (m *mix) trigger(r *replica) {
	if m.openTriggers() <= maxOpenTriggers {
		r.trigger(m.anyJob())
	}
}

// backfill asks for the ticks of the last half minute, and may cancel that soon.
func (m *mix) backfill(r *replica) {
	d := m.choices
	job, from := pick(d, "m-export", m.anyJob()), time.Now().Add(-d.upTo(30*time.Second))
	cancels, after := d.chance(0.2), d.upTo(2*time.Second)
	r.ask(check.Call{Ask: check.Backfill, Job: job}, func(ctx context.Context, c *check.Call) error {
		b, err := r.control.Backfill(ctx, job, from, time.Now())
		c.ID = b.ID
		if err == nil && cancels {
			r.after(after, func() { r.cancelRun(job, b.ID) })
		}
		return err
	})
}

// cancel ends a run that the ledger shows, or all of its job's. If there is none, it starts an endless one.
func (m *mix) cancel(r *replica) {
	var ids []string
	m.mu.Lock()
	for _, job := range m.lastRead.Jobs {
		for _, run := range job.Running {
			if strings.HasPrefix(job.Name, "m-") {
				ids = append(ids, run.ID)
			}
		}
	}
	m.mu.Unlock()
	// The ledger is a matter of luck, and must not disturb the choices.
	if len(ids) == 0 || m.luck.chance(0.2) {
		r.trigger(endless)
		return
	}
	id := pick(m.luck, ids...)
	job, _, _ := strings.Cut(id, "@")
	r.cancelRun(job, pick(m.luck, id, id, ""))
}

func (r *replica) cancelRun(job, id string) {
	r.ask(check.Call{Ask: check.Cancel, Job: job, ID: id}, func(ctx context.Context, _ *check.Call) error {
		_, err := r.control.Cancel(ctx, job, id)
		return err
	})
}

// edit makes a release, which the replicas load one by one.
func (m *mix) edit(*replica) {
	d := m.choices.fork()
	m.change(d)
	m.each(func(r *replica) {
		r.after(d.upTo(lease), func() {
			if r.Step() {
				r.loadMix()
			}
		})
	})
}

// retry starts the failed work of a job again.
func (m *mix) retry(r *replica) {
	job := m.jobWithFailedWork()
	r.ask(check.Call{Ask: check.Retry, Job: job}, func(ctx context.Context, _ *check.Call) error {
		_, err := r.control.Retry(ctx, scheduler.Where{Job: job})
		return err
	})
}

func (m *mix) discard(r *replica) {
	job := m.jobWithFailedWork()
	r.ask(check.Call{Ask: check.Discard, Job: job}, func(ctx context.Context, _ *check.Call) error {
		_, err := r.control.Discard(ctx, scheduler.Where{Job: job})
		return err
	})
}

// jobWithFailedWork returns any job if the ledger shows none.
func (m *mix) jobWithFailedWork() string {
	jobs := []string{m.anyJob()}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, job := range m.lastRead.Jobs {
		if len(job.Failed) > 0 && strings.HasPrefix(job.Name, "m-") {
			jobs = append(jobs, job.Name)
		}
	}
	return jobs[len(jobs)-1-m.luck.n(max(len(jobs)-1, 1))]
}

func (m *mix) pause(r *replica) { r.pause(m.anyJob(), m.choices.upTo(lease)) }

func (m *mix) pauseUntil(r *replica) {
	job, until := m.anyJob(), time.Now().Add(m.choices.upTo(maxOutage))
	r.ask(check.Call{Ask: check.Pause, Job: job, Until: until}, func(ctx context.Context, _ *check.Call) error {
		return r.control.PauseWith(ctx, job, scheduler.PauseOptions{Until: until})
	})
}

func (m *mix) pauseAll(r *replica) {
	r.ask(check.Call{Ask: check.Pause}, func(ctx context.Context, _ *check.Call) error {
		_, err := r.control.PauseAll(ctx, scheduler.PauseOptions{})
		return err
	})
	r.after(m.choices.upTo(lease), func() {
		r.ask(check.Call{Ask: check.Resume}, func(ctx context.Context, _ *check.Call) error {
			_, err := r.control.ResumeAll(ctx)
			return err
		})
	})
}

func (m *mix) pauseTask(r *replica) {
	task, catchUp := pick(m.choices, "bill", "mail"), m.choices.chance(0.5)
	r.ask(check.Call{Ask: check.Pause, Task: task}, func(ctx context.Context, _ *check.Call) error {
		_, err := r.control.PauseWhere(ctx, scheduler.Where{Task: task}, scheduler.PauseOptions{})
		return err
	})
	r.after(m.choices.upTo(lease), func() {
		r.ask(check.Call{Ask: check.Resume, Task: task}, func(ctx context.Context, _ *check.Call) error {
			_, err := r.control.ResumeWhere(ctx, scheduler.Where{Task: task}, scheduler.ResumeOptions{CatchUp: catchUp})
			return err
		})
	})
}

// features are what 100 seeds must reach, by the names that featuresIn gives.
var features = []string{
	"accepted: put", "accepted: delete", "accepted: backfill", "accepted: cancel", "accepted: trigger", "accepted: retry", "accepted: discard",
	"accepted: pause", "accepted: pause until", "accepted: pause all", "accepted: pause of a stored job", "accepted: pause through the mailbox alone",
	"accepted: pause of a task", "accepted: delete after what is due", "readings with a queue for a task",
	"runs of stored jobs", "runs of one-offs", "runs that follow another", "triggered runs that follow another",
	"runs of on-failure", "runs of on-success", "runs of on-recovery", "runs from a checkpoint", "retries in a mix",
	"readings with a queue in a group", "readings with a backfill under way", "readings with a cancelled run",
	"readings with a missing task", "readings with a stored job set aside",
	"readings with a waiting retry", "readings with failed work", "runs of at-least-once jobs",
	"readings with a one-off that a pause holds", "readings with a paused follower", "skipped calendar",
}

// featuresIn names the features that an event shows at work.
func featuresIn(e *check.Event) (found []string) {
	note := func(what string, shown bool) {
		if shown {
			found = append(found, what)
		}
	}
	switch run, c := e.Run, e.Call; {
	case e.Kind == check.Asked && c.Err == nil:
		note("accepted: "+string(c.Ask), inMix(c.Job))
		note("accepted: pause until", !c.Until.IsZero())
		note("accepted: pause through the mailbox alone", c.Ask == check.Pause && c.MailboxOnly)
		note("accepted: pause all", c.Ask == check.Pause && c.Job == "" && c.Task == "")
		note("accepted: pause of a task", c.Ask == check.Pause && c.Task != "")
		note("accepted: delete after what is due", c.AfterDue)
		note("accepted: pause of a stored job", c.Ask == check.Pause && strings.HasPrefix(c.Job, "m-tenant"))
	case e.Kind == check.Started && inMix(run.Job):
		kind, _, _ := strings.Cut(run.Job, ".")
		note("runs of "+kind, run.Task == "tell")
		note("runs of stored jobs", strings.HasPrefix(run.Job, "m-tenant"))
		note("runs of one-offs", strings.HasPrefix(run.Job, "m-once"))
		note("runs that follow another", e.Job.After != "" && !run.Triggered)
		note("triggered runs that follow another", e.Job.After != "" && run.Triggered)
		note("runs from a checkpoint", e.Step > 0 && run.Attempt == 1)
		note("runs of at-least-once jobs", e.Job.Delivery == scheduler.AtLeastOnce)
		note("retries in a mix", run.Attempt > 1)
	case e.Kind == check.Ledger:
		note("readings with a queue for a task", slices.ContainsFunc(e.Status.Groups, func(g scheduler.GroupStatus) bool { return g.Task != "" }))
		for _, job := range e.Status.Jobs {
			note("readings with a queue in a group", job.QueuedIn != "")
			note("readings with a backfill under way", job.Backfill != nil && job.Backfill.Done > 0 && !job.Backfill.Ended)
			note("readings with a cancelled run", slices.ContainsFunc(job.Running, func(r scheduler.RunStatus) bool { return r.Cancelled }))
			note("readings with a stored job set aside", check.HidesStoredJob(job))
			note("readings with a missing task", job.TaskMissing)
			note("readings with a waiting retry", len(job.Retrying) > 0)
			note("readings with failed work", len(job.Failed) > 0)
			note("readings with a one-off that a pause holds", job.Paused && strings.HasPrefix(job.Name, "m-once") && job.Waiting > 0)
			note("readings with a paused follower", job.Paused && job.After != "")
		}
	}
	return found
}
