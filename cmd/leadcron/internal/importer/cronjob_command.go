package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/internal/yamlfile"
)

// This file makes a command of a CronJob's first container.

type container struct {
	Name, Image   string
	Command, Args []string
	WorkingDir    string `yaml:"workingDir"`
	Env           []containerVariable
	EnvFrom       []envFromSource `yaml:"envFrom"`
	Others        others          `yaml:",inline"`
}

// placeholder stands in for a program that only the image knows.
const placeholder = `echo "this job has no command yet" >&2; exit 1`

// setContainerCommand gives the job the first container's command, directory and
// variables, and the Job's policies. It reports whether the command is known.
func (d *draft) setContainerCommand(j *job, c cronJob, outside outsideNames) (runnable bool, err error) {
	d.advise(c.at, "to keep each CronJob's image, volumes and Secrets, and runs that outlast a deploy, import again with --as kubernetes-job")
	first := c.pod().Containers[0]
	j.note("the image %s is not carried over: the command runs where leadcron does, so its programs must be there", first.Image)
	refs := d.setContainerEnv(j, c, outside)

	args := slices.Concat(first.Command, first.Args)
	runnable = true
	switch {
	case len(first.Command) > 0:
	case len(args) > 0 && isLauncher(path.Base(args[0])):
		j.note("there is no command, so args is used as one; put the image's ENTRYPOINT before it if it has one")
	default:
		j.note("it is disabled until you give it a command: it ran the image's ENTRYPOINT with the args %q", args)
		runnable = false
	}
	if runnable {
		for i, arg := range args {
			args[i] = refs.expand(arg)
		}
		j.set("command", list(args...))
	} else {
		j.set("command", text(placeholder))
	}
	if refs.size > textfile.MaxBytes {
		return false, errors.New("its variables expand to more than the limit of 16 MiB")
	}
	if first.WorkingDir != "" {
		j.setPolicy("dir", text(escape(first.WorkingDir)))
	}
	j.setAttempts(c.spec.JobTemplate.Spec)
	j.noteLost(lostWithThePod(c))
	return runnable, nil
}

// setAttempts sets the policies that stand in for the Job controller.
func (j *job) setAttempts(spec jobSpec) {
	retries := spec.BackoffLimit
	timeout := cmp.Or(spec.Template.Spec.ActiveDeadlineSeconds, spec.ActiveDeadlineSeconds)
	if whole := spec.ActiveDeadlineSeconds; whole > 0 {
		timeout = min(timeout, whole)
		if retries > 0 {
			j.note("activeDeadlineSeconds limited all attempts together, and timeout limits each one")
		}
	}
	if timeout > 0 {
		j.setPolicy("timeout", seconds(timeout))
	}
	const cutOff = "a deploy of leadcron cuts off a run that lasts beyond shutdown-grace"
	if retries == 0 {
		j.note("%s, and as backoffLimit is 0 it does not start again; on-interrupt: rerun would start it again", cutOff)
		return
	}
	j.setPolicy("retries", plain(strconv.FormatUint(uint64(retries), 10)))
	j.setPolicy("retry-backoff", seconds(10))
	j.setPolicy("on-interrupt", text("rerun"))
	j.note("%s; with on-interrupt: rerun the next leader starts it again from the beginning", cutOff)
}

// lostWithThePod names what a command has no place for.
func lostWithThePod(c cronJob) []string {
	template := c.spec.JobTemplate
	pod := c.pod()
	lost := givenFields(c.spec.Others, template.Others, template.Spec.Others, template.Spec.Template.Others, pod.Others, pod.Containers[0].Others)
	if c.spec.KeepSuccessful != defaultKeepSuccessful {
		lost = append(lost, "successfulJobsHistoryLimit")
	}
	if c.spec.KeepFailed != defaultKeepFailed {
		lost = append(lost, "failedJobsHistoryLimit")
	}
	for _, other := range pod.Containers[1:] {
		lost = append(lost, fmt.Sprintf("the container %q", other.Name))
	}
	if !template.Metadata.isEmpty() || !template.Spec.Template.Metadata.isEmpty() {
		lost = append(lost, "labels and annotations")
	}
	return lost
}

func (j *job) noteLost(lost []string) {
	if len(lost) > 0 {
		j.note("not carried over: %s", strings.Join(lost, ", "))
	}
}

// serverDefaults are the values that the API server fills in, or that a missing field
// stands for. They are in every exported CronJob, and say nothing of it.
var serverDefaults = map[string][]string{
	"completionMode":                {"NonIndexed"},
	"completions":                   {"1"},
	"dnsPolicy":                     {"ClusterFirst"},
	"enableServiceLinks":            {"true"},
	"hostIPC":                       {"false"},
	"hostNetwork":                   {"false"},
	"hostPID":                       {"false"},
	"imagePullPolicy":               {"Always", "IfNotPresent"}, // by the image's tag
	"manualSelector":                {"false"},
	"parallelism":                   {"1"},
	"podReplacementPolicy":          {"TerminatingOrFailed"},
	"schedulerName":                 {"default-scheduler"},
	"serviceAccount":                {"default"},
	"serviceAccountName":            {"default"},
	"suspend":                       {"false"},
	"terminationGracePeriodSeconds": {"30"},
	"terminationMessagePath":        {"/dev/termination-log"},
	"terminationMessagePolicy":      {"File"},
}

// givenFields returns the names of the fields that are neither empty nor at their default.
func givenFields(groups ...others) []string {
	var given []string
	for _, fields := range groups {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			field := fields[key]
			value := yamlfile.Resolve(&field)
			_, hasNewerName := fields["serviceAccountName"]
			switch {
			case value.Tag == "!!null", value.Value == "" && len(value.Content) == 0:
			case slices.Contains(serverDefaults[key], value.Value):
			case key == "serviceAccount" && hasNewerName: // the server copies one to the other
			default:
				given = append(given, key)
			}
		}
	}
	return given
}
