// Package config reads leadcron's YAML file into plain, checked structs. It
// starts nothing and contacts nothing.
//
// Keys may be in kebab-case, camelCase or snake_case. ${VAR} and
// ${VAR:default} in a value are filled in from the environment, and
// ${file:PATH} from that file. A config with mistakes yields no Config, and a
// [*FieldError] for each mistake; no error or warning repeats a token, DSN, URL,
// header, body or command.
package config

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Config is a whole file, with defaults filled in outside its jobs.
type Config struct {
	Leader Leader
	HTTP   HTTP
	Log    Log
	// KeepOutput false keeps every job's output out of the backend.
	KeepOutput bool
	// TimeZone is the zone of each schedule that names none. It is never nil.
	TimeZone *time.Location
	// ShutdownGrace is how long runs may go on once their leader steps down.
	ShutdownGrace time.Duration
	// Include has the paths and patterns of "include". The entries of those files
	// are in Jobs, Tasks and Calendars.
	Include []string
	// Calendars holds the entries under "calendars", by name.
	Calendars map[string]Calendar
	// Jobs holds the entries under "jobs", by name.
	Jobs map[string]Job
	// Tasks holds the entries under "tasks", by name. None has a Schedule, LeaderOnly, Role or After.
	Tasks map[string]Job
	// Groups holds the entries under "groups", by name.
	Groups map[string]Group
	// Notify has the defaults for each leader-only job and each task.
	Notify Notify
	// Warnings point at what is allowed but may not be meant. Each starts with
	// file, line and column.
	Warnings []string

	// filledSecrets are the texts of files and variables that [Config.Secrets] has.
	filledSecrets []string
}

// Leader is the "leader" section: one field for each key.
type Leader struct {
	// Enabled false means no election, so no leader-only job runs.
	Enabled bool
	// AutoStartup false leaves it to the program to start the election.
	AutoStartup bool
	// Role is empty if the file gives none, which only "file" and "memory"
	// accept. With Backend "auto", whoever picks the backend must check that.
	Role string
	// Roles has the further roles, or is nil. It is a pointer so that Leader stays comparable.
	Roles *[]string
	// Balance spreads several roles evenly over the replicas.
	Balance bool
	// Backend is "auto", "configmap", "lease", "postgres", "file" or "memory".
	Backend string
	// Cluster says which cluster a pod uses: "pod" for its own, or "kubeconfig". If it is
	// empty, a pod that finds a kubeconfig for another server does not start.
	Cluster string
	// Identity is empty for the pod's name, else host name and pid.
	Identity string
	// Namespace is empty for the pod's, else the kubeconfig context's.
	Namespace string

	// ConfigMapName, LeaderIDPrefix and CreateConfigMap describe the ConfigMap
	// that is shared with Spring Cloud Kubernetes.
	ConfigMapName   string
	LeaderIDPrefix  string
	CreateConfigMap bool
	// SpringRole ends the key in that ConfigMap. It is empty for Role.
	SpringRole string
	// LeaseName is empty for <ConfigMapName>-<Role>.
	LeaseName string
	// WriteBudget is the most that a role writes to Kubernetes, apart from its
	// Lease, in bytes a second. It is at least 1024.
	WriteBudget int

	// LeaseDuration is above RenewDeadline, which is above RetryPeriod.
	LeaseDuration time.Duration
	RenewDeadline time.Duration
	RetryPeriod   time.Duration
	// UpdatePeriod is about how long a watch may be silent before it is made anew.
	UpdatePeriod time.Duration
	// YieldBackoff is how long a replica sits out after it yields.
	YieldBackoff time.Duration

	// RequireReady lets a pod lead only while it is Ready.
	RequireReady bool
	// Container is this process's container; empty for the pod's only one.
	Container string
	// PublishFailedEvents turns on OnFailedToAcquire.
	PublishFailedEvents bool

	// Dir is the file backend's directory, resolved against the config file.
	Dir string
	// DSN is the postgres backend's connection string. It is a secret.
	DSN string
	// Schema holds the postgres backend's tables. It is empty for the
	// connection's search path.
	Schema string
	// HistoryRetention is how long the postgres backend keeps results.
	HistoryRetention time.Duration
	// HistoryRows is the most that it keeps of each role.
	HistoryRows int
}

// HTTP is the "http" section.
type HTTP struct {
	// Listen is a host:port, or empty for no listener.
	Listen string
	// Token guards the API and the status page. It is a secret.
	Token string
	// Anonymous has the rights of a request without the token: "read", or none. If it is nil there
	// are none, except that a listener on a loopback address lets anyone read while Token is empty.
	// It is a pointer so that HTTP stays comparable.
	Anonymous *[]string
}

