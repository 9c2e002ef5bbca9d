package kube_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader/kube"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// startAsScheduler starts the Elector "a", whose backend has a Scheduler.
func (w *world) startAsScheduler(wire *wire) *fleet.Replica {
	w.t.Helper()
	config := w.config
	config.REST = rest.CopyConfig(config.REST)
	config.REST.Wrap(wire.wrap)
	b, err := kube.New(config)
	must(w.t, err)
	w.t.Cleanup(b.Close)
	backend.Unwrap(b).Rights.Require()
	return w.Start(b, fleet.Patient("a"))
}

// allBut returns the rules of docs/backends.md, without one verb on one ConfigMap.
func allBut(verb, name string) []rbacv1.PolicyRule {
	without := func(all []string, one string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return s == one })
	}
	return []rbacv1.PolicyRule{
		useLease, createLease, createMaps, readPods,
		allow("", "configmaps", without(mapNames(), name), useMaps.Verbs...),
		allow("", "configmaps", []string{name}, without(useMaps.Verbs, verb)...),
	}
}

func TestSchedulerThatLacksARightNamesItAndCampaignsOnceItIsGranted(t *testing.T) {
	for _, c := range []struct{ verb, name string }{
		{"update", leaseName + "-base-07"}, {"get", leaseName + "-base-15"}, {"watch", leaseName + "-mailbox"}, {"update", historyName},
	} {
		t.Run(c.verb+" "+c.name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.config.REST = w.ServiceAccount("short", allBut(c.verb, c.name)...)
			a := w.startAsScheduler(new(wire))
			a.AwaitLine("level=ERROR", "does not campaign", c.verb+" configmaps "+w.Name+"/"+c.name)
			linger()
			w.WantTerms()
			w.Grant("short", useMaps)
			a.AwaitGrant()
		})
	}
}

func TestSchedulerWithoutCreateWaitsUntilEachObjectExists(t *testing.T) {
	w := newWorld(t, "a")
	names := mapNames()
	last := names[len(names)-1]
	for _, name := range names[:len(names)-1] {
		w.createConfigMap(name, nil)
	}
	w.config.REST = w.ServiceAccount("strict", useLease, createLease, useMaps, readPods)
	a := w.startAsScheduler(new(wire))
	a.AwaitLine("does not campaign", "create configmaps "+w.Name+"/"+last)
	w.WantTerms()
	w.createConfigMap(last, nil)
	a.AwaitGrant()
}

func TestRightsCostOneRequestAtTheStartAndNoneLater(t *testing.T) {
	w := newWorld(t, "a")
	var reviews atomic.Int64
	passOn := fault(func(r *http.Request, server http.RoundTripper) (*http.Response, error) { return server.RoundTrip(r) })
	counting := new(wire)
	counting.set(passOn.on(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "authorization.k8s.io") }, &reviews))
	a := w.startAsScheduler(counting)
	first := a.AwaitGrant()
	first.Yield()
	w.Await("a second term", func() bool { return len(w.Terms()) > 1 })
	if reviews.Load() != 1 {
		t.Errorf("two terms took %d reviews", reviews.Load())
	}
}

func TestElectorAloneNeedsNoSchedulersRightsAndALateSchedulerGivesItsTermUp(t *testing.T) {
	w := newWorld(t, "a")
	w.config.REST = w.ServiceAccount("short", useLease, createLease, createMaps, readPods,
		allow("", "configmaps", []string{springMap, ledgerName}, useMaps.Verbs...))
	a := w.start(fleet.Patient("a"))
	term := a.AwaitGrant()

	var runs atomic.Int64
	count := func(context.Context, scheduler.Run) error { runs.Add(1); return nil }
	w.schedule(a, scheduler.Job{Name: "tick", Schedule: schedule.FixedRate(time.Second), Func: count})
	term.AwaitEnd()
	a.AwaitLine("does not campaign", "-mailbox")
	if runs.Load() > 0 {
		t.Error("a job ran without the rights")
	}
	w.Grant("short", useMaps)
	w.Await("a run", func() bool { return runs.Load() > 0 })
}

func TestRightsThatTheServerCannotListAreAskedForOneByOne(t *testing.T) {
	w := newWorld(t, "a")
	listNothing := fault(func(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
		const review = `{"kind":"SelfSubjectRulesReview","apiVersion":"authorization.k8s.io/v1","status":{"incomplete":true}}`
		return &http.Response{
			Request: r, StatusCode: http.StatusCreated, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(review)),
		}, nil
	})
	var lists atomic.Int64
	unlisted := new(wire)
	unlisted.set(listNothing.on(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/selfsubjectrulesreviews") }, &lists))
	w.startAsScheduler(unlisted).AwaitGrant()
	if lists.Load() != 1 {
		t.Errorf("the rules were asked for %d times", lists.Load())
	}
}
