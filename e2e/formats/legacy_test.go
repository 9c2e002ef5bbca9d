//go:build linux

package formats_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
)

// This file has an earlier release write a ledger, for migration_test.go.

// origin is an earlier release, and the format that it writes.
type origin struct {
	name, commit string
	format       int
	// setting is a line of its leader section.
	setting string
}

// isFirst says that it has no stored jobs, checkpoints or Kubernetes Jobs.
func (o origin) isFirst() bool { return o.commit == daemon.FirstReleaseCommit }

// legacy is what the leader of an earlier release has left when it was killed, and the requests made since.
type legacy struct {
	origin
	kind string
	// dir has the records.
	dir string
	// status and history are that release's own reading of them.
	status  scheduler.Status
	history []scheduler.Result
	// fillers counts the configured jobs that fill the ledger.
	fillers int
	// payloads has the stored jobs'. Those whose name begins with failedPrefix are one-offs that have failed at oneOffTick.
	payloads map[string]string
	// jobs is where the Kubernetes Job runs.
	jobs       *cluster.Namespace
	kubeconfig string
}

const (
	failedPrefix = "failed-"
	// fewFillers is enough for a base.
	fewFillers = 110
)

var oneOffTick = time.Now().UTC().Truncate(time.Second)

// In these configs, SERVICE stands for a service's URL. A run is rerun if it matters that it is not cut off.
const (
	firstJobs = `
jobs:
  tick:    {schedule: "* * * * * *", catch-up: all, overlap: queue, on-interrupt: rerun, http: {url: SERVICE}}
  failing: {fixed-delay: 24h, http: {url: SERVICE/fail}}
  manual:  {schedule: "-", on-interrupt: rerun, http: {url: SERVICE}}
  held:    {schedule: "* * * * * *", http: {url: SERVICE}}
  stopped: {schedule: "@yearly", http: {url: SERVICE}}
`
	secondJobs = `
  steps:
    schedule: "-"
    on-interrupt: resume
    command: 'grep -q halfway "$LEADCRON_CHECKPOINT" || { echo halfway > "$LEADCRON_CHECKPOINT"; sleep 3600; }'
  export:
    schedule: "-"
    kubernetes: {namespace: NAMESPACE, spec: {template: {spec: {containers: [{name: main, image: export}]}}}}
tasks:
  charge: {http: {url: SERVICE/fail}}
`
)

func (l *legacy) config(s *service) string {
	var text strings.Builder
	text.WriteString(firstJobs)
	for i := range l.fillers { // with the longest names, and each with an error
		fmt.Fprintf(&text, "  filler-%056d: {fixed-delay: 24h, http: {url: SERVICE/fail}}\n", i)
	}
	if !l.isFirst() {
		text.WriteString(secondJobs)
	}
	return strings.NewReplacer("SERVICE", s.url, "NAMESPACE", l.jobs.Name).Replace(text.String())
}

func (l *legacy) isOnKubernetes() bool { return l.kind == "lease" || l.kind == "configmap" }

// release is any binary, with what it needs to serve the legacy's config.
func (l *legacy) release(binary string) rig.Release {
	r := rig.Release{Binary: binary, Args: []string{"--kubeconfig", l.kubeconfig}, Lease: rig.Lease}
	if *full {
		r.Lease = 15 * time.Second
	}
	return r
}

// fillersOfFirst can reach the first release's limit on jobs.
func (l *legacy) fillersOfFirst() int {
	others := strings.Count(firstJobs, "SERVICE")
	switch {
	case !*full:
		return fewFillers
	case l.isOnKubernetes():
		return 1000 - others
	}
	return 10_000 - others
}

// jobsInPage is the most that the second release's status shows at once.
const jobsInPage = 10_000

