//go:build linux

package billing_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// trial is the service: its replicas, and what it does through leadcron.
type trial struct {
	size
	t        *testing.T
	site     rig.Site
	control  *scheduler.Control
	provider *provider
	replicas []*daemon.Process
	books    books
}

func runTrial(t *testing.T, site rig.Site, s size) {
	tr := &trial{size: s, t: t, site: site, control: scheduler.NewControl(site.Backend), provider: startProvider(t, s.outage)}
	tr.books = books{period: s.period, retryDelays: s.retryDelays(), customers: map[string][]version{}, oneOffs: map[string]oneOff{}}
	for _, identity := range []string{"a", "b", "c"} {
		tr.replicas = append(tr.replicas, tr.start(identity))
	}
	daemon.Eventually(t, "a leader to offer its tasks", func() bool {
		_, err := tr.control.PauseWhere(t.Context(), allCharges, scheduler.PauseOptions{})
		return err == nil
	})
	tr.putOneOffs()
	tr.putCustomers(0, 1)
	tr.resumeJobs(allCharges) // so all charges begin together

	began := time.Now()
	tr.disturb()
	tr.books.closed = time.Now()
	tr.awaitPayment(tr.books.invoices())
	tr.awaitPayment(tr.books.oneOffRuns(chargePrefix))
	t.Logf("the faults took %.0f s, and all that was owed was paid %.0f s later", tr.books.closed.Sub(began).Seconds(), time.Since(tr.books.closed).Seconds())
	tr.retryDeclined()
	for _, replica := range tr.replicas {
		replica.Stop(t)
	}

	calls := tr.provider.record()
	t.Log(summary(tr.books, calls))
	faults := judge(tr.books, calls)
	for _, fault := range faults[:min(len(faults), 20)] {
		t.Error(fault)
	}
	if len(faults) > 20 {
		t.Errorf("and %d more", len(faults)-20)
	}
}

func (tr *trial) start(identity string) *daemon.Process {
	p := tr.site.Daemon(tr.t, identity, tr.config(tr.provider.url))
	p.Await(tr.t, `"listening"`) // before that, SIGTERM would end it as it ends any program
	return p
}

var allCharges = scheduler.Where{Task: "charge"}

func (tr *trial) pauseJobs(w scheduler.Where) {
	_, err := tr.control.PauseWhere(tr.t.Context(), w, scheduler.PauseOptions{})
	must(tr.t, err)
}

func (tr *trial) resumeJobs(w scheduler.Where) {
	_, err := tr.control.ResumeWhere(tr.t.Context(), w, scheduler.ResumeOptions{})
	must(tr.t, err)
}

// putAll stores jobs as the service's handlers would, several at a time.
func (tr *trial) putAll(specs []scheduler.Spec) {
	var handlers sync.WaitGroup
	for part := range slices.Chunk(specs, len(specs)/32+1) {
		handlers.Go(func() {
			for _, spec := range part {
				if err := tr.control.Put(tr.t.Context(), spec); err != nil {
					tr.t.Errorf("putting %s: %v", spec.Name, err)
					return
				}
			}
		})
	}
	handlers.Wait()
	if tr.t.Failed() {
		tr.t.FailNow()
	}
}

func (tr *trial) putOneOffs() {
	var specs []scheduler.Spec
	due := time.Now().UTC().Truncate(time.Second)
	for prefix, count := range map[string]int{chargePrefix: tr.charges, declinedPrefix: tr.declined} {
		for i := range count {
			name, payload := fmt.Sprint(prefix, i), fmt.Sprintf(`{"cents": %d}`, 100+i)
			specs = append(specs, scheduler.Spec{Name: name, Task: "charge", Schedule: schedule.At(due), Payload: payload})
			tr.books.oneOffs[name] = oneOff{due, payload}
		}
	}
	tr.putAll(specs)
}

// putCustomers stores every step'th customer, or edits it. An edit changes the payload, and in
// turn the zone, the number of schedules or nothing else. All of those have the same ticks.
func (tr *trial) putCustomers(first, step int) {
	seconds := int(tr.period.Seconds())
	plain := fmt.Sprintf("*/%d * * * * *", seconds)
	inBerlin := schedule.MustParse("CRON_TZ=Europe/Berlin " + plain)
	inNewYork := schedule.MustParse("CRON_TZ=America/New_York " + plain)
	twofold := schedule.Union(inNewYork, schedule.MustParse(fmt.Sprintf("CRON_TZ=America/New_York */%d * * * * *", 2*seconds)))
	schedules := []schedule.Schedule{inBerlin, inNewYork, twofold, twofold}

	var specs []scheduler.Spec
	for i := first; i < tr.customers; i += step {
		name := fmt.Sprint(customerPrefix, i)
		edits := len(tr.books.customers[name])
		payload := fmt.Sprintf(`{"customer": %d, "plan": %d}`, i, edits)
		specs = append(specs, scheduler.Spec{Name: name, Task: "invoice", Schedule: schedules[(i+edits)%len(schedules)], Payload: payload})
	}
	asked := time.Now()
	tr.putAll(specs)
	for _, spec := range specs {
		tr.books.customers[spec.Name] = append(tr.books.customers[spec.Name], version{spec.Payload, asked, time.Now()})
	}
}

