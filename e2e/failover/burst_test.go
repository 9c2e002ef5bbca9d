//go:build linux

package failover_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/leader/file"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const burstLeader = "leader: {backend: file, role: burst, dir: state}\n"

// storeBurst leaves one-offs of the task "burst" in dir, which are all due once a leader has that task.
func storeBurst(t *testing.T, dir string, jobs int) *scheduler.Control {
	p := daemon.Start(t, daemon.WriteConfig(t, dir, burstLeader+"tasks: {other: {command: 'true'}}"), "before")
	p.Await(t, "leadership granted")
	backend, err := file.New(file.Config{Dir: filepath.Join(dir, "state"), Role: "burst"})
	must(t, err)
	control := scheduler.NewControl(backend).WithTasks(func(string) bool { return true })
	const callers = 100
	var calls sync.WaitGroup
	for caller := range callers {
		calls.Go(func() {
			for i := caller; i < jobs; i += callers {
				spec := scheduler.Spec{Name: fmt.Sprint("job-", i), Task: "burst", Schedule: schedule.At(time.Now())}
				if err := control.Put(t.Context(), spec); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	calls.Wait()
	p.Stop(t)
	return control
}

func TestCrashInABurstOfCommandsInterruptsFewThatHadNotBegun(t *testing.T) {
	dir := t.TempDir()
	control := storeBurst(t, dir, 2000)
	p := daemon.Start(t, daemon.WriteConfig(t, dir, burstLeader+`tasks: {burst: {command: 'echo $LEADCRON_JOB >> begun'}}`), "a")
	p.AwaitNth(t, 100, "run succeeded")
	p.Kill()

	begun, err := os.ReadFile(filepath.Join(dir, "begun"))
	must(t, err)
	status, err := control.Status(t.Context())
	must(t, err)
	claimed, neverBegun := 0, 0
	for _, job := range status.Jobs {
		claimed += len(job.Running)
		if len(job.Running) > 0 && !strings.Contains(string(begun), job.Name+"\n") {
			neverBegun++
		}
	}
	t.Logf("%d runs are cut off, of which %d had not begun", claimed, neverBegun)
	if neverBegun > 300 { // slow writes widen the window of 32
		t.Error("that is too many")
	}
}

func TestBurstOfRequestsWithFewDescriptorsLetsACommandRun(t *testing.T) {
	const jobs = 3000
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(500 * time.Millisecond)
		served.Add(1)
	}))
	defer server.Close()
	dir := t.TempDir()
	storeBurst(t, dir, jobs)
	text := fmt.Sprintf("tasks: {burst: {http: {url: %s}}}\njobs: {beat: {fixed-rate: 1s, command: 'true'}}", server.URL)
	p := under(t, daemon.Run(t, daemon.WriteConfig(t, dir, burstLeader+text), "a"), "prlimit", "--nofile=1024").Start(t)

	// The burst is the clock, since a busy machine slows it down too.
	var beats, servedAtBeat, mostBetween int64
	daemon.Eventually(t, "the end of the burst", func() bool {
		now := served.Load()
		mostBetween = max(mostBetween, now-servedAtBeat)
		if n := int64(len(p.Find("run succeeded", `"job":"beat"`))); n > beats {
			beats, servedAtBeat = n, now
		}
		return now == jobs
	})
	t.Logf("the command ran %d times, with at most %d requests between two runs", beats, mostBetween)
	if mostBetween > jobs/3 {
		t.Error("the command has waited for the burst")
	}
	p.Stop(t)
}
