//go:build node

package node_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
)

// The lease is so long that no takeover can come from its end, and no slow pod misses a renewal.
const values = `
image: ` + currentImage + `
mountedSecrets: [greeting]
scripts:
  hello.sh: |
    #!/bin/sh
    echo "$(cat /run/secrets/greeting/text), $(whoami)"
  steps.sh: |
    #!/bin/sh
    step=$(cat "$LEADCRON_CHECKPOINT")
    # The run cannot end before it has had a second leader.
    until [ "${step#* }" != "" ] && [ "${step#* }" != "$LEADCRON_TERM" ]; do
      number=${step%% *}
      echo "step $((number + 1))"
      step="$((number + 1)) $LEADCRON_TERM"
      echo "$step" > "$LEADCRON_CHECKPOINT"
      sleep 2
    done
    echo "resumed after step ${step%% *}"
config:
  leader: {lease-duration: 20m, renew-deadline: 15m}
  log: {format: json}
  jobs:
    tick: {schedule: "*/2 * * * * *", catch-up: all, overlap: queue, command: ["true"]}
    hello: {schedule: "-", command: ./hello.sh}
    steps: {schedule: "-", on-interrupt: resume, command: ./steps.sh}
    batch:
      schedule: "-"
      kubernetes: {spec: {backoffLimit: 0, template: {spec: {securityContext: &pod {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}, containers: [
        {name: main, image: "` + baseImage + `", command: [sh, -c, 'echo "made $LEADCRON_RUN_ID"'],
         securityContext: &container {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}}
    greedy:
      schedule: "-"
      kubernetes: {spec: {backoffLimit: 0, template: {spec: {securityContext: *pod, containers: [
        {name: main, image: "` + baseImage + `", command: [dd, if=/dev/zero, of=/dev/null, bs=200M, count=1],
         securityContext: *container, resources: {limits: {memory: 32Mi}}}]}}}}
`

func TestOnARealNode(t *testing.T) {
	kubeconfig := startCluster(t)
	t.Run("chart", func(t *testing.T) {
		s := newService(t, kubeconfig, "billing")
		s.kubectl("create", "secret", "generic", "greeting", "--from-literal=text=hello")
		s.install(values)
		s.follow(s.awaitRollout())
		t.Run("script and secret", func(t *testing.T) { scriptReadsItsSecret(s.during(t)) })
		t.Run("token", func(t *testing.T) { readNeedsTheToken(s.during(t)) })
		t.Run("mistyped schedule", func(t *testing.T) { mistypedScheduleChangesNothing(s.during(t)) })
		t.Run("reload", func(t *testing.T) { editReloads(s.during(t)) })
		t.Run("rollout", func(t *testing.T) { rolloutLosesNothing(s.during(t)) })
		t.Run("Jobs", func(t *testing.T) { jobsEndWithTheirCause(s.during(t)) })
		t.Run("killed container", func(t *testing.T) { killedLeaderIsReplaced(s.during(t)) })
	})
	t.Run("upgrade", func(t *testing.T) { upgradeLosesNoTick(newService(t, kubeconfig, "older")) })
	t.Run("example", func(t *testing.T) { exampleHandsOver(newService(t, kubeconfig, "leader-election")) })
}

func scriptReadsItsSecret(s *service) {
	s.awaitResult("tick")
	s.kubectl("exec", "deploy/billing", "--", "leadcron", "trigger", "hello", "--wait")
	eventually(s.t, "the script's greeting", func() bool { return len(s.logged(`"hello, leadcron"`)) == 1 })
}

// readNeedsTheToken follows the chart's notes. It asks a pod's own address, as any other pod could.
func readNeedsTheToken(s *service) {
	const noToken, token = "Accept: */*", "token-of-the-test"
	wantAnswer := func(path, header, want string) {
		// wget prints the status of a refusal, and then fails.
		const get = `wget -q -O - --header "$0" "$1" 2>&1 || true`
		pod := s.pods()[0]
		answer := s.kubectl("exec", pod.Name, "--", "sh", "-c", get, header, "http://"+pod.Status.PodIP+":8080"+path)
		if !strings.Contains(answer, want) {
			s.t.Errorf("%s with %s: got %q, want %q", path, header, answer, want)
		}
	}
	wantAnswer("/api/v1/status", noToken, "401 Unauthorized")
	wantAnswer("/metrics", noToken, "leadcron_leader")

	s.kubectl("create", "secret", "generic", "billing", "--from-literal=LEADCRON_TOKEN="+token)
	s.kubectl("rollout", "restart", "deployment/billing")
	s.followRollout()
	s.awaitResult("tick")
	wantAnswer("/api/v1/status", noToken, "401 Unauthorized")
	wantAnswer("/api/v1/status", "Authorization: Bearer "+token, `"steps"`)
}

