package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// cronJob is a CronJob that has been read, and is not yet a job.
type cronJob struct {
	at              place
	name, namespace string
	spec            cronJobSpec
	// jobSpec is spec.jobTemplate.spec as it was written.
	jobSpec *yaml.Node
}

// others collects the fields that have no counterpart, so that each is reported.
type others map[string]yaml.Node

type cronJobSpec struct {
	Schedule                string
	TimeZone                string  `yaml:"timeZone"`
	StartingDeadlineSeconds *uint32 `yaml:"startingDeadlineSeconds"`
	ConcurrencyPolicy       string  `yaml:"concurrencyPolicy"`
	Suspend                 bool
	KeepSuccessful          uint32 `yaml:"successfulJobsHistoryLimit"`
	KeepFailed              uint32 `yaml:"failedJobsHistoryLimit"`
	JobTemplate             struct {
		Metadata metadata
		Spec     jobSpec
		Others   others `yaml:",inline"`
	} `yaml:"jobTemplate"`
	Others others `yaml:",inline"`
}

type metadata struct{ Labels, Annotations others }

func (m metadata) isEmpty() bool { return len(m.Labels)+len(m.Annotations) == 0 }

type jobSpec struct {
	ActiveDeadlineSeconds uint32 `yaml:"activeDeadlineSeconds"`
	BackoffLimit          uint32 `yaml:"backoffLimit"`
	Template              struct {
		Metadata metadata
		Spec     podSpec
		Others   others `yaml:",inline"`
	}
	Others others `yaml:",inline"`
}

type podSpec struct {
	ActiveDeadlineSeconds uint32 `yaml:"activeDeadlineSeconds"`
	RestartPolicy         string `yaml:"restartPolicy"` // retries covers both values
	Containers            []container
	Others                others `yaml:",inline"`
}

func (c cronJob) pod() podSpec { return c.spec.JobTemplate.Spec.Template.Spec }

// The API server's defaults for a CronJob's history, and for a Job's retries.
const defaultKeepSuccessful, defaultKeepFailed, defaultBackoffLimit = 3, 1, 6

// readCronJob decodes and keeps a manifest of the kind CronJob.
func (d *draft) readCronJob(at place, m manifest, node *yaml.Node) error {
	var typed struct{ Spec cronJobSpec }
	typed.Spec.KeepSuccessful, typed.Spec.KeepFailed = defaultKeepSuccessful, defaultKeepFailed
	typed.Spec.JobTemplate.Spec.BackoffLimit = defaultBackoffLimit
	var written struct {
		Spec struct {
			JobTemplate struct{ Spec yaml.Node } `yaml:"jobTemplate"`
		}
	}
	if err := node.Decode(&typed); err != nil {
		return err
	}
	if err := node.Decode(&written); err != nil {
		return err
	}
	d.cronJobs = append(d.cronJobs, cronJob{at, m.Metadata.Name, m.Metadata.Namespace, typed.Spec, &written.Spec.JobTemplate.Spec})
	return nil
}

// addCronJobs turns the CronJobs of all files into jobs. switchAt may be zero.
func (d *draft) addCronJobs(switchAt time.Time) {
	outside := nameOutsideVariables(d.cronJobs)
	var switching []switchingJob
	for _, c := range d.cronJobs {
		if d.givenUp() {
			return
		}
		j := &job{at: c.at, name: c.name, named: true, qualifiers: []string{c.namespace}}
		s, err := d.fillFromCronJob(j, c, outside, switchAt)
		if err != nil {
			d.fail(c.at, "CronJob %q: %w", c.name, err)
			continue
		}
		d.add(j)
		if !c.spec.Suspend {
			switching = append(switching, switchingJob{c.name, c.namespace, s})
		}
	}
	if d.opts.As == AsKubernetesJob || !switchAt.IsZero() {
		d.steps = switchSteps(switching, switchAt)
	}
}

