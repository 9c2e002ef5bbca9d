//go:build linux

package postgres_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file gives a rig so many stored jobs that they rest. Some are due often, and leave the leader's window between their ticks.

const (
	busyCustomers  = 160
	customerPeriod = 8 * time.Second
)

// customers is the service that those jobs call.
type customers struct {
	t   *testing.T
	rig *rig.Rig

	mu    sync.Mutex
	ticks map[string][]time.Time
}

// startWithCustomers is rig.Start.
func startWithCustomers(t *testing.T, site rig.Site) (*rig.Rig, *customers) {
	r, control := rig.New(t, site, rig.Lease), scheduler.NewControl(site.Backend)
	c := &customers{t: t, rig: r, ticks: map[string][]time.Time{}}
	service := httptest.NewServer(c)
	t.Cleanup(service.Close)
	r.IgnoreFurtherJobs = true
	for _, replica := range r.Replicas {
		replica.Use(rig.Release{Jobs: fmt.Sprintf("tasks: {call: {http: {url: %q}, catch-up: all}}\n", service.URL)})
		replica.Start()
	}
	r.AwaitRuns(time.Now())

	specs := make([]scheduler.Spec, busyCustomers+backend.DefaultHeld)
	for i := range specs {
		specs[i] = scheduler.Spec{Name: fmt.Sprint("customer-", i), Task: "call", Schedule: schedule.MustParse("-")}
		if i < busyCustomers {
			specs[i].Schedule = schedule.FixedRate(customerPeriod).WithInitialDelay(customerPeriod / busyCustomers * time.Duration(i))
		}
	}
	_, err := control.PutMany(t.Context(), specs)
	must(t, err)
	daemon.Eventually(t, "the jobs to rest", func() bool {
		summary, err := control.Summary(t.Context())
		return err == nil && len(summary.Omitted) == 1 && len(summary.Jobs) < 10
	})
	r.NoteLedger()
	return r, c
}

func (c *customers) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	tick, err := time.Parse(time.RFC3339, r.Header.Get("Leadcron-Tick"))
	if err != nil {
		c.t.Error(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	job := r.Header.Get("Leadcron-Job")
	c.ticks[job] = append(c.ticks[job], tick)
}

func (c *customers) ticksOf(job string) []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(slices.Values(c.ticks[job]), time.Time.Compare)
}

// judge waits until each busy job has had a tick after since. None may have run twice, and the ledger must count each that did not run as interrupted.
func (c *customers) judge(since time.Time) {
	for i := range busyCustomers {
		daemon.Eventually(c.t, "a further tick of each customer", func() bool {
			return slices.ContainsFunc(c.ticksOf(fmt.Sprint("customer-", i)), since.Before)
		})
	}
	var status scheduler.Status
	c.rig.Read("the stored jobs", func(ctx context.Context, control *scheduler.Control) (err error) {
		status, err = control.Status(ctx)
		return err
	})
	for _, job := range status.Jobs {
		ticks := c.ticksOf(job.Name)
		if len(ticks) == 0 {
			continue
		}
		if len(slices.CompactFunc(slices.Clone(ticks), time.Time.Equal)) < len(ticks) {
			c.t.Errorf("%s has run a tick twice: %v", job.Name, ticks)
		}
		lacking := int64(ticks[len(ticks)-1].Sub(ticks[0])/customerPeriod) + 1 - int64(len(ticks))
		if lacking > job.Counts[scheduler.Interrupted] || job.Counts[scheduler.Skipped]+job.Counts[scheduler.Failed] > 0 {
			c.t.Errorf("%s has run the ticks %v, and the ledger counts %v", job.Name, ticks, job.Counts)
		}
	}
	if lost := status.Roles[0].Lost; lost != nil {
		c.t.Errorf("the ledger is damaged: %+v", lost)
	}
}
