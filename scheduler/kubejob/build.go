package kubejob

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// The labels of a Job and of its pods, and the annotations of a Job. They are a stored format.
const (
	roleLabel = "leadcron/role"
	jobLabel  = "leadcron/job"
	taskLabel = "leadcron/task"
	// runLabel is the Job's name.
	runLabel = "leadcron/run"

	runIDAnnotation = "leadcron/run-id"
	// termAnnotation is the term that created the Job.
	termAnnotation = "leadcron/term"
	keepAnnotation = "leadcron/keep"
	// ttlAnnotation is the ttlSecondsAfterFinished of the template.
	ttlAnnotation = "leadcron/ttl-seconds"
	// holdAnnotation is a time before which the Job must stay.
	holdAnnotation = "leadcron/hold-until"
	// stopAnnotation says why a leader has ended the Job: stoppedByCancel, or a refusal of its pod.
	stopAnnotation  = "leadcron/stopped"
	stoppedByCancel = "cancelled"
)

// maxNameStem leaves room, within a host name's 63 characters, for the hash, the attempt and a pod's index.
const maxNameStem = 32

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf returns the name of an attempt's Job. It is a stored format.
func nameOf(a *remote.Attempt) string {
	stem := notInName.ReplaceAllString(strings.ToLower(a.Job), "-")
	stem = strings.Trim(stem[:min(len(stem), maxNameStem)], "-")
	sum := sha256.Sum256([]byte(a.Term.Role + "/" + a.RunID))
	name := fmt.Sprintf("%s-%x", stem, sum[:8])
	if a.Number > 1 {
		name += "-" + strconv.Itoa(a.Number)
	}
	return name
}

// labelValue drops what a name may end in, and a label may not.
func labelValue(name string) string { return strings.TrimRight(name, "-_.") }

// buildJob returns an attempt's Job. It changes nothing of from.
func buildJob(from *batchv1.JobTemplateSpec, t Template, a *remote.Attempt) *batchv1.Job {
	from = from.DeepCopy()
	job := &batchv1.Job{Spec: from.Spec}
	job.Name, job.Namespace = nameOf(a), t.Namespace

	labels := map[string]string{roleLabel: a.Term.Role, jobLabel: labelValue(a.Job), runLabel: job.Name}
	if a.Task != "" {
		labels[taskLabel] = labelValue(a.Task)
	}
	job.Labels = with(from.Labels, labels)
	job.Spec.Template.Labels = with(job.Spec.Template.Labels, labels)
	job.Annotations = with(from.Annotations, map[string]string{
		runIDAnnotation: a.RunID, termAnnotation: strconv.FormatUint(a.Term.Number, 10), keepAnnotation: strconv.Itoa(t.Keep),
	})

	if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, ttlAnnotation, strconv.Itoa(int(*ttl)))
		job.Spec.TTLSecondsAfterFinished = nil
	}
	// The cluster enforces the timeout, so that it holds while there is no leader.
	timeout := int64(math.Ceil(a.Timeout.Seconds()))
	if own := job.Spec.ActiveDeadlineSeconds; timeout > 0 && (own == nil || *own > timeout) {
		job.Spec.ActiveDeadlineSeconds = &timeout
	}

	pod := &job.Spec.Template.Spec
	if pod.RestartPolicy == "" {
		pod.RestartPolicy = corev1.RestartPolicyNever
	}
	addVariables(pod.InitContainers, a.Environ)
	addVariables(pod.Containers, a.Environ)
	return job
}

func with(base, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// addVariables puts the run's variables first, so that a container's own can refer to them.
func addVariables(containers []corev1.Container, environ []string) {
	var ours []corev1.EnvVar
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		// The kubelet would read $(NAME) in a payload as a reference, and reads $$ as $.
		ours = append(ours, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")})
	}
	isOurs := func(v corev1.EnvVar) bool {
		return slices.ContainsFunc(ours, func(own corev1.EnvVar) bool { return own.Name == v.Name })
	}
	for i := range containers {
		containers[i].Env = slices.Concat(ours, slices.DeleteFunc(containers[i].Env, isOurs))
	}
}
