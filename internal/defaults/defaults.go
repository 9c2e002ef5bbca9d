// Package defaults holds the value of each setting that is left out, so that
// the config file and the Go API cannot disagree. It has constants only.
package defaults

import "time"

// The election.
const (
	// Role is for the file and memory backends. The others require a role.
	Role          = "leader"
	LeaseDuration = 15 * time.Second
	RenewDeadline = 10 * time.Second
	RetryPeriod   = 2 * time.Second
	UpdatePeriod  = time.Minute
	YieldBackoff  = 3 * time.Second
	ShutdownGrace = 10 * time.Second
	// StopWait is how long cancelled work gets to return. A command is killed 3 s after it is asked to stop.
	StopWait = 4 * time.Second
)

// The backends.
const (
	// ConfigMapName and LeaderIDPrefix are those of Spring Cloud Kubernetes.
	ConfigMapName  = "leaders"
	LeaderIDPrefix = "leader.id."
	// WriteBudget is in bytes a second, and applies on Kubernetes.
	WriteBudget = 100 << 10
	// Dir is the file backend's directory.
	Dir = ".leadcron"
	// HistoryRetention and HistoryRows apply on PostgreSQL.
	HistoryRetention = 7 * 24 * time.Hour
	HistoryRows      = 10_000_000
)

// A job's policies.
const (
	CatchUp       = "latest"
	CatchUpWindow = 24 * time.Hour
	Overlap       = "skip"
	OnInterrupt   = "retry"
	MaxReruns     = 3
	RetryBackoff  = time.Second
	// RetryBackoffMax gives way to a longer RetryBackoff.
	RetryBackoffMax = 5 * time.Minute
	// MaxConcurrent is for all of a task's stored jobs.
	MaxConcurrent = 1000
	// KeepJobs is how many finished Kubernetes Jobs are kept of each outcome.
	KeepJobs = 3
)

// The policies that "delivery: at-least-once" puts in the place of those.
const (
	AtLeastOnceCatchUp     = "all"
	AtLeastOnceOverlap     = "queue"
	AtLeastOnceOnInterrupt = "rerun"
	// These two stand for no limit.
	AtLeastOnceCatchUpWindow = 100 * 365 * 24 * time.Hour
	AtLeastOnceMaxReruns     = 1<<31 - 1
)
