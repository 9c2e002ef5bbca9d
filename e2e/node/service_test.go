//go:build node

package node_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/helm"
	"github.com/leadcron/leadcron/scheduler"
)

// service is a Deployment in a namespace of its own. That name is also the role's.
type service struct {
	t                *testing.T
	name, kubeconfig string
	// logs has the output of each pod that follow has seen.
	logs map[string]*daemon.Process
}

func newService(t *testing.T, kubeconfig, name string) *service {
	s := &service{t: t, name: name, kubeconfig: kubeconfig, logs: map[string]*daemon.Process{}}
	s.kubectl("create", "namespace", name)
	s.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.kubectl("get", "pods,jobs,events"))
		}
		s.kubectl("delete", "deployments,jobs", "--all", "--cascade=foreground")
	})
	return s
}

// during returns the service for use in a subtest.
func (s service) during(t *testing.T) *service {
	s.t = t
	return &s
}

func (s *service) kubectlArgs(args ...string) []string {
	return append([]string{"--kubeconfig", s.kubeconfig, "--namespace", s.name}, args...)
}

func (s *service) kubectl(args ...string) string {
	s.t.Helper()
	return run(s.t, cluster.Kubectl(s.t), s.kubectlArgs(args...)...)
}

func (s *service) apply(manifests string) {
	s.t.Helper()
	cmd := exec.Command(cluster.Kubectl(s.t), s.kubectlArgs("apply", "-f", "-")...)
	cmd.Stdin = strings.NewReader(manifests)
	if printed, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%v\n%s", err, printed)
	}
}

func (s *service) install(values string) {
	s.t.Helper()
	must(s.t, s.tryInstall(values))
}

// tryInstall returns an error with all that Helm has printed on standard error.
func (s *service) tryInstall(values string) error {
	s.t.Helper()
	_, err := helm.Run(s.t, "upgrade", s.name, values, "--install", "--kubeconfig", s.kubeconfig, "--namespace", s.name, "--timeout", patience.String())
	return err
}

// pods returns the Deployment's, those that are being deleted too.
func (s *service) pods() []corev1.Pod {
	s.t.Helper()
	var list corev1.PodList
	must(s.t, json.Unmarshal([]byte(s.kubectl("get", "pods", "-l", "app.kubernetes.io/name,!job-name", "-o", "json")), &list))
	return list.Items
}

// awaitRollout returns the pods' names once the old ones are gone.
func (s *service) awaitRollout() (names []string) {
	s.t.Helper()
	s.kubectl("rollout", "status", "deployment/"+s.name, "--timeout", patience.String())
	eventually(s.t, "the old pods to end", func() bool {
		names = nil
		for _, pod := range s.pods() {
			names = append(names, pod.Name)
		}
		return len(names) == 2
	})
	return names
}

// follow begins to read the logs of new pods. It goes on until they end.
func (s *service) follow(pods []string) {
	for _, pod := range pods {
		if s.logs[pod] == nil {
			process, err := daemon.Command{Name: pod, Path: cluster.Kubectl(s.t), Args: s.kubectlArgs("logs", "--follow", pod)}.Launch()
			must(s.t, err)
			s.logs[pod] = process
		}
	}
}

// logged returns the lines with those texts from all pods, in the order of time.
func (s *service) logged(texts ...string) (lines []daemon.Line) {
	for _, log := range s.logs {
		lines = append(lines, log.Find(texts...)...)
	}
	slices.SortStableFunc(lines, func(a, b daemon.Line) int { return a.Time.Compare(b.Time) })
	return lines
}

// operate runs the command line outside the cluster.
func (s *service) operate(args ...string) string {
	s.t.Helper()
	config := daemon.WriteConfig(s.t, s.t.TempDir(), fmt.Sprintf("leader: {role: %s, namespace: %[1]s}", s.name))
	return run(s.t, daemon.Leadcron(s.t), append(args, "-c", config, "--kubeconfig", s.kubeconfig)...)
}

func (s *service) status() (status scheduler.Status) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.operate("status", "-o", "json")), &status))
	return status
}

func (s *service) job(name string) scheduler.JobStatus {
	s.t.Helper()
	for _, job := range s.status().Jobs {
		if job.Name == name {
			return job
		}
	}
	return scheduler.JobStatus{}
}

// awaitResult returns a job's first final result from now on.
func (s *service) awaitResult(name string) scheduler.Result {
	s.t.Helper()
	return s.awaitResultAfter(name, s.job(name).Last)
}

func (s *service) awaitResultAfter(name string, before *scheduler.Result) (result scheduler.Result) {
	s.t.Helper()
	eventually(s.t, "a result of "+name, func() bool {
		last := s.job(name).Last
		if last == nil || !last.Final || before != nil && last.ID == before.ID {
			return false
		}
		result = *last
		return true
	})
	return result
}

// wantEachTickOnce requires that the pods' logs have an unbroken row of the job "tick", which is due every two seconds.
func (s *service) wantEachTickOnce() {
	s.t.Helper()
	lines := s.logged(`"run succeeded"`, `"job":"tick"`)
	if len(lines) < 5 {
		s.t.Fatalf("there are only %d runs", len(lines))
	}
	for i := 1; i < len(lines); i++ {
		if step := lines[i].Instant("tick").Sub(lines[i-1].Instant("tick")); step != 2*time.Second {
			s.t.Errorf("these runs follow each other:\n%s\n%s", lines[i-1].Text, lines[i].Text)
		}
	}
	s.t.Logf("%d ticks in a row, in terms %d to %d", len(lines), lines[0].Int("term"), lines[len(lines)-1].Int("term"))
}
