package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// leadUntilResult runs a replica until one of the job's runs has ended.
func leadUntilResult(backend *leader.Backend, job scheduler.Job) (result scheduler.Result) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	quiet := slog.New(slog.DiscardHandler)
	events := bus.New(quiet)
	elector, electorErr := leader.NewElector(backend, events, leader.Config{Identity: "a", Log: quiet})
	jobs, jobsErr := scheduler.New(scheduler.Config{
		Candidate: leader.NewCandidate(events), Backend: backend, Identity: "a", Log: quiet,
		OnResult: func(r scheduler.Result) {
			result = r
			stop()
		},
	})
	if err := errors.Join(electorErr, jobsErr, jobs.Set(job)); err != nil {
		log.Fatal(err)
	}
	var group errgroup.Group
	group.Go(func() error { return elector.Run(ctx) })
	group.Go(func() error { return jobs.Run(ctx) })
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
	return result
}

// A retry goes on from the last checkpoint, as the next leader would.
func ExampleSaveCheckpoint() {
	result := leadUntilResult(memory.New("exports"), scheduler.Job{
		Name: "export", Schedule: schedule.MustParse("@fixed-rate 1d"), OnInterrupt: scheduler.OnInterruptResume, Retries: 1, RetryBackoff: 1,
		Func: func(ctx context.Context, _ scheduler.Run) error {
			if done := scheduler.Checkpoint(ctx); len(done) > 0 {
				fmt.Println("going on after", string(done))
				return nil
			}
			if err := scheduler.SaveCheckpoint(ctx, []byte("page 30")); err != nil {
				return err
			}
			return errors.New("the connection broke")
		},
	})
	fmt.Println(result.Outcome)
	// Output:
	// going on after page 30
	// succeeded
}

// A long run stops for a handover, and the next leader resumes it.
func ExampleDraining() {
	backend := memory.New("exports")
	export := scheduler.Job{
		Name: "export", Schedule: schedule.MustParse("@fixed-rate 1d"), OnInterrupt: scheduler.OnInterruptResume,
		Func: func(ctx context.Context, _ scheduler.Run) error {
			if done := scheduler.Checkpoint(ctx); len(done) > 0 {
				fmt.Println("going on after", string(done))
				return nil
			}
			leader.FromContext(ctx).Yield() // stands in for a rollout
			<-scheduler.Draining(ctx)
			if err := scheduler.SaveCheckpoint(ctx, []byte("page 30")); err != nil {
				return err
			}
			return scheduler.ErrHandOver
		},
	}
	for range 2 {
		result := leadUntilResult(backend, export)
		fmt.Println(result.Outcome, "in term", result.Term, "final:", result.Final)
	}
	// Output:
	// interrupted in term 1 final: false
	// going on after page 30
	// succeeded in term 2 final: true
}

func ExampleRun_Environ() {
	run := scheduler.Run{Job: "export", Tick: time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC)}
	fmt.Println(run.Environ()[:2]) // a job would append all to its exec.Cmd's Env
	// Output: [LEADCRON_JOB=export LEADCRON_TICK=2030-01-31T09:00:00Z]
}

func ExampleScheduler_Troubles() {
	s, err := scheduler.New(scheduler.Config{Identity: "a", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = s.Set(scheduler.Job{
		Name: "sweep", Schedule: schedule.MustParse("@fixed-rate 1d"), EveryReplica: true, StuckAfter: time.Millisecond,
		Func: func(context.Context, scheduler.Run) error {
			defer stop()
			for len(s.Troubles()) == 0 { // the run hangs until it is reported
				time.Sleep(10 * time.Millisecond)
			}
			trouble := s.Troubles()[0]
			fmt.Println(trouble.Job, "is stuck:", trouble.Stuck)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: sweep is stuck: true
}

func ExamplePermanent() {
	result := leadUntilResult(memory.New("billing"), scheduler.Job{
		Name: "charge", Schedule: schedule.MustParse("@fixed-rate 1d"), Retries: 5,
		Func: func(context.Context, scheduler.Run) error {
			return scheduler.Permanent(errors.New("the card has expired"))
		},
	})
	fmt.Println(result.Outcome, "in attempt", result.Attempt)
	// Output: failed in attempt 1
}

func ExampleControl_TriggerWith() {
	backend := memory.New("billing")
	leadUntilResult(backend, scheduler.Job{
		Name: "invoices", Schedule: schedule.MustParse("@fixed-rate 1d"), Func: func(context.Context, scheduler.Run) error { return nil },
	})

	control, once := scheduler.NewControl(backend), scheduler.TriggerOptions{Key: "order-7"}
	first, firstErr := control.TriggerWith(context.Background(), "invoices", once)
	again, againErr := control.TriggerWith(context.Background(), "invoices", once)
	fmt.Println("the same run:", first == again, errors.Join(firstErr, againErr))
	// Output: the same run: true <nil>
}

// A request waits in the backend if no replica leads, as here.
func ExampleControl_Backfill() {
	ctx, backend := context.Background(), memory.New("exports")
	leadUntilResult(backend, scheduler.Job{
		Name: "export", Schedule: schedule.MustParse("@fixed-rate 1d"), Func: func(context.Context, scheduler.Run) error { return nil },
	})

	control, now := scheduler.NewControl(backend), time.Now()
	week, err := control.Backfill(ctx, "export", now.Add(-7*24*time.Hour), now)
	fmt.Println(week.Total, "ticks", err)
	found, err := control.Cancel(ctx, "export", week.ID)
	fmt.Println("cancelled:", found.Backfill == week.ID, err)

	pauseErr := control.PauseWith(ctx, "export", scheduler.PauseOptions{Until: now.Add(time.Hour), Reason: "upgrade"})
	status, err := control.JobStatus(ctx, "export")
	fmt.Println(status.PauseReason, errors.Join(pauseErr, err))
	// Output:
	// 7 ticks <nil>
	// cancelled: true <nil>
	// upgrade <nil>
}