func leave(t *testing.T, from origin, kind string) *legacy {
	l := &legacy{origin: from, kind: kind, dir: t.TempDir(), payloads: map[string]string{}, jobs: cluster.Shared(t).Namespace(t)}
	l.kubeconfig = l.jobs.Kubeconfig(l.jobs.Admin())
	old := l.release(daemon.Release(t, from.commit))
	old.Setting, old.HTTP = from.setting, "token: "+token
	if from.isFirst() {
		l.fillers = l.fillersOfFirst()
	} else if l.isOnKubernetes() {
		old.Setting += "\n  write-budget: 1GiB" // or it would take long to fill
	}
	s := stores[kind](t)
	operate := func(args ...string) []byte { return s.Operate(t, old, args...) }
	readStatus := func() {
		l.status = scheduler.Status{}
		must(t, json.Unmarshal(operate("status", "-o", "json"), &l.status))
		for page := l.status; !from.isFirst() && len(page.Jobs) == jobsInPage; {
			last := page.Jobs[len(page.Jobs)-1].Name
			page = scheduler.Status{}
			must(t, json.Unmarshal(operate("status", "--after", last, "-o", "json"), &page))
			l.status.Jobs = append(l.status.Jobs, page.Jobs...)
		}
	}

	leader := s.DaemonOf(t, old, writer, l.config(startService(t)))
	leader.Await(t, "run failed", `"failing"`)
	if from.isFirst() {
		operate("pause", "held")
	} else {
		operate("pause", "held", "--until", farFuture.Format(time.RFC3339), "--reason", pauseReason)
		operate("trigger", "steps")
		operate("trigger", "export")
		leader.Await(t, "following a Kubernetes Job")
		api := "http://" + leader.Await(t, `"listening"`).Str("address")
		l.fill(t, api, 1, fewFillers)
		awaitFormat(t, s, from.format) // which sets the limit
		if *full {
			l.fill(t, api, fewFillers+1, math.MaxInt64)
		}
	}
	daemon.Eventually(t, "all failures and the checkpoint to be stored", func() bool {
		time.Sleep(500 * time.Millisecond)
		readStatus()
		return !slices.ContainsFunc(l.status.Jobs, isUnsettled)
	})
	leader.Kill()

	operate("trigger", "manual")
	operate("pause", "stopped")
	if !from.isFirst() {
		operate("delete", "yearly-1")
		delete(l.payloads, "yearly-1")
		l.payloads["yearly-3"] = "edited"
		operate("put", "yearly-3", "--task", "charge", "--schedule", "@yearly", "--payload", "edited")
	}
	readStatus()
	must(t, json.Unmarshal(operate("history", "failing", "-o", "json"), &l.history))
	if len(l.history) == 0 {
		t.Fatal("the earlier release has no history")
	}
	awaitFormat(t, s, from.format)
	s.save(l.dir)
	t.Logf("%s has left %d jobs in format %d", from.commit, len(l.status.Jobs), from.format)
	return l
}

func awaitFormat(t *testing.T, s store, format int) {
	daemon.Eventually(t, fmt.Sprint("format ", format), func() bool {
		head, _, err := ledger.Load(t.Context(), backend.Unwrap(s.Backend))
		must(t, err)
		return head.Format == format
	})
}

// isUnsettled reports whether a job has yet to get where leave wants it.
func isUnsettled(j scheduler.JobStatus) bool {
	switch {
	case j.Name == "steps":
		return len(j.Running) == 0 || j.Running[0].Checkpointed.IsZero()
	case j.Name == "failing", strings.HasPrefix(j.Name, "filler-"), strings.HasPrefix(j.Name, failedPrefix):
		return j.Counts[scheduler.Failed] == 0
	}
	return false
}

const token = "of-the-test-and-long-enough"

// fill stores the jobs with these numbers through a daemon's API, until it has no room. Every other is a one-off that fails.
func (l *legacy) fill(t *testing.T, api string, first, last int64) {
	payloadBytes := 1000
	if l.isOnKubernetes() {
		payloadBytes = 80 // so the limits on the jobs' number and on their size are reached together
	}
	var (
		callers sync.WaitGroup
		next    atomic.Int64
		mu      sync.Mutex
	)
	next.Store(first - 1)
	for range 32 {
		callers.Go(func() {
			for i := next.Add(1); i <= last; i = next.Add(1) {
				name, spec := fmt.Sprint("yearly-", i), map[string]string{"schedule": "@yearly"}
				if i%2 == 0 {
					name, spec = fmt.Sprint(failedPrefix, i), map[string]string{"at": oneOffTick.Format(time.RFC3339)}
				}
				spec["task"], spec["payload"] = "charge", fmt.Sprintf("%-*s", payloadBytes, name)
				if !put(t, api+"/api/v1/jobs/"+name, spec) {
					return
				}
				mu.Lock()
				l.payloads[name] = spec["payload"]
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// put returns false if the store is full.
func put(t *testing.T, url string, spec map[string]string) (isStored bool) {
	body, encodeErr := json.Marshal(spec)
	request, requestErr := http.NewRequestWithContext(t.Context(), http.MethodPut, url, strings.NewReader(string(body)))
	if err := cmp.Or(encodeErr, requestErr); err != nil {
		t.Error(err)
		return false
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := apiClient.Do(request)
	if err != nil {
		t.Error(err)
		return false
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a part of it is reported as unexpected
	isStored = response.StatusCode/100 == 2
	if !isStored && !strings.Contains(string(text), "there is no room") {
		t.Errorf("PUT %s: %s: %s", url, response.Status, text)
	}
	return isStored
}

var apiClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// service is what the jobs call. Under /fail it fails, with a long error, until it is mended.
type service struct {
	url    string
	mended atomic.Bool

	mu    sync.Mutex
	calls map[string][]call
}

type call struct{ id, payload string }

func startService(t *testing.T) *service {
	s := &service{calls: map[string][]call{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, _ := io.ReadAll(r.Body) // its caller may have been killed
		job := r.Header.Get("Leadcron-Job")
		s.mu.Lock()
		s.calls[job] = append(s.calls[job], call{r.Header.Get("Leadcron-Run-Id"), string(payload)})
		s.mu.Unlock()
		if r.URL.Path == "/fail" && !s.mended.Load() {
			http.Error(w, strings.Repeat("declined ", 40), http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *service) callsOf(job string) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls[job])
}

// callers returns the names of the jobs that have called.
func (s *service) callers() (jobs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for job := range s.calls {
		jobs = append(jobs, job)
	}
	slices.Sort(jobs)
	return jobs
}
