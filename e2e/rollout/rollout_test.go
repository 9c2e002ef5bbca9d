//go:build linux

// Package rollout_test upgrades real daemons from each earlier release, on the real backends.
package rollout_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "3") // the tests mostly wait; the command line overrides this
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refusal is what an earlier release says of this one's ledger.
var refusal = fmt.Sprint("a later release wrote it in format ", ledger.Format)

func idleJob(i int) string { return fmt.Sprintf("idle-%03d", i) }

func idleJobs(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "  %s: {schedule: '-', command: 'true'}\n", idleJob(i))
	}
	return text.String()
}

func siteOf(t *testing.T, kind string) rig.Site {
	switch kind {
	case "file":
		return rig.File(t, t.TempDir())
	case "postgres":
		return rig.Postgres(t, pgserver.Start(t))
	}
	ns := cluster.Shared(t).Namespace(t)
	return rig.Kubernetes(t, ns, kind, ns.Admin())
}

func statusOf(t *testing.T, site rig.Site) scheduler.Status {
	t.Helper()
	status, err := scheduler.NewControl(site.Backend).Status(t.Context())
	must(t, err)
	return status
}

// operator makes requests with one release's command line.
type operator struct {
	name    string
	release rig.Release
	// canStore says that both the release and the leader know stored jobs.
	canStore bool
	// unpaused are the jobs that it has yet to try to pause.
	unpaused []string
	// paused and stored name the jobs whose requests have succeeded.
	paused, stored []string
}

// request pauses a job and stores one. It returns the last error.
func (o *operator) request(t *testing.T, site rig.Site) error {
	job := o.unpaused[0]
	o.unpaused = o.unpaused[1:]
	_, err := site.Try(t, o.release, "pause", job)
	if err == nil {
		o.paused = append(o.paused, job)
	}
	if !o.canStore {
		return err
	}
	stored := o.name + "-" + job
	_, putErr := site.Try(t, o.release, "put", stored, "--task", "report", "--schedule", "@yearly", "--payload", stored)
	if putErr != nil {
		return putErr
	}
	o.stored = append(o.stored, stored)
	return err
}

// requestDuring makes a few requests while step runs. Each may fail.
func requestDuring(t *testing.T, site rig.Site, operators []*operator, step func()) {
	var requests sync.WaitGroup
	defer requests.Wait()
	for _, o := range operators {
		requests.Go(func() {
			for range 3 {
				if err := o.request(t, site); err != nil && !strings.Contains(err.Error(), refusal) {
					t.Logf("a request of the %s release failed: %v", o.name, err)
				}
			}
		})
	}
	step()
}

func (o *operator) wantRequestsApplied(t *testing.T, site rig.Site) {
	t.Helper()
	control := scheduler.NewControl(site.Backend)
	for _, name := range o.paused {
		if job, err := control.JobStatus(t.Context(), name); err != nil || !job.Paused {
			t.Errorf("the %s release has paused %s, which is %+v, %v", o.name, name, job, err)
		}
	}
	for _, name := range o.stored {
		if spec, err := control.Get(t.Context(), name); err != nil || spec.Payload != name {
			t.Errorf("the %s release has stored %s, which is %+v, %v", o.name, name, spec, err)
		}
	}
}

func TestRollingUpdateLosesNothingAndShutsTheOldReleaseOut(t *testing.T) {
	t.Parallel()
	for _, from := range []struct {
		name, commit string
		idle, format int
	}{
		{"first", daemon.FirstReleaseCommit, 120, 1},
		{"second, small", daemon.SecondReleaseCommit, 30, 1},
		{"second, large", daemon.SecondReleaseCommit, 120, 2},
	} {
		for _, kind := range []string{"file", "postgres", "lease", "configmap"} {
			t.Run(from.name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				const tasks = "tasks:\n  report: {command: 'true'}\n"
				older := &operator{name: "old", release: rig.Release{Binary: daemon.Release(t, from.commit), Jobs: idleJobs(from.idle)}}
				newer := &operator{name: "new", release: rig.Release{Jobs: idleJobs(from.idle) + tasks}}
				if from.commit != daemon.FirstReleaseCommit {
					older.release.Jobs = newer.release.Jobs
					older.canStore, newer.canStore = true, true
				}
				for i := range from.idle / 2 {
					older.unpaused = append(older.unpaused, idleJob(2*i))
					newer.unpaused = append(newer.unpaused, idleJob(2*i+1))
				}
				upgrade(t, rig.New(t, siteOf(t, kind), rig.Lease), from.format, older, newer)
			})
		}
	}
}

