package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/yamlfile"
)

// The words of "delivery".
const (
	atMostOnce  = "at-most-once"
	atLeastOnce = "at-least-once"
)

func (j *Job) keys() []key {
	command := cmp.Or(j.Command, &Command{})
	request := key{
		name:    "http",
		field:   optionalSection("request", &j.HTTP, (*Request).keys),
		meaning: "The request to send. A status other than 2xx is a failure",
	}
	kubernetes := key{
		name:    "kubernetes",
		field:   optionalSection("kubernetes", &j.Kubernetes, (*KubernetesJob).keys),
		meaning: "The [Kubernetes Job](long-runs.md#kubernetes-jobs) to create for each run",
	}
	return slices.Concat(j.scheduleKeys(), j.filterKeys(), command.keys(), []key{request, kubernetes}, j.policyKeys(), j.retryKeys(), j.taskKeys(), j.Notify.keys("the top level's"))
}

// policyKeys declares a job's options. Reading leaves their defaults out, since
// an entry may override a Go job.
func (j *Job) policyKeys() []key {
	return []key{
		{
			name:    "enabled",
			field:   pointer(&j.Enabled, booleanKind, new(true)),
			meaning: "With `false` the job does not run",
		},
		{
			name:    "leader-only",
			field:   pointer(&j.LeaderOnly, booleanKind, new(true)),
			meaning: "With `false` the job runs on every replica. It then has no ledger, so no catch-up, pause or trigger",
		},
		{
			name:      "role",
			field:     plain(&j.Role, nameKind(names.CheckRole, "a role"), ""),
			meaning:   "The [role](roles.md) whose leader runs the job",
			otherwise: "its group's, else the main one",
		},
		{
			name:    "delivery",
			field:   plain(&j.Delivery, wordKind(atMostOnce, atLeastOnce), atMostOnce),
			meaning: "A preset, which keys beside it override. `at-least-once` stands for `catch-up: all`, `overlap: queue`, `on-interrupt: rerun`, and no limit on `catch-up-window` and `max-reruns`. It also runs the ticks of a pause, and keeps failed runs",
		},
		{
			name:    "catch-up",
			field:   plain(&j.CatchUp, wordKind("latest", "all", "none"), defaults.CatchUp),
			meaning: "Which ticks to run of those that were missed while nobody could run them",
		},
		{
			name:    "catch-up-window",
			field:   pointer(&j.CatchUpWindow, positiveKind(`to skip every missed tick, write "catch-up: none"`), new(defaults.CatchUpWindow)),
			meaning: "Missed ticks older than this are recorded as skipped. Above 0",
		},
		{
			name:    "overlap",
			field:   plain(&j.Overlap, wordKind("skip", "queue", "replace", "allow"), defaults.Overlap),
			meaning: "What to do with a tick that falls due during a run",
		},
		{
			name:    "on-interrupt",
			field:   plain(&j.OnInterrupt, wordKind("retry", "skip", "rerun", "resume"), defaults.OnInterrupt),
			meaning: "What to do with a run that a deploy or a crash cut off. `retry` uses one of its retries, if any is left. `resume` starts it again from its [checkpoint](long-runs.md#checkpoints)",
		},
		{
			name:    "max-reruns",
			field:   pointer(&j.MaxReruns, countKind, new(defaults.MaxReruns)),
			meaning: "How often a run starts again after crashes, with no new checkpoint in between. Handovers do not count",
		},
		{
			name:    "group",
			field:   plain(&j.Group, nameKind(names.CheckGroup, "a group's name"), ""),
			meaning: "The entry of `groups` whose limit the runs count toward",
		},
		{
			name:    "timeout",
			field:   pointer(&j.Timeout, durationKind, new(time.Duration(0))),
			meaning: "The limit of one attempt; 0 is none",
		},
		{
			name:    "jitter",
			field:   pointer(&j.Jitter, durationKind, new(time.Duration(0))),
			meaning: "The most that a start is put off. The delay comes from job and tick, so it is the same on every replica",
		},
		{
			name:      "stuck-after",
			field:     pointer(&j.StuckAfter, positiveKind("leave it out for the default rule"), nil),
			meaning:   "When a run is reported as stuck. It is not ended. Above 0",
			otherwise: "once it has lasted a minute and through two further ticks, or two days with no `timeout`, or ignores its cancellation",
		},
		{
			name:      "keep-output",
			field:     pointer(&j.KeepOutput, booleanKind, nil),
			meaning:   "`false` keeps [what its runs print](observing.md#output) out of the backend",
			otherwise: "as at the top level",
		},
	}
}

