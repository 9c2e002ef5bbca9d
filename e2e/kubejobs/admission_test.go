package kubejobs_test

import (
	"context"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// creationsOf matches each request that creates "jobs" or "pods".
func creationsOf(kind string) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"v1"}, Resources: []string{kind}},
	}
}

func (s site) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Name}}
}

func plainPod() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "none"}}}
}

// awaitRefusal waits until the server answers the creation of a plain one of "jobs" or "pods" with this text.
func (s site) awaitRefusal(kind, text string) {
	name, dryRun := metav1.ObjectMeta{Name: "probe"}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	daemon.Eventually(s.t, "the refusal "+text, func() bool {
		var err error
		if kind == "pods" {
			_, err = s.Client.CoreV1().Pods(s.Name).Create(s.t.Context(), &corev1.Pod{ObjectMeta: name, Spec: plainPod()}, dryRun)
		} else {
			job := &batchv1.Job{ObjectMeta: name}
			job.Spec.Template.Spec = plainPod()
			_, err = s.Client.BatchV1().Jobs(s.Name).Create(s.t.Context(), job, dryRun)
		}
		return err != nil && strings.Contains(err.Error(), text)
	})
}

// demand has an admission policy refuse new "jobs" or "pods" for which the rule is false.
func (s site) demand(kind, rule, message string) {
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}
	policy.Spec.Validations = []admissionv1.Validation{{Expression: rule, Message: message}}
	policy.Spec.MatchConstraints = &admissionv1.MatchResources{
		NamespaceSelector: s.selector(), ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: creationsOf(kind)}},
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: policy.ObjectMeta}
	binding.Spec.PolicyName, binding.Spec.ValidationActions = s.Name, []admissionv1.ValidationAction{admissionv1.Deny}
	_, err := s.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Create(s.t.Context(), policy, metav1.CreateOptions{})
	must(s.t, err)
	_, err = s.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Create(s.t.Context(), binding, metav1.CreateOptions{})
	must(s.t, err)
	s.awaitRefusal(kind, message)
}

// breakWebhook puts a webhook before new "jobs" or "pods", with a certificate that the API server does not trust.
func (s site) breakWebhook(kind string) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.t.Cleanup(server.Close)
	hooks := s.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := hooks.Create(s.t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "policy.example.com", ClientConfig: admissionv1.WebhookClientConfig{URL: &server.URL},
			Rules: []admissionv1.RuleWithOperations{creationsOf(kind)}, NamespaceSelector: s.selector(),
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, hooks.Delete(context.Background(), s.Name, metav1.DeleteOptions{})) })
	s.awaitRefusal(kind, "failed calling webhook")
}

