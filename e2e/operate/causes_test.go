package operate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	settings "github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// scenario brings about a state in which a job does not run.
type scenario = func(*testing.T) sight

// causes has the scenarios for each row of "When nothing runs" in docs/guarantees.md.
var causes = map[string][]scenario{
	"Every replica is down": {
		faked(func(f *fleet) {
			f.startTwo(healthy)
			f.stopAll()
		}),
		faked(func(f *fleet) {
			f.startOf("mail", faulty.NewServer(name), healthy) // it goes on, and even has the same role
			first, second := f.startTwo(healthy)
			f.crash(second)
			f.crash(first)
		}),
	},
	"No replica is Ready, or none has started its election": {
		faked(func(f *fleet) {
			f.startTwo(healthy)
			f.setReady(false)
		}),
		faked(func(f *fleet) {
			f.startTwo(healthy)
			for _, m := range f.members {
				must(f.t, m.election.Stop(f.t.Context()))
			}
		}),
	},
	"The election is disabled on every replica": {faked(func(f *fleet) {
		f.config = electionDisabled
		f.startTwo(healthy)
	})},
	"A Spring or client-go elector holds the role":                  {springLeads, clientGoLeads},
	"A Ready pod has a crashed leader's name and does not campaign": {podInheritsName},
	"The backend is away":             {backendIsAway},
	"The ledger's head is damaged":    {ledgerEdited(`"term":1`, `"term":"one"`)},
	"The ledger is of a newer format": {ledgerEdited(`"format":\d+`, `"format":99`)},
	"One job's entry is damaged":      {ledgerEdited(`"mark":"[^"]*"`, `"mark":"0001-01-01T00:00:00Z"`)},
	"A part of the ledger's base is lost while no replica leads": {faked(func(f *fleet) {
		f.startTwo(healthy, manyJobs(100, "-", takes(0)))
		f.stopAll()
		f.edit(backend.Unwrap(f.server.Backend()).Shards[3], `"packed":"`, `"packed":"AAAA`)
		f.startTwo(healthy)
	})},
	"The head of a ledger with a base is deleted": {faked(func(f *fleet) {
		f.startTwo(healthy, manyJobs(100, "-", takes(0)))
		f.server.DeleteHead()
	})},
	"A replica lacks a right, and does not campaign": {faked(func(f *fleet) {
		f.start(healthy)
		f.adjust = func(s *backend.Store) {
			s.Rights = backend.NewRights(func(context.Context) error { return backend.Denied(errors.New("update configmaps: forbidden")) })
		}
		f.start(healthy)
	})},
	"Of over 1,000 jobs, more are in trouble than get series of their own": {faked(func(f *fleet) {
		f.recording.interval = time.Minute
		f.start(manyJobs(1001, "@fixed-rate 24h", fails))
	})},
	"No leader could ever write the ledger": {
		writesRefused(func([]byte) bool { return true }),
		writesRefused(func(ledger []byte) bool { return strings.Contains(string(ledger), `"report"`) }), // it can begin its term
	},
	"The ledger can no longer be written, so leaders step down in turn": {faked(func(f *fleet) {
		f.startTwo(healthy)
		for _, m := range f.members {
			m.SetLedgerRefused(true)
		}
	})},
	"A follower has a job that the leader lacks": {faked(func(f *fleet) {
		f.start()
		f.start(healthy)
	})},

	"A job changes its role, and a leader of the old role does not know that": {faked(moveStalls)},
	"A job's old role was removed before the job had moved":                   {faked(roleIsDroppedWithItsJobsMove)},
	"A role that has stored jobs is removed":                                  {faked(roleIsDroppedWithAStoredJob)},
	"One of several roles cannot be read":                                     {faked(furtherRolesLedgerIsDamaged)},

	"A run hangs": {running(report(hangs))},
	"A run hangs with a queue or a backlog behind it": {
		running(report(hangs, overlap(scheduler.OverlapQueue))),
		afterOutage(report(hangs, catchUpAll), 0),
	},
	"A run hangs in a job that runs on every replica": {running(report(hangs, everyReplica))},
	"A queue or a backlog falls ever further behind": {
		runningLong(report(takes(100*time.Second), overlap(scheduler.OverlapQueue))),
		afterOutage(report(takes(100*time.Second), catchUpAll), 15*time.Minute),
	},
	"A custom schedule panics, hangs or answers nonsense": {
		running(report(takes(0), breaksTo(func() time.Time { panic("no calendar") }))),
		running(report(takes(0), breaksTo(func() time.Time { return time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC) }))),
		faked(func(f *fleet) {
			f.startTwo(report(takes(0), breaksTo(func() time.Time {
				<-f.t.Context().Done()
				return time.Time{}
			})))
		}),
	},
	"The same, in a job that runs on every replica": {
		running(report(takes(0), everyReplica, breaksTo(func() time.Time { panic("no calendar") }))),
	},
	"A wrong clock left a job's mark in the future": {faked(func(f *fleet) {
		m := f.start(healthy)
		m.SetSkew(48 * time.Hour)
		f.pass(3 * time.Minute)
		m.SetSkew(0)
	})},

	"Runs fail":     {running(report(fails))},
	"Runs time out": {running(report(hangs, func(j *scheduler.Job) { j.Timeout = time.Second }))},
	"A run was interrupted, and none has succeeded since": {faked(func(f *fleet) {
		first, _ := f.startTwo(app.JobFunc("report", "1 0 * * *", takes(time.Hour)))
		f.crash(first)
	})},
	"Runs fail in a job that runs on every replica": {running(report(fails, everyReplica))},
	"Ticks are skipped over and over, since a run is still going": {
		runningLong(report(takes(90 * time.Second))),
		runningLong(report(takes(90*time.Minute), func(j *scheduler.Job) { j.StuckAfter = 24 * time.Hour })),
		faked(func(f *fleet) {
			f.startTwo(app.TaskFunc("task", takes(90*time.Second)))
			f.put("* * * * *")
			f.config = "leader: {backend: file, role: billing}\n"
			f.pass(time.Hour)
		}),
	},
	"Ticks are missed over and over, since no replica is up at that time": {faked(func(f *fleet) {
		f.recording.interval = 5 * time.Minute
		nightly := app.JobFunc("report", "20 0 * * *", takes(0), func(j *scheduler.Job) { j.CatchUp = scheduler.CatchUpNone })
		f.start(nightly)
		for _, uptime := range []time.Duration{15 * time.Minute, 23*time.Hour + 50*time.Minute, 23*time.Hour + 50*time.Minute} {
			f.pass(uptime)
			f.stopAll()
			f.pass(10 * time.Minute)
			f.start(nightly)
		}
		f.pass(time.Hour)
	})},
	"Each run is replaced before it ends":  {runningLong(report(hangs, overlap(scheduler.OverlapReplace)))},
	"Ticks wait for the limit on commands": {commandsWait},
	"The write budget allows only some of the ticks": {faked(func(f *fleet) {
		f.adjust = func(store *backend.Store) { store.WriteBudget = 5 }
		f.startTwo(healthy)
		f.pass(time.Hour)
	})},
	"Ticks wait minutes for the write budget": {faked(func(f *fleet) {
		f.adjust = func(store *backend.Store) { store.WriteBudget, store.WriteOverhead = 1, 3000 } // a write each hour
		f.startTwo(healthy)
	})},
	"The config file is refused, so its changes do not apply": {configIsRefused},

	"A run is given up after its crashes": {faked(func(f *fleet) {
		job := app.JobFunc("report", "1 0 * * *", hangs, func(j *scheduler.Job) { j.OnInterrupt, j.MaxReruns = scheduler.OnInterruptResume, 1 })
		first, second := f.startTwo(job)
		f.crash(first)
		f.pass(time.Minute)
		f.start(job)
		f.crash(second)
	})},
	"A Kubernetes Job's pod cannot start": {podCannotStart},
	"The leader lacks the task of a stored job": {faked(func(f *fleet) {
		f.startTwo()
		f.put("* * * * *")
	})},
	"The leader cannot read a stored job's schedule": {faked(func(f *fleet) {
		f.startTwo(app.TaskFunc("task", takes(0)))
		f.put("TZ=Europe/Berlin 0 6 * * *")
		f.stopAll()
		f.edit(backend.Unwrap(f.server.Backend()).Ledger, "Europe/Berlin", "Europe/Newtown") // a zone that only a newer replica knows
		f.startTwo(app.TaskFunc("task", takes(0)))
	})},
	"A stored job or a notification fails": {
		faked(func(f *fleet) {
			f.startTwo(app.TaskFunc("task", fails))
			f.put("* * * * *")
		}),
		faked(func(f *fleet) {
			f.startTwo(app.TaskFunc("task", fails), report(takes(0), func(j *scheduler.Job) { j.OnSuccess = "task" }))
		}),
	},
	"A one-off was skipped": {faked(func(f *fleet) {
		task := app.TaskFunc("task", takes(0), func(t *scheduler.Task) { t.CatchUp = scheduler.CatchUpNone })
		f.startTwo(task)
		f.put(schedule.At(time.Now().Add(30 * time.Second)).String())
		f.stopAll()
		f.pass(time.Minute)
		f.startTwo(task)
	})},
	"Work has failed for good, and is kept": {
		running(report(fails, atLeastOnce)),
		faked(func(f *fleet) {
			f.startTwo(app.TaskFunc("task", fails))
			f.put(schedule.At(time.Now()).String())
		}),
	},
	"A run's attempts keep failing, and it waits for its next retry": {
		runningLong(app.JobFunc("report", "1 0 * * *", fails, func(j *scheduler.Job) {
			j.RetryDelays = []time.Duration{time.Minute, time.Minute, 24 * time.Hour}
		})),
	},
	"A job is removed or renamed while it is owed runs": {faked(func(f *fleet) {
		f.startTwo(report(fails, atLeastOnce, func(j *scheduler.Job) { j.RetryDelays = []time.Duration{24 * time.Hour} }))
		f.pass(3 * time.Minute)
		f.stopAll()
		f.config = "leader: {backend: file, role: billing}\n"
		f.startTwo()
	})},
	"A job keeps all the failed work that it can": {
		// Ticks in a row would take one item.
		running(app.JobFunc("report", "* * * * * *", func(ctx context.Context, run scheduler.Run) error {
			if run.Tick.Second()%2 == 0 {
				return nil
			}
			return fails(ctx, run)
		}, atLeastOnce)),
	},
	"Kept work or stored jobs fill four fifths of the store": {faked(func(f *fleet) {
		f.recording.interval = time.Minute
		f.start(app.TaskFunc("task", fails))
		control := f.control()
		var callers sync.WaitGroup
		for caller := range 400 {
			callers.Go(func() {
				for i := range 21 {
					spec := scheduler.Spec{Name: fmt.Sprint("job-", caller, "-", i), Task: "task", Schedule: schedule.At(time.Now())}
					if err := control.Put(f.t.Context(), spec); err != nil {
						f.t.Error(err)
					}
				}
			})
		}
		callers.Wait()
	})},
	"A group's or a task's queue does not get shorter": {faked(func(f *fleet) {
		f.groups = map[string]settings.Group{"database": {MaxConcurrent: 1}}
		inGroup := func(j *scheduler.Job) { j.Group, j.StuckAfter = "database", 24*time.Hour }
		f.startTwo(app.JobFunc("export", "1 0 * * *", hangs, inGroup), app.JobFunc("report", "2 0 * * *", takes(0), inGroup))
		f.pass(time.Hour)
	})},
	"A job comes after one that the leader lacks": {faked(func(f *fleet) {
		m := f.start(healthy, afterReport(takes(0)))
		m.scheduler.Remove("report")
	})},
	"A run hangs in a job that comes after another": {runningLong(fx.Options(healthy, afterReport(hangs)))},
	"The leader lacks a calendar of a stored job": {faked(func(f *fleet) {
		f.startTwo(app.TaskFunc("task", takes(0)))
		spec := scheduler.Spec{Name: "report", Task: "task", Schedule: schedule.MustParse("* * * * *"), Except: []string{"holidays"}}
		hasAll := func(string) bool { return true } // as a newer replica does
		must(f.t, f.control().WithTasks(hasAll).WithCalendars(hasAll).Put(f.t.Context(), spec))
	})},
	"The job's bounds or calendars exclude every further tick": {
		runningLong(report(fails, func(j *scheduler.Job) { j.NotAfter = time.Unix(0, 0) })),
		runningLong(report(fails, func(j *scheduler.Job) {
			always, _ := schedule.ParseDates("1970-01-01..9999-12-31")
			j.Except = []*schedule.Calendar{always}
		})),
	},
	"The job is paused": {faked(func(f *fleet) {
		f.startTwo(report(fails))
		must(f.t, f.control().Pause(f.t.Context(), "report"))
	})},
	"The job is disabled": {running(report(fails, func(j *scheduler.Job) { j.Disabled = true }))},
	"The job was removed from every replica": {faked(func(f *fleet) {
		f.startTwo(report(fails))
		f.stopAll()
		f.config = "leader: {backend: file, role: billing}\n"
		f.startTwo()
	})},
}