func upgrade(t *testing.T, r *rig.Rig, oldFormat int, older, newer *operator) {
	r.IgnoreFurtherJobs = true
	both := []*operator{older, newer}
	replace := func(replica *rig.Replica) {
		replica.Terminate()
		replica.Use(newer.release)
		replica.Start()
	}
	awaitFormat := func(format int) {
		daemon.Eventually(t, fmt.Sprint("format ", format), func() bool {
			r.AwaitRuns(time.Now())
			return r.NoteLedger().Roles[0].LedgerFormat == format
		})
	}
	for _, replica := range r.Replicas {
		replica.Use(older.release)
		replica.Start()
	}
	awaitFormat(oldFormat)
	must(t, older.request(t, r.Site))

	// A new follower and the new command line leave the old leader its ledger.
	leader := r.Leader()
	followers := slices.DeleteFunc(slices.Clone(r.Replicas), func(p *rig.Replica) bool { return p == leader })
	requestDuring(t, r.Site, both, func() { replace(followers[0]) })
	r.AwaitRuns(time.Now())
	if role := r.NoteLedger().Roles[0]; role.LedgerFormat != oldFormat {
		t.Fatalf("under the old leader, the role is %+v", role)
	}

	// Either follower may take over. An old one is asked to yield.
	straggler := followers[1]
	requestDuring(t, r.Site, both, func() { replace(leader) })
	if r.Leader() == straggler {
		requestDuring(t, r.Site, both, func() { r.Operate(t, older.release, "yield") })
	}
	awaitFormat(ledger.Format)
	newer.canStore = true
	if err := older.request(t, r.Site); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("the old command line says %v of the new ledger", err)
	}

	// The old replica is alone for a while, and yet leaves the role vacant.
	grants := len(straggler.Find("leadership granted"))
	refusals := len(straggler.Find(refusal))
	leader.Terminate()
	followers[0].Terminate()
	straggler.AwaitNth(t, max(refusals, 1), refusal)
	time.Sleep(time.Second) // two of its retry periods
	if lines := straggler.Find("leadership granted"); len(lines) > grants {
		t.Errorf("the old replica logged %v", lines[grants:])
	}
	leader.Start()
	followers[0].Start()
	replace(straggler)

	must(t, newer.request(t, r.Site))
	if totals := r.Judge(); totals.Unstarted > 0 {
		t.Errorf("%d ticks never started", totals.Unstarted)
	}
	older.wantRequestsApplied(t, r.Site)
	newer.wantRequestsApplied(t, r.Site)
}

func TestGoingBackIsRestoringABackup(t *testing.T) {
	t.Parallel()
	const jobs = "jobs:\n  tick: {fixed-rate: 1s, command: 'true'}\n"
	site, backup := rig.File(t, t.TempDir()), t.TempDir()
	old, current := rig.Release{Binary: daemon.Release(t, daemon.SecondReleaseCommit), Jobs: idleJobs(120)}, rig.Release{Jobs: idleJobs(120)}
	runOnce := func(release rig.Release) {
		p := site.DaemonOf(t, release, "a", jobs)
		p.Await(t, "run succeeded")
		p.Stop(t)
	}
	runOnce(old)
	site.Operate(t, old, "pause", idleJob(0))
	must(t, os.CopyFS(backup, os.DirFS(site.Dir)))
	runOnce(current)
	if _, err := site.Try(t, old, "status"); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Fatalf("the old command line says %v of the new ledger", err)
	}

	must(t, os.RemoveAll(site.Dir))
	must(t, os.CopyFS(site.Dir, os.DirFS(backup)))
	runOnce(old)
	var status scheduler.Status
	must(t, json.Unmarshal(site.Operate(t, old, "status", idleJob(0), "-o", "json"), &status))
	if len(status.Jobs) != 1 || !status.Jobs[0].Paused {
		t.Errorf("after the restore, the paused job is %+v", status.Jobs)
	}
}
