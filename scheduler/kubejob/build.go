package kubejob

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// The labels of a Job and of its pods, and the annotations of a Job. They are a stored format.
const (
	roleLabel = "leadcron/role"
	jobLabel  = "leadcron/job"
	taskLabel = "leadcron/task"
	// runLabel is the Job's name.
	runLabel = "leadcron/run"

	runIDAnnotation = "leadcron/run-id"
	// originAnnotation names the ledger, and claimAnnotation is when the run was first claimed in it.
	// A Job of the second release has neither.
	originAnnotation = "leadcron/origin"
	claimAnnotation  = "leadcron/claimed"
	// deadlineAnnotation is when the attempt's timeout ends.
	deadlineAnnotation = "leadcron/deadline"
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

// Each Job has a TTL, since policies ask for one and since no leader may come to clean it up.
// It is long, because a Job that the cluster deletes while there is no leader loses its result.
const (
	// defaultTTL is for a template that has none.
	defaultTTL = 30 * 24 * time.Hour
	leastTTL   = 7 * 24 * time.Hour
)

// trackingKeys are the labels and the annotation by which Argo CD knows an application's
// objects. It prunes one that has them and is not in git, unless that has an owner, as a pod does.
var trackingKeys = []string{"app.kubernetes.io/instance", "argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id"}

// labelValue drops what a name may end in, and a label may not.
func labelValue(name string) string { return strings.TrimRight(name, "-_.") }

// buildJob returns an attempt's Job. It changes nothing of from.
func (f *follower) buildJob(from *batchv1.JobTemplateSpec) *batchv1.Job {
	a := f.attempt
	from = from.DeepCopy()
	job := &batchv1.Job{Spec: from.Spec}
	job.Name, job.Namespace = f.name, f.site.namespace

	labels := map[string]string{roleLabel: a.Term.Role, jobLabel: labelValue(a.Job), runLabel: job.Name}
	if a.Task != "" {
		labels[taskLabel] = labelValue(a.Task)
	}
	job.Labels = with(from.Labels, labels)
	job.Spec.Template.Labels = with(job.Spec.Template.Labels, labels)
	job.Annotations = with(from.Annotations, map[string]string{
		runIDAnnotation: a.RunID, termAnnotation: strconv.FormatUint(a.Term.Number, 10), keepAnnotation: strconv.Itoa(f.template.Keep),
		originAnnotation: a.Term.Origin(), claimAnnotation: claimOf(a),
	})
	for _, key := range trackingKeys {
		delete(job.Labels, key)
		delete(job.Annotations, key)
	}
	setTTL(job)
	if !f.deadline.IsZero() {
		setDeadline(job, f.deadline)
	}

	pod := &job.Spec.Template.Spec
	if pod.RestartPolicy == "" {
		pod.RestartPolicy = corev1.RestartPolicyNever
	}
	addVariables(pod.InitContainers, a.Environ)
	addVariables(pod.Containers, a.Environ)
	return job
}

// setTTL leaves a short TTL of the template to the leader, which waits until the result is recorded.
func setTTL(job *batchv1.Job) {
	ttl := int32(defaultTTL.Seconds())
	if own := job.Spec.TTLSecondsAfterFinished; own != nil {
		job.Annotations[ttlAnnotation] = strconv.Itoa(int(*own))
		ttl = max(*own, int32(leastTTL.Seconds()))
	}
	job.Spec.TTLSecondsAfterFinished = &ttl
}

// setDeadline tells later leaders, and also the cluster, so that it holds while there is no leader.
func setDeadline(job *batchv1.Job, deadline time.Time) {
	job.Annotations[deadlineAnnotation] = deadline.UTC().Format(time.RFC3339Nano)
	left := max(int64(math.Ceil(time.Until(deadline).Seconds())), 0)
	if own := job.Spec.ActiveDeadlineSeconds; own == nil || *own > left {
		job.Spec.ActiveDeadlineSeconds = &left
	}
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