// mistypedScheduleChangesNothing also changes the log's level, which would replace the pods.
func mistypedScheduleChangesNothing(s *service) {
	objects := func() string {
		return s.kubectl("get", "configmap", "billing", "-o", "jsonpath={.metadata.resourceVersion}") + " " +
			s.kubectl("get", "deployment", "billing", "-o", "jsonpath={.metadata.generation}") + " " + strings.Join(s.awaitRollout(), " ")
	}
	before := objects()
	mistyped := strings.Replace(values, "log: {", "log: {level: debug, ", 1) + `    added: {schedule: "@hourli", command: ["true"]}`
	if err := s.tryInstall(mistyped); err == nil || !strings.Contains(err.Error(), "leadcron.yaml:") || !strings.Contains(err.Error(), "@hourli") {
		s.t.Errorf("the upgrade gave %v", err)
	}
	if after := objects(); after != before {
		s.t.Errorf("the ConfigMap's version, the Deployment's generation and the pods were %s, and are %s", before, after)
	}
	s.awaitResult("tick")
}

func editReloads(s *service) {
	before := s.awaitRollout()
	s.install(values + `    added: {schedule: "*/5 * * * * *", command: ["true"]}`)
	if result := s.awaitResult("added"); result.Outcome != scheduler.Succeeded {
		s.t.Errorf("the new job's result is %+v", result)
	}
	if after := s.awaitRollout(); !slices.Equal(before, after) {
		s.t.Errorf("the pods %s were replaced by %s", before, after)
	}
	s.install(values)
}

func rolloutLosesNothing(s *service) {
	s.operate("trigger", "steps")
	eventually(s.t, "a few steps", func() bool { return len(s.logged(`"step 3"`)) > 0 })
	run := s.job("steps").Running[0]
	s.kubectl("rollout", "restart", "deployment/billing")
	pods := s.followRollout()

	result := s.awaitResultAfter("steps", nil)
	if result.ID != run.ID || result.Outcome != scheduler.Succeeded || result.Term <= run.Term {
		s.t.Errorf("the run %+v ended as %+v", run, result)
	}
	eventually(s.t, "the new pod's log", func() bool { return len(s.logged("resumed after step")) > 0 })
	// A step whose checkpoint the signal has cut off is not counted as done.
	done, resumed := len(s.logged(`"line":"step `)), s.logged("resumed after step")
	expected := []string{fmt.Sprint("resumed after step ", done), fmt.Sprint("resumed after step ", done-1)}
	if len(resumed) != 1 || !slices.Contains(expected, resumed[0].Str("line")) {
		s.t.Errorf("after %d steps, the log has %v", done, resumed)
	}
	if last := s.awaitResult("tick"); !slices.Contains(pods, last.Identity) {
		s.t.Errorf("%s leads, and the new pods are %s", last.Identity, pods)
	}
	s.wantEachTickOnce()
}

func (s *service) followRollout() []string {
	pods := s.awaitRollout()
	s.follow(pods)
	return pods
}

func jobsEndWithTheirCause(s *service) {
	s.operate("trigger", "batch")
	s.operate("trigger", "greedy")
	result := s.awaitResultAfter("batch", nil)
	if result.Outcome != scheduler.Succeeded {
		s.t.Errorf("the result is %+v", result)
	}
	eventually(s.t, "the pod's output", func() bool {
		printed, _ := exec.Command(cluster.Kubectl(s.t), s.kubectlArgs("exec", "deploy/billing", "--", "leadcron", "logs", "batch")...).Output()
		return strings.Contains(string(printed), "made "+result.ID)
	})
	if result := s.awaitResultAfter("greedy", nil); result.Outcome != scheduler.Failed || !strings.Contains(result.Error, "run out of memory") {
		s.t.Errorf("the result is %+v", result)
	}
}