func readJobs(files []section, c *Config) {
	limit := c.Leader.jobLimit()
	leaderOnly := 0
	entries := named(files, "jobs", `digest: {schedule: "0 6 * * *", command: ./digest.sh}, where a job's name is its key`)
	defer checkRolesOfJobs(entries, c)
	defer checkChains(entries, c)
	for _, e := range entries {
		e.key.check(names.CheckConfiguredJob(e.name), "a job's name")
		if !e.value.isMapping() && e.value.isSet() && jobKeys.byFold[yamlfile.FoldKey(e.name)] != "" {
			e.key.fail("%s is a job's setting, not a job: indent it under the job's name", quote(e.name))
			continue
		}
		s := e.value.section(jobKeys)
		if given := s.get("max-concurrent"); given.isSet() && !s.given["max-concurrent"].merged {
			given.fail("only a task takes this. A job's overlap says whether its runs go on at once, and a group limits several jobs")
		}
		job := readJob(s, c)
		c.Jobs[e.name] = job
		if isFalse(job.LeaderOnly) { // a disabled job counts, since it has an entry in the ledger
			continue
		}
		leaderOnly++
		if leaderOnly > limit {
			e.key.p.stop(e.key.note("the %s backend holds at most %d leader-only jobs, and this is one more", c.Leader.Backend, limit))
			return
		}
	}
}

// jobLimit returns how many leader-only jobs there may be.
func (l *Leader) jobLimit() int {
	if l.Backend == "postgres" {
		return backend.MaxJobsInRows
	}
	return backend.MaxJobs
}

func isFalse(b *bool) bool { return b != nil && !*b }

func readJob(s section, c *Config) Job {
	var job Job
	s.read(job.policyKeys())
	s.read(job.Notify.keys(""))
	readSchedule(s, &job, c.TimeZone)
	readFilter(s, &job, c)
	readAction(s, &job)
	readRetries(s, &job)
	checkRole(s, job.Role, c)
	if isFalse(job.LeaderOnly) {
		checkEveryReplica(s, job)
	}
	if _, known := c.Groups[job.Group]; job.Group != "" && !known {
		s.get("group").fail("there is no group %s: add it under the top-level groups, as in %s: {max-concurrent: 10}", quote(job.Group), job.Group)
	}
	if job.Kubernetes != nil && job.OnInterrupt != "" && !s.given["on-interrupt"].merged {
		s.get("on-interrupt").warn("it has no effect: a Kubernetes Job goes on through a failover, and the next leader adopts it")
	}
	return job
}

// checkEveryReplica reports the settings that need a ledger.
func checkEveryReplica(s section, job Job) {
	if job.CatchUp == "all" || job.OnInterrupt == "rerun" || job.OnInterrupt == "resume" {
		s.get("leader-only").warn("a job on every replica has no ledger, so it cannot catch up or rerun after a restart")
	}
	if job.Delivery == atLeastOnce {
		s.get("delivery").fail("at-least-once needs the ledger, which a job with leader-only: false does not have")
	}
	if role := s.get("role"); role.isSet() {
		role.fail("a job with leader-only: false runs on every replica, whoever leads")
	}
	for _, key := range []string{"kubernetes", "after", "group", "on-failure", "on-success", "on-recovery", "on-stuck"} {
		if v := s.get(key); v.isSet() && v.node.Value != names.NoTask {
			v.fail("it needs the ledger, which a job with leader-only: false does not have")
		}
	}
}

// oneOf returns which of these keys is set, and reports any further one.
func (s section) oneOf(keys ...string) (chosen string) {
	for _, key := range keys {
		switch v := s.get(key); {
		case !v.isSet():
		case chosen == "":
			chosen = key
		default:
			v.fail("a job takes %s or %s, not both", chosen, key)
		}
	}
	return chosen
}

func readAction(s section, job *Job) {
	switch s.oneOf("command", "http", "kubernetes") {
	case "command":
		job.Command = &Command{}
		s.read(job.Command.keys())
		return
	case "http":
		job.HTTP = readRequest(s.get("http"))
	case "kubernetes":
		job.Kubernetes = readKubernetes(s.get("kubernetes"))
	}
	// Defaults that are merged into every job may hold these for the commands.
	for _, k := range new(Command).keys() {
		if v := s.get(k.name); v.isSet() && !s.given[k.name].merged {
			v.fail("it needs a command beside it")
		}
	}
}
