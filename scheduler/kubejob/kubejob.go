// Package kubejob makes each run of a job a Kubernetes Job, whichever backend holds
// the election. Such a run outlasts deploys and crashes: the next leader adopts it.
//
// The leader needs these rights in the Jobs' namespace: create, get, list, watch, patch
// and delete on Jobs; list and watch on Pods and Events; get on pods/log, unless
// output is discarded; and get on a CronJob that a [Template] names. Whoever may create Jobs
// can read the namespace's Secrets through them.
//
// # One Job for each attempt
//
//		claim in the ledger ──► create the Job ──► note it in the claim ──► watch it ──► record
//		                                                                    the result ──► clean up
//
//	 1. A Job's name follows from role, run ID and attempt, so a second create makes nothing. If
//	    another service or another run with that ID has the name, the claim notes a second name first.
//	 2. A leader that finds the note never creates the Job. If it is gone, someone deleted it.
//	 3. No Job is removed before its run's result is recorded. So the leader applies the template's
//	    ttlSecondsAfterFinished, and the cluster gets one of a week or more.
//	 4. If the note was missing at a change of leader, or a create got no answer, a create
//	    may still be on its way. That Job stays for a day, so that its name stays taken.
//	    If the attempt ends with no Job, the leader stops one that appears later.
//	 5. An attempt ends only when none of its pods can still run. Whatever holds it up is an
//	    obstacle, which makes the run stuck once it has lasted too long.
package kubejob

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// Template says what each run's Job is made from.
type Template struct {
	// Spec is copied. A pod's restartPolicy defaults to Never.
	Spec *batchv1.JobSpec
	// FromCronJob, in place of Spec, names a CronJob whose template is read for each run.
	FromCronJob string
	// Namespace defaults to the Client's.
	Namespace string
	// Keep is how many finished Jobs stay: that many that succeeded, and that many
	// others. The default is 3; a negative value is none.
	Keep int
}

// Client reaches one cluster. It does so only while its replica leads, with one set
// of watches for each namespace. It is safe for concurrent use.
type Client struct {
	api       *api
	namespace string

	mu    sync.Mutex
	sites map[siteKey]*site
}

// NewClient returns a Client whose Jobs are in namespace, unless a Template names
// another. It copies config, and does not contact the cluster. app.Module provides one.
func NewClient(config *rest.Config, namespace string) (*Client, error) {
	if config == nil {
		return nil, errors.New("a client for Kubernetes Jobs needs a rest.Config")
	}
	api, err := newAPI(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for Kubernetes Jobs: %w", err)
	}
	return &Client{api: api, namespace: namespace, sites: map[siteKey]*site{}}, nil
}

// Remote returns the value for [scheduler.Job.Remote], or what is wrong with t. It does not
// contact the cluster, so a missing CronJob or right shows only once the replica leads.
func (c *Client) Remote(t Template) (scheduler.Remote, error) {
	t.Spec = t.Spec.DeepCopy()
	t.Namespace = cmp.Or(t.Namespace, c.namespace)
	t.Keep = max(cmp.Or(t.Keep, defaults.KeepJobs), 0)
	switch {
	case (t.Spec == nil) == (t.FromCronJob == ""):
		return nil, errors.New("a Kubernetes Job needs either a Spec or FromCronJob")
	case t.Spec != nil && len(t.Spec.Template.Spec.Containers) == 0:
		return nil, errors.New("the Kubernetes Job's Spec has no containers")
	case t.Spec == nil && len(validation.IsDNS1123Subdomain(t.FromCronJob)) > 0:
		return nil, fmt.Errorf("%.80q is not the name of a CronJob", t.FromCronJob)
	case len(validation.IsDNS1123Label(t.Namespace)) > 0:
		return nil, fmt.Errorf("%.80q is not the name of a namespace", t.Namespace)
	}
	return &action{client: c, template: t}, nil
}

// action implements [remote.Action] and [remote.Targeted].
type action struct {
	client   *Client
	template Template
}

func (a *action) Target() string { return a.template.Namespace }

func (a *action) Attend(term *remote.Term) {
	site := a.client.siteOf(term, a.template.Namespace)
	if a.template.FromCronJob != "" {
		site.checkCronJobOnce(a.template.FromCronJob)
	}
}