// killedLeaderIsReplaced needs a signal from outside the container, since its first process ignores SIGKILL from within.
func killedLeaderIsReplaced(s *service) {
	before := s.status().Roles[0]
	kill := fmt.Sprintf(`for p in $(pidof leadcron); do if grep -q POD_NAME=%s /proc/$p/environ; then kill -KILL $p; fi; done`, before.Leader)
	run(s.t, cluster.Kubectl(s.t), "--kubeconfig", s.kubeconfig, "run", "killer", "--image", baseImage, "--restart=Never", "--privileged",
		"--overrides", `{"spec": {"hostPID": true}}`, "--", "sh", "-c", kill)
	eventually(s.t, "the next term", func() bool { return s.status().Roles[0].Term > before.Term })
	s.awaitResult("tick")
	for _, pod := range s.pods() {
		container := pod.Status.ContainerStatuses[0]
		end := container.State.Terminated
		if end == nil {
			end = container.LastTerminationState.Terminated
		}
		if killed := end != nil && end.ExitCode == 137; killed != (pod.Name == before.Leader) {
			s.t.Errorf("%s led, and the container of %s is %+v", before.Leader, pod.Name, container)
		}
	}
}

// upgradeLosesNoTick gives each release the manifests that it prints itself.
func upgradeLosesNoTick(s *service) {
	config := daemon.WriteConfig(s.t, s.t.TempDir(), `
leader: {role: older, lease-duration: 20m, renew-deadline: 15m}
jobs:
  tick: {schedule: "*/2 * * * * *", catch-up: all, overlap: queue, command: ["true"]}
  resting: {schedule: "@yearly", command: ["true"]}
`)
	deploy := func(program, image string) []string {
		manifests := run(s.t, program, "manifests", "--name", s.name, "--image", image, "-c", config)
		s.apply(strings.Replace(manifests, "- --listen", "- --log-format=json\n            - --listen", 1))
		return s.followRollout()
	}
	deploy(daemon.FirstRelease(s.t), firstReleaseImage)
	eventually(s.t, "a few ticks", func() bool { return len(s.logged(`"run succeeded"`)) > 3 })
	s.kubectl("exec", "deploy/older", "--", "leadcron", "pause", "resting")

	pods := deploy(daemon.Leadcron(s.t), currentImage)
	if last := s.awaitResult("tick"); !slices.Contains(pods, last.Identity) || !s.job("resting").Paused {
		s.t.Errorf("%s leads, the new pods are %s, and the paused job is %+v", last.Identity, pods, s.job("resting"))
	}
	s.wantEachTickOnce()
}

// exampleHandsOver follows the walkthrough in docs/kubernetes.md.
func exampleHandsOver(s *service) {
	s.kubectl("apply", "-k", "../../examples/leader-election/deploy")
	pods := s.awaitRollout()
	holder := func() string {
		return s.kubectl("get", "configmap", "leader", "--ignore-not-found", "-o", `jsonpath={.data.leader\.id\.world}`)
	}
	eventually(s.t, "a leader", func() bool { return slices.Contains(pods, holder()) })
	first := holder()
	ask := func(pod, method string) string {
		address := s.kubectl("get", "pod", pod, "-o", "jsonpath={.status.podIP}")
		request := fmt.Sprintf(`(printf '%s / HTTP/1.0\r\n\r\n'; sleep 3) | nc %s 8080`, method, address)
		name := strings.ToLower(method) + "-" + pod
		client := []string{"--kubeconfig", s.kubeconfig}
		run(s.t, cluster.Kubectl(s.t), append(client, "run", name, "--image", baseImage, "--restart=Never", "--", "sh", "-c", request)...)
		run(s.t, cluster.Kubectl(s.t), append(client, "wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/"+name, "--timeout", patience.String())...)
		return run(s.t, cluster.Kubectl(s.t), append(client, "logs", name)...)
	}
	wantAnswer := func(pod, method, want string) {
		if answer := ask(pod, method); !strings.Contains(answer, want) {
			s.t.Errorf("%s to %s: got %q, want %q", method, pod, answer, want)
		}
	}
	wantAnswer(first, "GET", "I am the leader of the 'world'")
	wantAnswer(first, "PUT", "Leadership revoked")
	second := pods[1-slices.Index(pods, first)]
	eventually(s.t, "the other pod to lead", func() bool { return holder() == second })
	wantAnswer(second, "GET", "I am the leader of the 'world'")
}