// settling is longer than most alerts take to fire.
const settling = 15 * time.Minute

// faked plays steps in fake time, and then lets the alerts settle.
func faked(steps func(*fleet)) scenario {
	return func(t *testing.T) sight {
		return inFakeTime(t, func(f *fleet) {
			steps(f)
			f.pass(settling)
		})
	}
}

func running(job fx.Option) scenario { return faked(func(f *fleet) { f.startTwo(job) }) }

// runningLong is for the alerts that look at a trend.
func runningLong(job fx.Option) scenario {
	return faked(func(f *fleet) {
		f.startTwo(job)
		f.pass(time.Hour)
	})
}

// afterOutage gives job a backlog of ten ticks, and runs it for d.
func afterOutage(job fx.Option, d time.Duration) scenario {
	return faked(func(f *fleet) {
		f.startTwo(healthy)
		f.stopAll()
		f.pass(10 * time.Minute)
		f.startTwo(job)
		f.pass(d)
	})
}

func ledgerEdited(pattern, replacement string) scenario {
	return faked(func(f *fleet) {
		f.startTwo(healthy)
		f.edit(backend.Unwrap(f.server.Backend()).Ledger, pattern, replacement)
	})
}

// writesRefused starts replicas on a backend that has always refused some ledgers.
func writesRefused(refuses func(ledger []byte) bool) scenario {
	return faked(func(f *fleet) {
		f.adjust = func(store *backend.Store) { store.Ledger = choosy{store.Ledger, refuses} }
		f.startTwo(healthy)
	})
}