// fillQuota allows none of a resource, until the test calls free.
func (s site) fillQuota(limited corev1.ResourceName) (free func()) {
	quotas := s.Client.CoreV1().ResourceQuotas(s.Name)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	quota.Spec.Hard = corev1.ResourceList{limited: resource.MustParse("0")}
	_, err := quotas.Create(s.t.Context(), quota, metav1.CreateOptions{})
	must(s.t, err)
	daemon.Eventually(s.t, "the quota to apply", func() bool {
		quota, err = quotas.Get(s.t.Context(), "team", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
	return func() { must(s.t, quotas.Delete(s.t.Context(), "team", metav1.DeleteOptions{})) }
}

func TestQuotaIsAFailureThatQuotesIt(t *testing.T) {
	for _, limited := range []corev1.ResourceName{"count/jobs.batch", "pods"} {
		t.Run(string(limited), func(t *testing.T) {
			s := newSite(t, onePod)
			s.fillQuota(limited)
			leader := s.lead()
			s.operate("trigger", "export")
			leader.Await(t, "run failed", "exceeded quota: team")
		})
	}
}

func TestRefusalByAdmissionIsAFailureThatQuotesIt(t *testing.T) {
	s := newSite(t, onePod)
	s.demand("pods", "false", "images must be signed")
	leader := s.lead()
	s.operate("trigger", "export")
	leader.Await(t, "run failed", "its pod was refused", "images must be signed")
}

func TestRefusalThatHasPassedDoesNotEndARunWhosePodIsDrained(t *testing.T) {
	s := newSite(t, "kubernetes: {spec: {"+podTemplate+"}}")
	free := s.fillQuota("pods")
	// With no leader, nothing can end the run while the quota is full.
	first := s.lead()
	job := s.trigger(first, 1)
	first.Stop(t)
	daemon.Eventually(t, "a refusal of the pod", func() bool {
		events, err := s.Client.CoreV1().Events(s.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
		return err == nil && len(events.Items) > 0
	})
	free()
	drained := s.podOf(job).Name
	leader := s.start("b")
	s.followed(leader, 1)

	s.RemovePod(drained)
	daemon.Eventually(t, "another pod, or the run's end", func() bool {
		pods := s.podsOf(job)
		return len(pods) == 1 && pods[0].Name != drained || len(leader.Find("run failed")) > 0
	})
	if failures := leader.Find("run failed"); len(failures) > 0 {
		t.Fatal(failures[0].Str("err"))
	}
	s.setPod(job, succeeds)
	leader.Await(t, "run succeeded")
}

func TestTimeoutEndsARunWhoseJobCannotBeCreated(t *testing.T) {
	s := newSite(t, "timeout: 2s, "+onePod)
	s.breakWebhook("jobs")
	leader := s.lead()
	s.operate("trigger", "export")
	leader.Await(t, "timed-out", "failed calling webhook")
}

func TestCancelEndsARunWhoseJobCannotBeCreated(t *testing.T) {
	s := newSite(t, onePod)
	s.breakWebhook("jobs")
	leader := s.lead()
	s.operate("trigger", "export")
	s.awaitStuck("failed calling webhook")
	s.operate("cancel", "export")
	leader.Await(t, "run cancelled")
}

func TestWebhookOnPodsThatIsDownMakesTheRunStuck(t *testing.T) {
	s := newSite(t, onePod)
	s.breakWebhook("pods")
	s.trigger(s.lead(), 1)
	s.awaitStuck(`failed calling webhook "policy.example.com"`)
}

func TestJobPassesAPolicyThatWantsATTLOrAnOwner(t *testing.T) {
	for name, keys := range map[string]string{"none of its own": "", "its own": "ttlSecondsAfterFinished: 0, "} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "kubernetes: {spec: {"+keys+podTemplate+"}}")
			s.demand("jobs", "has(object.spec.ttlSecondsAfterFinished) || has(object.metadata.ownerReferences)", "Jobs must be cleaned up")
			leader := s.lead()
			s.operate("trigger", "export")
			daemon.Eventually(t, "a Job, or a failure", func() bool { return len(s.jobs())+len(leader.Find("run failed")) > 0 })
			if failures := leader.Find("run failed"); len(failures) > 0 {
				t.Fatal(failures[0].Str("err"))
			}
		})
	}
}

func TestJobCarriesNoTrackingLabelOfItsTemplate(t *testing.T) {
	s := newSite(t, "kubernetes: {from-cron-job: nightly}")
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: batchv1.CronJobSpec{Schedule: "0 0 29 2 *"}}
	template := &cronJob.Spec.JobTemplate
	template.Labels = map[string]string{"app.kubernetes.io/instance": "shop", "argocd.argoproj.io/instance": "shop", "team": "data"}
	template.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "shop:batch/CronJob:shop/nightly"}
	template.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: plainPod()}
	_, err := s.Client.BatchV1().CronJobs(s.Name).Create(t.Context(), cronJob, metav1.CreateOptions{})
	must(t, err)

	pod := s.podOf(s.trigger(s.lead(), 1))
	job := s.jobs()[0]
	tracked := job.Labels["app.kubernetes.io/instance"] + job.Labels["argocd.argoproj.io/instance"] + job.Annotations["argocd.argoproj.io/tracking-id"]
	if tracked != "" || job.Labels["team"] != "data" {
		t.Errorf("the Job has %v and %v", job.Labels, job.Annotations)
	}
	// A NetworkPolicy may select by it.
	if pod.Labels["app.kubernetes.io/instance"] != "shop" {
		t.Errorf("the pod has %v", pod.Labels)
	}
}
