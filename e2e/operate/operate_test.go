package operate_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
)

const config = `
leader: {role: billing, yield-backoff: 1h}
http:
  token: ${LEADCRON_TOKEN:}
jobs:
  beat: {schedule: "* * * * * *", command: "true"}
  clock: {schedule: "* * * * * *", command: "true"}
  report: {schedule: "-", command: 'echo "$LEADCRON_RUN_ID" >> reports'}
  broken: {schedule: "-", command: "echo disk full >&2; exit 3"}
`

func TestThePrintedManifestsAreEnoughToOperateTwoReplicas(t *testing.T) {
	s := deploy(t, config, nil)
	s.CreatePod("billing-0", "leadcron")
	s.CreatePod("billing-1", "leadcron")
	first := s.start("billing-0")
	first.Await(t, "leadership granted")
	second := s.start("billing-1")
	first.Await(t, "run succeeded", `"beat"`)
	if role := ask[scheduler.Status](s, 0, "status").Roles[0]; role.Leader != "billing-0" || role.Term != 1 || role.Backend != "configmap" {
		t.Fatalf("got %+v", role)
	}

	second.call("GET /api/v1/leader", token, 503)
	second.call("POST /api/v1/jobs/beat/pause", "wrong", 401)
	second.call("POST /api/v1/jobs/beat/pause", token, 200)
	if asked := ask[scheduler.RoleStatus](s, 0, "yield"); asked.Leader != "billing-0" {
		t.Errorf("asked %+v", asked)
	}
	second.AwaitNth(t, 2, "run succeeded", `"clock"`, `"term":2`)
	if beat := ask[scheduler.Status](s, 0, "status").Jobs[0]; !beat.Paused || len(second.Find("run succeeded", `"beat"`)) > 0 {
		t.Errorf("the pause did not survive the failover: %+v", beat)
	}

	report := ask[scheduler.Result](s, 0, "trigger", "report", "--wait")
	if broken := ask[scheduler.Result](s, 1, "trigger", "broken", "--wait"); !strings.Contains(broken.Error, "disk full") {
		t.Errorf("got %+v", broken)
	}
	ask[struct{}](s, 0, "resume", "beat")
	daemon.Eventually(t, "the history to show both terms and the pause", func() bool {
		var seen []string
		for _, r := range ask[[]scheduler.Result](s, 0, "history", "beat") {
			seen = append(seen, r.Identity+" "+string(r.Outcome)+r.Reason)
		}
		return slices.Contains(seen, "billing-0 succeeded") && slices.Contains(seen, "billing-1 skippedpaused") && slices.Contains(seen, "billing-1 succeeded")
	})
	var history []scheduler.Result
	must(t, json.Unmarshal([]byte(first.call("GET /api/v1/history?job=report", token, 200)), &history))
	if len(history) != 1 || history[0] != report || report.Identity != "billing-1" || report.Term != 2 {
		t.Errorf("the history has %+v, and the trigger gave %+v", history, report)
	}
	if scrape := first.call("GET /metrics", "", 200); !strings.Contains(scrape, `leadcron_job_last_run{job_name="broken",outcome="failed",role="billing"} 1`) {
		t.Errorf("the follower's metrics lack the failure:\n%s", scrape)
	}

	// The first replica is sitting out, so the stop leaves no leader.
	second.Stop(t)
	pending := ask[scheduler.Result](s, 0, "trigger", "report")
	third := s.start("billing-1")
	third.Await(t, "run succeeded", `"report"`)
	third.Stop(t)
	first.Stop(t)
	if runs, err := os.ReadFile(s.file("reports")); err != nil || string(runs) != report.ID+"\n"+pending.ID+"\n" {
		t.Errorf("two triggers ran as %q, %v", runs, err)
	}

	pod, err := s.Client.CoreV1().Pods(s.Name).Get(t.Context(), "billing-1", metav1.GetOptions{})
	must(t, err)
	if e := s.awaitEvent("billing-1", "RunFailed"); e.InvolvedObject.UID != pod.UID || e.Type != corev1.EventTypeWarning || !strings.Contains(e.Message, "run broken@") || strings.Contains(e.Message, "disk full") {
		t.Errorf("got %+v", e)
	}
	s.awaitEvent("billing-0", "LeadershipGranted")
	s.awaitEvent("billing-0", "LeadershipRevoked")
	for _, r := range []replica{first, second, third} {
		if lines := slices.Concat(r.Find("forbidden"), r.Find(token)); len(lines) > 0 {
			t.Errorf("%s logged %s", r.Name, lines[0].Text)
		}
	}
}

func TestAReplicaWithNoPodReportsOnTheLease(t *testing.T) {
	s := deploy(t, config, nil)
	s.start("laptop")
	event := s.awaitEvent("leaders-billing", "LeadershipGranted")
	lease, err := s.Client.CoordinationV1().Leases(s.Name).Get(t.Context(), "leaders-billing", metav1.GetOptions{})
	if must(t, err); event.InvolvedObject.UID != lease.UID || !strings.Contains(event.Message, "laptop") {
		t.Errorf("got %+v", event)
	}
}

func TestEventsAreOptional(t *testing.T) {
	s := deploy(t, config, func(role *rbacv1.Role) {
		role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return r.Resources[0] == "events" })
	})
	r := s.start("laptop")
	r.Await(t, "Kubernetes Events are off")
	r.Await(t, "run succeeded")
	ask[scheduler.Result](s, 1, "trigger", "broken", "--wait")
	r.Stop(t)
	if lines := r.Find("forbidden"); len(lines) != 1 {
		t.Errorf("the refusal is in %d lines of the log", len(lines))
	}
}
