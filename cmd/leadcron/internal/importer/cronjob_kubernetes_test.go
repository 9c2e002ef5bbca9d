package importer_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

// awkward has what a config would read in another way than kubectl does.
const awkward = `kind: CronJob
metadata: {name: a, namespace: shop}
spec:
  schedule: "@daily"
  failedJobsHistoryLimit: 7
  jobTemplate:
    metadata: {labels: {team: a}}
    spec:
      backoffLimit: 2
      template:
        metadata:
          creationTimestamp: null
          labels: {command: "${A}", version: "1.10", "<<": x}
          annotations: {day: 2026-01-02, answer: "yes", empty: "", none: "null"}
        spec:
          restartPolicy: Never
          initContainers:
            - &base
              name: first
              image: busybox
              command: [sh, -c, "echo ${A} $$ $(A)"]
              args:
                - |
                  two
                   lines
              env: [{name: A, value: "$(B) $$(B) ${B} $$${B} $"}, {name: B, value: "007"}]
              resources: {limits: {cpu: 0.5, memory: 1Gi}}
          containers:
            - {<<: *base, name: second, volumeMounts: [{name: v, mountPath: /v, readOnly: yes}]}
          volumes: [{name: v, secret: {secretName: s, defaultMode: 0440}}, {name: e, emptyDir: {}}]
`

func TestKubernetesJobHasTheSpecThatKubectlReads(t *testing.T) {
	var want batchv1.CronJob
	if err := kubeyaml.Unmarshal([]byte(awkward), &want); err != nil {
		t.Fatal(err)
	}
	got := mustImport(t, awkward, asJobs)
	job := got.job("a")
	if !equality.Semantic.DeepEqual(*job.Kubernetes.Spec, want.Spec.JobTemplate.Spec) {
		t.Errorf("got\n%v\nwant\n%v\nfrom\n%s", job.Kubernetes.Spec, &want.Spec.JobTemplate.Spec, got.text)
	}
	equal(t, job.Kubernetes.Namespace, "shop")
	equal(t, job.Kubernetes.Keep, 7)
	equal(t, job.Retries, nil) // the Job controller retries
	equal(t, job.Overlap, "allow")
	got.wantWarnings("labels and annotations of the Job itself")
}

func TestKubernetesJobNeedsACronJobWithAValidSpec(t *testing.T) {
	for text, want := range map[string]string{
		"@daily /a":                      "are for CronJobs",
		cronJob(daily, "{imagee: typo}"): `jobs.a.kubernetes.spec: unknown field "template.spec.containers[0].imagee"`,
	} {
		if _, err := importOne("in", []byte(text), asJobs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSwitchNamesAWindowWithNoTick(t *testing.T) {
	named := func(metadata, spec string) string {
		return strings.Replace(cronJob(spec, "{image: i}"), "{name: a}", metadata, 1) + "---\n"
	}
	manifests := named("{name: a, namespace: eu}", `schedule: "*/20 * * * *"`) +
		named("{name: b, namespace: eu}", `schedule: "50 9 * * *", timeZone: Europe/Berlin`) +
		named("{name: c, namespace: us}", daily) +
		named("{name: idle, namespace: us}", `schedule: "* * * * *", suspend: true`)

	steps := strings.Join(mustImport(t, manifests, asJobs).steps, "\n")
	for _, want := range []string{"--switch-at T", "kubectl patch cronjob a b -n eu -p", "kubectl delete cronjob c -n us"} {
		if !strings.Contains(steps, want) {
			t.Errorf("the steps lack %q:\n%s", want, steps)
		}
	}

	got := mustImport(t, manifests, importer.Options{As: importer.AsKubernetesJob, SwitchAt: "2431-01-06T09:00Z"})
	equal(t, got.job("c").NotBefore, "2431-01-06T09:00:00Z")
	if want := "after 2431-01-06T08:50:00Z and before 2431-01-06T09:00:00Z"; !strings.Contains(got.text, want) {
		t.Errorf("the steps lack %q:\n%s", want, got.text)
	}
}
