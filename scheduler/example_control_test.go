package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// runOnce lets a leader that has only this job run it, with err as what the run returns.
func runOnce(backend *leader.Backend, job string, err error) {
	leadUntilResult(backend, scheduler.Job{
		Name: job, Schedule: schedule.MustParse("@fixed-rate 1d"), Func: func(context.Context, scheduler.Run) error { return err },
	})
}

func ExampleScheduler_SetTasks() {
	s, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(bus.New(nil)), Backend: memory.New("billing"), Identity: "a"})
	if err != nil {
		log.Fatal(err)
	}
	report := scheduler.Task{Name: "report", Group: "database", Func: func(context.Context, scheduler.Run) error { return nil }}
	if err := errors.Join(s.SetGroup("database", 20), s.SetTasks(report)); err != nil { // the group comes first
		log.Fatal(err)
	}
	fmt.Println(s.Tasks()[0].Name, s.HasTask("report"))

	s.RemoveTasks("report")
	fmt.Println(len(s.Tasks()), s.HasTask("report"))
	// Output:
	// report true
	// 0 false
}

func ExampleControl_Put() {
	ctx, backend := context.Background(), memory.New("billing")
	runOnce(backend, "invoices", nil)

	// That leader had no task, so the caller says which the next one will have.
	control := scheduler.NewControl(backend).WithTasks(func(task string) bool { return task == "report" })
	for _, customer := range []string{"41", "42", "43"} {
		spec := scheduler.Spec{Name: "report-" + customer, Task: "report", Schedule: schedule.MustParse("0 6 * * MON"), Payload: customer}
		if err := control.Put(ctx, spec); err != nil {
			log.Fatal(err)
		}
	}

	if err := control.Delete(ctx, "report-42"); err != nil {
		log.Fatal(err)
	}
	_, err := control.Get(ctx, "report-42")
	fmt.Println("deleted:", errors.Is(err, scheduler.ErrUnknownJob))

	query := scheduler.ListQuery{Task: "report", Limit: 1}
	for {
		specs, next, err := control.List(ctx, query)
		if err != nil {
			log.Fatal(err)
		}
		for _, spec := range specs {
			fmt.Println(spec.Name, spec.Payload)
		}
		if next == "" {
			break
		}
		query.After = next
	}
	// Output:
	// deleted: true
	// report-41 41
	// report-43 43
}

func ExampleControl_PauseAll() {
	ctx, backend := context.Background(), memory.New("billing")
	runOnce(backend, "invoices", nil)

	control := scheduler.NewControl(backend)
	fmt.Println(control.PauseAll(ctx, scheduler.PauseOptions{Reason: "upgrade"}))
	fmt.Println(control.PauseAll(ctx, scheduler.PauseOptions{})) // none is left to pause
	fmt.Println(control.ResumeAll(ctx))
	// Output:
	// 1 <nil>
	// 0 <nil>
	// 1 <nil>
}

func ExampleControl_Forget() {
	ctx, backend := context.Background(), memory.New("billing")
	runOnce(backend, "old-invoices", nil)
	runOnce(backend, "invoices", nil) // a later release, without the old job

	control := scheduler.NewControl(backend)
	fmt.Println("still in use:", errors.Is(control.Forget(ctx, "invoices"), scheduler.ErrRefused))
	fmt.Println(control.ForgetUnknown(ctx))
	// Output:
	// still in use: true
	// 1 <nil>
}

func ExampleControl_HistoryPage() {
	backend := memory.New("exports")
	runOnce(backend, "export", errors.New("disk full"))

	query := scheduler.HistoryQuery{Job: "export", Outcome: scheduler.Failed, Limit: 50}
	page, err := scheduler.NewControl(backend).HistoryPage(context.Background(), query)
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range page.Results {
		fmt.Println(result.Job, result.Error)
	}
	fmt.Println("last page:", page.Next == "")
	// Output:
	// export disk full
	// last page: true
}

func ExampleStatus_Page() {
	backend := memory.New("exports")
	runOnce(backend, "export", errors.New("disk full"))

	status, err := scheduler.NewControl(backend).Status(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	page, err := status.Page(scheduler.StatusQuery{State: "attention"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Jobs[0].Name, "needs attention;", page.Totals["failing"], "of", page.Totals["all"], "failing")
	// Output: export needs attention; 1 of 1 failing
}