// Group is one entry under "groups".
type Group struct {
	// MaxConcurrent is above 0.
	MaxConcurrent int
	// Role is where all of the group's runs are. PerRole instead gives each role a limit of
	// its own. One of the two is required if several roles could use the group.
	Role    string
	PerRole bool
}

// Calendar is one entry under "calendars".
type Calendar struct {
	Dates []string
	// File is an absolute path, or empty.
	File string
	// Times is all that Dates and File hold. It alone decides about ticks.
	Times *schedule.Calendar
}

// Notify names the tasks that tell of a job's results. "none" turns a default off.
type Notify struct{ OnFailure, OnSuccess, OnRecovery, OnStuck string }

// Job is one entry under "jobs" or "tasks". An entry may override a Go job's own
// settings, so whatever it does not give is nil, empty or zero, not a default.
type Job struct {
	// Schedule comes from "schedule", "schedules", "at", "fixed-rate" or "fixed-delay".
	// The entry's initial delay and TimeZone are applied; Config.TimeZone is not.
	Schedule schedule.Schedule
	TimeZone *time.Location
	// After names the job that this one follows, in place of a Schedule.
	After string
	// NotBefore and NotAfter are dates or times, as they are written, and Except
	// names calendars. [Config.Filter] works out what they mean.
	NotBefore, NotAfter string
	Except              *[]string

	Enabled    *bool
	LeaderOnly *bool
	// Role is the main role or a further one.
	Role string

	// Delivery is "at-most-once" or "at-least-once". It changes none of the other fields.
	Delivery string
	// CatchUp is "latest", "all" or "none".
	CatchUp string
	// CatchUpWindow is above 0.
	CatchUpWindow *time.Duration
	// Overlap is "skip", "queue", "replace" or "allow".
	Overlap string
	// OnInterrupt is "retry", "skip", "rerun" or "resume".
	OnInterrupt string
	MaxReruns   *int
	Group       string
	// MaxConcurrent is for a task only. It is above 0.
	MaxConcurrent *int
	Notify        Notify

	// Timeout bounds one attempt; 0 is no bound.
	Timeout      *time.Duration
	Retries      *int
	RetryBackoff *time.Duration
	// RetryBackoffMax is at least RetryBackoff.
	RetryBackoffMax *time.Duration
	// RetryDelays is set only if none of the three fields above is. It is a pointer so that Job stays comparable.
	RetryDelays *[]time.Duration
	Jitter      *time.Duration
	// StuckAfter is how long a run may last before it is reported as stuck. It
	// is above 0.
	StuckAfter *time.Duration
	// KeepOutput false keeps this job's output out of the backend.
	KeepOutput *bool

	// At most one of these is set. With none, the entry belongs to the Go job or
	// task of its name.
	Command    *Command
	HTTP       *Request
	Kubernetes *KubernetesJob
}

// HasAction reports whether the entry says what to run. One that does not is for a
// job or a task that a Go program brings.
func (j Job) HasAction() bool { return j.Command != nil || j.HTTP != nil || j.Kubernetes != nil }

// KubernetesJob is what each run's Job is made from.
type KubernetesJob struct {
	// Exactly one of Spec and FromCronJob is set.
	Spec        *batchv1.JobSpec
	FromCronJob string
	// Namespace is empty for the pod's, else the kubeconfig context's.
	Namespace string
	// Keep is how many finished Jobs stay, of those that succeeded and of the others.
	Keep int
}

// Command is a program to run.
type Command struct {
	// Args is the program and its arguments. A command that was given as one
	// string is {"sh", "-c", string}.
	Args []string
	// Env is added to the process's own environment.
	Env map[string]string
	// Dir is the working directory, resolved against the config file's own,
	// which is also the default.
	Dir string
	// Background says what becomes of the processes that the command leaves
	// running: "kill" or "wait". Empty means "kill".
	Background string
	// Output is "lines", which are logged, or "raw". Empty means "lines".
	Output string

	// expanded holds the indexes of the Args that variables were filled into.
	expanded []int
}

// Request is an HTTP call to make.
type Request struct {
	// URL is absolute, and http or https.
	URL string
	// Method is in upper case. The default is POST.
	Method string
	// Headers has its names in canonical form.
	Headers map[string]string
	Body    string
	// CAFile, CertFile and KeyFile are absolute paths of PEM files, or empty.
	CAFile, CertFile, KeyFile string

	// expandedPath says that the URL's path is not spelled out in the file.
	expandedPath bool
}

// Default returns what an empty file in the working directory means, but with
// Leader.Dir left relative. It reads no environment variable.
func Default() *Config {
	c := &Config{Jobs: map[string]Job{}, Tasks: map[string]Job{}, Groups: map[string]Group{}, Calendars: map[string]Calendar{}}
	applyDefaults(c.keys())
	applyDefaults(c.Leader.keys())
	applyDefaults(c.HTTP.keys())
	applyDefaults(c.Log.keys())
	return c
}
