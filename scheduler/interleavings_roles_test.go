package scheduler_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// otherRole returns the world of a further role.
func (w *world) otherRole() *world {
	other := w.roleNamed("other")
	w.SetOtherRoles(func(string) *faulty.Server { return other.Server })
	return other
}

func (w *world) roleNamed(name string) *world {
	server := faulty.NewServer(name)
	w.Cleanup(server.Wait)
	return &world{T: w.T, Server: server, Control: scheduler.NewControl(server.Backend()), log: w.log, began: w.began, tasks: w.tasks}
}

// startInRoles starts a replica that has a role for each process, the main one first.
func (w *world) startInRoles(identity string, job scheduler.Job, processes ...*faulty.Process) (stop func()) {
	_, stop = w.schedulerInRoles(identity, []scheduler.Job{job}, processes...)
	return stop
}

func (w *world) schedulerInRoles(identity string, jobs []scheduler.Job, processes ...*faulty.Process) (_ *scheduler.Scheduler, stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var (
		running sync.WaitGroup
		roles   []scheduler.Role
	)
	start := func(run func(context.Context) error) {
		running.Go(func() {
			if err := run(ctx); err != nil {
				w.Error(err)
			}
		})
	}
	for _, process := range processes {
		events := bus.New(w.log.Logger)
		roles = append(roles, scheduler.Role{Candidate: leader.NewCandidate(events), Backend: process.Backend()})
		elector, err := leader.NewElector(process.Backend(), events, leader.Config{Identity: identity, Log: w.log.Logger})
		w.must(err)
		start(elector.Run)
	}
	s, err := scheduler.New(scheduler.Config{Candidate: roles[0].Candidate, Backend: roles[0].Backend, Roles: roles[1:], Identity: identity, Log: w.log.Logger})
	w.must(err)
	w.must(s.Set(jobs...))
	start(s.Run)
	return s, func() {
		cancel()
		running.Wait()
	}
}

func TestRoleThatCannotBeReadHoldsUpAnothersJobsOnlyBriefly(t *testing.T) {
	inWorld(t, func(w *world) {
		other, job := w.otherRole(), w.job("* * * * *", 0)
		job.Role, job.CatchUp = "other", scheduler.CatchUpNone
		stop := w.startInRoles("a", job, w.Connect(), other.Connect())
		w.until("59s")
		stop()
		cut := w.Connect()
		cut.SetCut(true)
		stop = w.startInRoles("b", job, cut, other.Connect())
		defer stop()
		w.until("2m30s")
		w.want("1m0s on b at 1m1s", "2m0s on b")
	})
}

func TestStoredJobThatIsPutInAnotherRoleFromASlowClockRepeatsNoTick(t *testing.T) {
	inWorld(t, func(w *world) {
		w.tasks = []scheduler.Task{w.task()}
		other := w.otherRole()
		w.start("a")
		other.start("b")
		slow := []*faulty.Process{w.Connect(), other.Connect()}
		for _, process := range slow {
			process.SetSkew(-time.Minute)
		}
		control := scheduler.NewControl(slow[0].GuestBackend()).WithRoles(slow[1].GuestBackend())
		spec := scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("@hourly")}
		w.until("5m")
		w.must(control.Put(w.Context(), spec))
		w.until("1h0m20s")
		w.must(control.Delete(w.Context(), "job"))

		spec.Role = "other"
		err := control.Put(w.Context(), spec)
		w.until("1h2m")
		w.want("1h0m0s on a")
		w.wantRefusal(err, "clock")
		w.must(control.Put(w.Context(), spec))
		w.until("2h1m")
		w.want("1h0m0s on a", "2h0m0s on b")
	})
}

func TestPauseHoldsIfItsSilentLeaderThenGivesTheJobToAnotherRole(t *testing.T) {
	inWorld(t, func(w *world) {
		other, job := w.otherRole(), w.job("* * * * *", 0)
		stop := w.startInRoles("a", job, w.Connect(), other.Connect())
		w.until("10s")
		stop()

		// The next leader has the job in the other role, and freezes once it has read the mailbox.
		job.Role = "other"
		slow := w.Connect()
		var freeze sync.Once
		slow.OnRequest = func(r faulty.Request) {
			if r.Part == faulty.Mailbox && !r.Guest {
				freeze.Do(func() { slow.SetFrozen(true) })
			}
		}
		slow.SetDeaf(true)
		stop = w.startInRoles("b", job, slow, other.Connect())
		defer stop()
		w.until("11s")
		w.must(w.Pause(w.Context(), "job"))
		slow.SetFrozen(false)
		w.until("3m")
		w.want()
		if !other.status().Paused {
			w.Error("the job has arrived without its pause")
		}
	})
}