func (d *draft) fillFromCronJob(j *job, c cronJob, outside outsideNames, switchAt time.Time) (schedule.Schedule, error) {
	s, err := j.setCronJobSchedule(c.spec)
	if err != nil {
		return s, err
	}
	if len(c.pod().Containers) == 0 {
		return s, errors.New("spec.jobTemplate.spec.template.spec.containers is missing")
	}
	if !switchAt.IsZero() {
		j.setPolicy("not-before", quoted(switchAt.Format(time.RFC3339)))
	}
	if err := j.setCronJobPolicies(c.spec); err != nil {
		return s, err
	}
	runnable := true
	if d.opts.As == AsKubernetesJob {
		j.setKubernetesJob(c)
	} else {
		runnable, err = d.setContainerCommand(j, c, outside)
	}
	if c.spec.Suspend {
		j.note("it is disabled, because the CronJob is suspended")
	}
	if c.spec.Suspend || !runnable {
		j.set("enabled", plain("false"))
	}
	return s, err
}

func (j *job) setCronJobPolicies(spec cronJobSpec) error {
	overlap, ok := map[string]string{"": "allow", "allow": "allow", "forbid": "skip", "replace": "replace"}[strings.ToLower(spec.ConcurrencyPolicy)]
	if !ok {
		return fmt.Errorf("concurrencyPolicy %q is not Allow, Forbid or Replace", spec.ConcurrencyPolicy)
	}
	j.setPolicy("overlap", text(overlap))
	switch deadline := spec.StartingDeadlineSeconds; {
	case deadline == nil:
	case *deadline == 0:
		j.setPolicy("catch-up", text("none"))
	default:
		j.setPolicy("catch-up-window", seconds(*deadline))
	}
	return nil
}

// setCronJobSchedule also returns the schedule, in its zone.
func (j *job) setCronJobSchedule(spec cronJobSpec) (schedule.Schedule, error) {
	var none schedule.Schedule
	if spec.Schedule == "" {
		return none, errors.New("spec.schedule is missing")
	}
	s, err := schedule.Parse(spec.Schedule)
	if err != nil {
		return none, err
	}
	j.set("schedule", quoted(strings.Join(strings.Fields(spec.Schedule), " ")))
	j.noteWarnings(s)
	fields := slices.DeleteFunc(strings.Fields(s.String()), func(f string) bool { return strings.HasPrefix(f, "TZ=") })
	if len(fields) == 6 {
		j.note("Kubernetes refuses a schedule of six fields; here the first one is the second")
	}
	switch {
	case spec.TimeZone != "" && s.Zone() != nil:
		return none, errors.New("the zone is given both in timeZone and in the schedule; keep one")
	case spec.TimeZone != "":
		zone, err := schedule.LoadZone(spec.TimeZone)
		if err != nil {
			return none, err
		}
		s = s.In(zone)
		j.zone = zone.String()
	case s.Zone() == nil && s.Period() == 0:
		j.note("with no timeZone, Kubernetes used the zone of its controller manager, and leadcron uses UTC")
	}
	if s.Period() > 0 {
		j.note("Kubernetes counted the period from its last Job, and leadcron counts it from when it first sees this job")
	}
	if meetsClockChange(fields, s.Zone()) {
		j.note("when the clocks change, Kubernetes skips a time in the gap and runs a repeated one twice; leadcron runs each once")
	}
	return s, nil
}

// meetsClockChange reports whether a schedule has a fixed time in the small
// hours, in a zone with daylight saving.
func meetsClockChange(fields []string, zone *time.Location) bool {
	if zone == nil || len(fields) != 5 || fields[0][0] == '*' || fields[1][0] == '*' {
		return false
	}
	hours, err := schedule.Parse("0 " + fields[1] + " * * *")
	_, january := time.Date(2026, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, july := time.Date(2026, time.July, 1, 0, 0, 0, 0, zone).Zone()
	return err == nil && january != july && hours.Next(time.Unix(-1, 0)).Hour() < 4
}

func seconds(n uint32) *yaml.Node { return text(fmt.Sprintf("%ds", n)) }