// disturb spreads the faults evenly over the outage, if the machine keeps up. Edits come just
// after each, when ticks are overdue. A pause, with further edits, follows every third.
func (tr *trial) disturb() {
	faults := tr.deploys + tr.crashes
	pace := time.NewTicker(tr.outage / time.Duration(faults))
	defer pace.Stop()
	for i, deploys := 0, 0; i < faults; i++ {
		<-pace.C
		fault := tr.crash
		if isDeploy := (i+1)*tr.crashes/faults == i*tr.crashes/faults; isDeploy {
			cutsOff := deploys%2 == 0
			fault = func() { tr.deploy(cutsOff) }
			deploys++
		}
		fault()
		tr.putCustomers(i%3, 3)
		if i%3 == 1 {
			tr.pause(i/3, func() { tr.putCustomers(0, 2) })
		}
	}
}

// holdLeader returns the index of the leader, once it has a call that it will never see the end of.
func (tr *trial) holdLeader() (index int) {
	tr.provider.holdCalls()
	daemon.Eventually(tr.t, "a call of a leader", func() bool {
		term, isHolding := tr.provider.holding()
		if !isHolding {
			return false
		}
		index = slices.IndexFunc(tr.replicas, func(p *daemon.Process) bool {
			return slices.ContainsFunc(p.Find("leadership granted"), func(l daemon.Line) bool { return l.Int("term") == int64(term) })
		})
		if index < 0 { // it was a late call of a process that has been replaced
			tr.provider.holdCalls()
		}
		return index >= 0
	})
	return index
}

func (tr *trial) crash() {
	i := tr.holdLeader()
	tr.replicas[i].Kill()
	tr.replicas[i] = tr.start(tr.replicas[i].Name)
}

// deploy replaces each replica in turn. cutsOff says that some runs outlast the leader's grace.
func (tr *trial) deploy(cutsOff bool) {
	if cutsOff {
		tr.holdLeader()
	}
	for i, old := range tr.replicas {
		old.Stop(tr.t)
		tr.replicas[i] = tr.start(old.Name)
	}
}

// pause holds jobs for a period, so that a tick falls inside. The n'th is of all jobs, of a task's or of one.
func (tr *trial) pause(n int, meanwhile func()) {
	kinds := []scheduler.Where{{State: "all"}, {Task: "invoice"}, {Job: customerPrefix + "0"}}
	w := kinds[n%len(kinds)]
	tr.pauseJobs(w)
	from := time.Now()
	meanwhile()
	time.Sleep(time.Until(from.Add(tr.period)))
	tr.books.pauses = append(tr.books.pauses, pause{w.Job, from, time.Now()})
	tr.resumeJobs(w)
}

// awaitProgress waits until nothing is left, or until that has not got less for the longest that a
// retry can take and half a minute more. The judge then names what is missing.
func (tr *trial) awaitProgress(left func() int) {
	patience := 2*tr.outage + 30*time.Second
	for least, since := left(), time.Now(); least > 0 && time.Since(since) < patience; {
		time.Sleep(250 * time.Millisecond)
		if n := left(); n < least {
			least, since = n, time.Now()
		}
	}
}

func (tr *trial) awaitPayment(runs []run) {
	tr.awaitProgress(func() int { return tr.provider.unpaid(runs) })
}

// retryDeclined does what an operator would, once the declined charges have failed for good and their cause is mended.
func (tr *trial) retryDeclined() {
	declined := tr.books.oneOffRuns(declinedPrefix)
	tr.awaitProgress(func() int {
		status, err := tr.control.Status(tr.t.Context())
		must(tr.t, err)
		kept := slices.DeleteFunc(status.Jobs, func(j scheduler.JobStatus) bool {
			return !strings.HasPrefix(j.Name, declinedPrefix) || len(j.Failed) == 0
		})
		return len(declined) - len(kept)
	})
	tr.provider.stopDeclining()
	tr.books.retried = time.Now()
	_, err := tr.control.Retry(tr.t.Context(), allCharges)
	must(tr.t, err)
	tr.awaitPayment(declined)
}
