package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// completeJob fills in the defaults, and reports all that is wrong.
func completeJob(j *Job) error {
	if err := names.CheckConfiguredJob(j.Name); err != nil {
		return err
	}
	if j.After != "" && j.Schedule.IsZero() {
		j.Schedule = noTicks
	}
	j.Schedule = j.Schedule.In(j.TimeZone)
	var afterErr error
	if j.After != "" && j.Schedule.String() != noTicks.String() {
		afterErr = errors.New("it takes a Schedule or After, not both")
	}
	if j.After != "" && !j.Filter().IsZero() {
		afterErr = errors.New("with After it has no ticks of its own, and so takes no NotBefore, NotAfter or Except")
	}
	var limitErr error
	if j.MaxConcurrent != 0 {
		limitErr = errors.New("only a task takes MaxConcurrent: a job has Overlap and Group")
	}
	j.Except = slices.Clone(j.Except)
	return completePolicies(j, "job", j.Schedule.Validate(), j.Filter().Validate(), afterErr, limitErr)
}

var noTicks = schedule.MustParse("-")

// completeTask is completeJob for a [Task].
func completeTask(j *Job) error {
	if err := names.CheckTask(j.Name); err != nil {
		return err
	}
	var err error
	if !j.Schedule.IsZero() || j.After != "" || j.EveryReplica {
		err = errors.New("a task takes none of Schedule, After and EveryReplica")
	}
	if j.Role != "" {
		err = errors.New("a task takes no Role: it runs in that of its stored job, or of the job that it tells of")
	}
	if !j.Filter().IsZero() {
		err = errors.New("a task takes none of NotBefore, NotAfter and Except: give them to its stored jobs")
	}
	j.MaxConcurrent = cmp.Or(j.MaxConcurrent, defaults.MaxConcurrent)
	return completePolicies(j, "task", err, noTicks.In(j.TimeZone).Validate(), notNegative("MaxConcurrent", j.MaxConcurrent))
}

// completePolicies reports errs too. kind is "job" or "task".
func completePolicies(j *Job, kind string, errs ...error) error {
	j.Delivery = cmp.Or(j.Delivery, AtMostOnce)
	if j.Delivery == AtLeastOnce {
		presetAtLeastOnce(j)
	}
	j.CatchUp = cmp.Or(j.CatchUp, defaults.CatchUp)
	j.CatchUpWindow = cmp.Or(j.CatchUpWindow, defaults.CatchUpWindow)
	j.Overlap = cmp.Or(j.Overlap, defaults.Overlap)
	j.OnInterrupt = cmp.Or(j.OnInterrupt, defaults.OnInterrupt)
	j.MaxReruns = cmp.Or(j.MaxReruns, defaults.MaxReruns)
	errs = append(errs,
		completeRetries(j),
		oneOf("Delivery", j.Delivery, AtMostOnce, AtLeastOnce),
		oneOf("CatchUp", j.CatchUp, CatchUpLatest, CatchUpAll, CatchUpNone),
		oneOf("Overlap", j.Overlap, OverlapSkip, OverlapQueue, OverlapReplace, OverlapAllow),
		oneOf("OnInterrupt", j.OnInterrupt, OnInterruptRetry, OnInterruptSkip, OnInterruptRerun, OnInterruptResume),
		notNegative("CatchUpWindow", j.CatchUpWindow),
		notNegative("Timeout", j.Timeout),
		notNegative("Retries", j.Retries),
		notNegative("RetryBackoff", j.RetryBackoff),
		notNegative("Jitter", j.Jitter),
		notNegative("StuckAfter", j.StuckAfter),
		checkAction(j),
	)
	for i, err := range errs {
		if err != nil {
			errs[i] = fmt.Errorf("%s %q: %w", kind, j.Name, err)
		}
	}
	return errors.Join(errs...)
}

func presetAtLeastOnce(j *Job) {
	j.CatchUp = cmp.Or(j.CatchUp, defaults.AtLeastOnceCatchUp)
	j.CatchUpWindow = cmp.Or(j.CatchUpWindow, defaults.AtLeastOnceCatchUpWindow)
	j.Overlap = cmp.Or(j.Overlap, defaults.AtLeastOnceOverlap)
	j.OnInterrupt = cmp.Or(j.OnInterrupt, defaults.AtLeastOnceOnInterrupt)
	j.MaxReruns = cmp.Or(j.MaxReruns, defaults.AtLeastOnceMaxReruns)
}

func completeRetries(j *Job) error {
	if len(j.RetryDelays) == 0 {
		j.RetryBackoff = cmp.Or(j.RetryBackoff, defaults.RetryBackoff)
		j.RetryBackoffMax = cmp.Or(j.RetryBackoffMax, max(j.RetryBackoff, defaults.RetryBackoffMax))
		if j.RetryBackoffMax < j.RetryBackoff {
			return fmt.Errorf("RetryBackoffMax %v is below RetryBackoff %v", j.RetryBackoffMax, j.RetryBackoff)
		}
		return nil
	}
	j.RetryDelays = slices.Clone(j.RetryDelays)
	if j.Retries != 0 || j.RetryBackoff != 0 || j.RetryBackoffMax != 0 {
		return errors.New("with RetryDelays it takes none of Retries, RetryBackoff and RetryBackoffMax")
	}
	return notNegative("a delay in RetryDelays", slices.Min(j.RetryDelays))
}

func checkAction(j *Job) error {
	switch {
	case j.Func == nil && j.Remote == nil:
		return errors.New("there is no function to run")
	case j.Remote != nil && (j.Func != nil || j.StartsProcess || j.ReportsLaunch || j.EveryReplica):
		return errors.New("a job with a Remote takes none of Func, StartsProcess, ReportsLaunch and EveryReplica")
	case j.EveryReplica && cmp.Or(j.After, j.Group, cmp.Or(notifiedTasks(j)...)) != "":
		return errors.New("a job on every replica has no ledger, and so takes no After, Group or notification")
	case j.EveryReplica && j.Delivery == AtLeastOnce:
		return errors.New("a job on every replica has no ledger, and so cannot be AtLeastOnce")
	case j.EveryReplica && j.Role != "":
		return errors.New("a job on every replica has no leader, and so takes no Role")
	}
	return nil
}

// notifiedTasks returns the task that j names for each kind of notification, or "".
func notifiedTasks(j *Job) []string {
	return []string{j.OnFailure, j.OnSuccess, j.OnRecovery, j.OnStuck}
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of %q", field, value, allowed)
}

func notNegative[T int | time.Duration](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s %v is negative", field, value)
	}
	return nil
}
