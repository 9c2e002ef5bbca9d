package roles_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

var sixRoles = []string{"billing", "reports", "mail", "search", "export", "cleanup"}

func jobInEach(roles []string) map[string]string {
	jobs := map[string]string{}
	for _, role := range roles {
		jobs[role+"-job"] = role
	}
	return jobs
}

func TestSixRolesSettleAtTwoEachThroughARolloutAndACrash(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *service{"kubernetes": onKubernetes, "postgres": onPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			s.configure(sixRoles, jobInEach(sixRoles))
			s.grant(dropNone)
			s.start().AwaitNth(t, len(sixRoles), "leadership granted")
			s.start()
			s.start()
			s.settle("the start", 2, 2, 2)
			if moved := len(s.all[0].Find("leadership revoked")); moved != 4 {
				t.Errorf("%d roles moved, and 4 are enough", moved)
			}

			for _, old := range s.all {
				s.start()
				old.Stop(t)
			}
			s.settle("the rollout", 2, 2, 2)

			s.all[3].Kill()
			s.start()
			s.settle("the crash", 2, 2, 2)
			for job := range jobInEach(sixRoles) {
				s.wantEachTickOnce(job)
			}
			for _, p := range s.all {
				if lines := slices.Concat(p.Find(`"ERROR"`), p.Find("forbidden")); len(lines) > 0 {
					t.Errorf("%s logged %s", p.Name, lines[0].Text)
				}
			}
		})
	}
}

// The Role here lacks the rules for watches with no name, so each role has its own.
func TestBalanceLeavesSpringsRolesAloneAndNeedsNoWideWatch(t *testing.T) {
	t.Parallel()
	s := onKubernetes(t)
	s.ns.CreatePod("spring")
	keys := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "leaders"}, Data: map[string]string{}}
	for _, role := range sixRoles[2:] {
		keys.Data["leader.id."+role] = "spring"
	}
	_, err := s.ns.Client.CoreV1().ConfigMaps(s.ns.Name).Create(t.Context(), keys, metav1.CreateOptions{})
	must(t, err)
	s.configure(sixRoles, jobInEach(sixRoles[:2]))
	s.grant(func(rule rbacv1.PolicyRule) bool { return slices.Equal(rule.Verbs, []string{"list", "watch"}) })

	s.start().AwaitNth(t, 2, "leadership granted")
	s.start()
	s.settle("the start", 1, 1)
	for _, role := range s.status().Roles[2:] {
		if role.Leader != "spring" || !role.Foreign || role.Term != 0 {
			t.Errorf("Spring's role is %+v", role)
		}
	}
	s.ns.SetReady("spring", false)
	s.settle("Spring's end", 3, 3)
}

func TestOperatorsReachEachRole(t *testing.T) {
	t.Parallel()
	s := onKubernetes(t)
	s.configure(sixRoles[:2], jobInEach(sixRoles[:2]))
	s.grant(dropNone)
	first := s.start()
	s.awaitTick("reports-job")
	wantMatch := func(text, pattern string) {
		t.Helper()
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("want %s in:\n%s", pattern, text)
		}
	}
	get := func(path string) string {
		response, err := http.Get("http://" + first.Await(t, `"listening"`).Str("address") + path)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}

	wantMatch(s.operate("trigger", "reports-job", "--wait", "-o", "json"), `"role": "reports"`)
	wantMatch(s.operate("pause", "reports-job"), `^paused reports-job\n$`)
	wantMatch(s.operate("status"), `(?s)\nbilling +replica-1 .*\nreports +replica-1 .*\nreports +reports-job +\* \* \* \* \* \* +paused`)
	wantMatch(s.operate("history", "reports-job"), `ROLE .*\nreports +reports-job .* succeeded`)
	wantMatch(s.operate("history", "--terms", "--role", "reports"), `^ROLE .*\nreports +1 +replica-1 .*\n$`)
	wantMatch(get("/api/v1/status"), `"name":"billing-job","role":"billing".*"name":"reports-job","role":"reports"`)
	wantMatch(get("/api/v1/leader?role=reports"), `"role":"reports","isLeader":true`)
	wantMatch(get("/api/v1/history?role=mail"), `no role \\"mail\\" here`)
	wantMatch(get("/metrics"), `leadcron_job_paused{job_name="reports-job",role="reports"} 1`)

	second := s.start()
	s.settle("the second start", 1, 1)
	wantMatch(s.operate("yield", "reports"), "asked replica-2 to yield role reports")
	second.Await(t, "leadership revoked")
	s.settle("the yield", 2, 0)
}

func TestAJobLeavesARoleThatTheFirstReleaseLeads(t *testing.T) {
	t.Parallel()
	s, roles := onFiles(t), sixRoles[:2]
	s.configure(roles[:1], map[string]string{"report": "billing"})
	old := s.startBinary(daemon.FirstRelease(t))
	s.awaitTick("report")

	s.configure(roles, map[string]string{"report": "reports", "added": "reports"})
	newer := s.start()
	newer.Await(t, "waits to arrive")
	if status := s.operate("status"); !strings.Contains(status, `job "report" has yet to arrive in role "reports": role "billing" has not given it up`) {
		t.Errorf("the status is:\n%s", status)
	}
	s.awaitTick("report")
	old.Stop(t)
	newer.Await(t, "has arrived from another role")
	s.awaitTick("report")
	s.wantEachTickOnce("report")
}
