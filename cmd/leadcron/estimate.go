package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// noticeableDelay is the wait for the write budget that validate warns of.
const noticeableDelay = 500 * time.Millisecond

// estimateWrites is estimateRole for each role, with a line for each.
func estimateWrites(c *config.Config, now time.Time) (text string, warnings []string) {
	var lines []string
	for _, role := range c.Leader.AllRoles() {
		prefix := ""
		if c.Leader.Roles != nil {
			prefix = ofRole(role)
		}
		sentence, delays := estimateRole(c, role, now)
		if sentence != "" {
			lines = append(lines, prefix+sentence)
		}
		for _, delay := range delays {
			warnings = append(warnings, prefix+delay)
		}
	}
	return strings.Join(lines, "\n"), warnings
}

// estimateRole returns a sentence on what a role's jobs write, and a warning
// if the write budget will hold them up. Both are empty if no job has ticks.
func estimateRole(c *config.Config, role string, now time.Time) (sentence string, warnings []string) {
	load := loadOf(c, role, now)
	if load.Ticks == 0 || !c.Leader.Enabled || c.Leader.Backend == "memory" {
		return "", nil
	}
	var store budget.Store
	where := "to " + c.Leader.Backend
	if c.Leader.Backend != "postgres" && c.Leader.Backend != "file" {
		where = "to Kubernetes"
		if c.Leader.Backend == "auto" {
			where = `if the backend "auto" picks Kubernetes`
		}
		store.Budget, store.Overhead = c.Leader.WriteBudget, backend.KubernetesWriteOverhead
		where += ", where write-budget allows " + kibibytes(float64(store.Budget))
	}
	estimate := store.Estimate(load)
	if c.Leader.Backend == "postgres" {
		estimate = budget.EstimateOnPostgres(load)
	}
	sentence = fmt.Sprintf("At a peak of %s, the leader writes about %s a second %s.", pace(load.Ticks), kibibytes(estimate.Bytes), where)

	const advice = "raise leader.write-budget if etcd has room for it, or use the postgres backend"
	switch {
	case estimate.Overloaded:
		warnings = []string{"on Kubernetes, write-budget cannot carry this many ticks, so some will be skipped: " + advice}
	case estimate.Delay >= noticeableDelay:
		delay := estimate.Delay.Round(100 * time.Millisecond)
		warnings = []string{fmt.Sprintf("on Kubernetes, write-budget will make ticks up to about %v late: %s", delay, advice)}
	}
	return sentence, warnings
}

// loadOf counts each job at the rate of its busy hours, as if those were the same for all.
func loadOf(c *config.Config, role string, now time.Time) budget.Load {
	// Jobs with the same ticks and no jitter share their writes.
	type sameTicks struct {
		text  string
		first int64
	}
	var (
		load        budget.Load
		rates       = map[sameTicks]float64{}
		wholeSecond float64
	)
	for name, job := range c.Jobs {
		if !leaderOnly(job) {
			continue
		}
		if c.RoleOf(name) != role {
			if role == c.Leader.AllRoles()[0] {
				load.Jobs++ // the main role's ledger has an idle entry for it
			}
			continue
		}
		load.Jobs++
		if job.Schedule.IsZero() || !enabled(job) {
			continue
		}
		ticks := job.Schedule
		if ticks.Zone() == nil {
			ticks = ticks.In(c.TimeZone)
		}
		first := ticks.First(now)
		if first.IsZero() {
			continue
		}
		key := sameTicks{ticks.String(), first.UnixNano()}
		rate, seen := rates[key]
		if !seen {
			rate = busyRate(ticks, first)
			rates[key] = rate
		}
		load.BusyJobs++
		load.Ticks += rate
		switch {
		case job.Jitter != nil && *job.Jitter > 0, ticks.IsFixedDelay():
			load.Instants += rate
		case seen:
		case ticks.Period() > 0:
			load.Instants += rate
		default:
			wholeSecond += rate
		}
	}
	load.Instants += min(wholeSecond, 1) // a cron expression ticks only on whole seconds
	return load
}

// busyRate is a schedule's ticks a second, in the hour from one of its ticks.
func busyRate(ticks schedule.Schedule, tick time.Time) float64 {
	if period := ticks.Period(); period > 0 {
		return 1 / period.Seconds()
	}
	count, _ := ticks.Count(tick, tick.Add(time.Hour-time.Nanosecond))
	return float64(count) / time.Hour.Seconds()
}

func pace(ticksASecond float64) string {
	if ticksASecond >= 1 {
		return fmt.Sprintf("%.1f ticks a second", ticksASecond)
	}
	return fmt.Sprintf("%.1f ticks an hour", ticksASecond*time.Hour.Seconds())
}

func kibibytes(bytes float64) string { return fmt.Sprintf("%.1f KiB", max(bytes/1024, 0.1)) }