type choosy struct {
	backend.Record[[]byte]
	refuses func([]byte) bool
}

func (c choosy) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	if c.refuses(value) {
		return backend.Missing, errors.New("the quota is used up")
	}
	return c.Record.Swap(ctx, old, value)
}

func (f *fleet) setReady(ready bool) {
	for _, m := range f.members {
		m.SetReady(ready)
	}
}

type jobFunc = func(context.Context, scheduler.Run) error

// report is a job with a tick each minute.
func report(fn jobFunc, options ...func(*scheduler.Job)) fx.Option {
	return app.JobFunc("report", "* * * * *", fn, options...)
}

func afterReport(fn jobFunc) fx.Option {
	return app.JobFunc("upload", "", fn, func(j *scheduler.Job) { j.After = "report" })
}

// put stores the job "report" of the task "task", as a replica does that has the task.
func (f *fleet) put(expression string) {
	spec := scheduler.Spec{Name: "report", Task: "task", Schedule: schedule.MustParse(expression)}
	must(f.t, f.control().WithTasks(func(string) bool { return true }).Put(f.t.Context(), spec))
}

func manyJobs(n int, expression string, fn jobFunc) fx.Option {
	var jobs []fx.Option
	for i := range n {
		jobs = append(jobs, app.JobFunc(fmt.Sprint("job-", i), expression, fn))
	}
	return fx.Options(jobs...)
}

var (
	healthy = report(takes(time.Second))
	hangs   = takes(1000 * time.Hour)
)

func takes(d time.Duration) jobFunc {
	return func(ctx context.Context, _ scheduler.Run) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func fails(context.Context, scheduler.Run) error { return errors.New("disk full") }

func everyReplica(j *scheduler.Job) { j.EveryReplica = true }
func atLeastOnce(j *scheduler.Job)  { j.Delivery = scheduler.AtLeastOnce }
func catchUpAll(j *scheduler.Job)   { j.CatchUp = scheduler.CatchUpAll }

func overlap(policy scheduler.Overlap) func(*scheduler.Job) {
	return func(j *scheduler.Job) { j.Overlap = policy }
}

// breaksTo gives a job a custom schedule that works for two minutes, and then calls broken.
func breaksTo(broken func() time.Time) func(*scheduler.Job) {
	return func(j *scheduler.Job) { j.Schedule = schedule.Custom("fragile", fragile(broken)) }
}

type fragile func() time.Time

func (broken fragile) Next(t time.Time) time.Time {
	if time.Now().After(time.Date(2000, 1, 1, 0, 2, 0, 0, time.UTC)) {
		return broken()
	}
	return t.Truncate(time.Minute).Add(time.Minute)
}
