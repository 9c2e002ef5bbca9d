package kubejobs_test

import (
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// service returns a site in s's namespace with a ledger of its own, and a task "export" whose Jobs have these keys.
func (s site) service(keys string) site {
	s.config = daemon.WriteConfig(s.t, s.t.TempDir(), "leader: {role: exports, backend: file}\n"+
		"tasks: {export: {kubernetes: {"+keys+"spec: {backoffLimit: 0, "+podTemplate+"}}}}")
	return s
}

// runOnce starts a leader, and a run that has the same ID in each service.
func (s site) runOnce() (leader *daemon.Process, job string) {
	leader = s.start("a")
	leader.Await(s.t, "leadership granted")
	s.operate("put", "once", "--task", "export", "--at", "2020-01-01T00:00:00Z")
	return leader, s.followed(leader, 1)
}

func TestTwoServicesWithOneRoleKeepTheirJobsApart(t *testing.T) {
	s := newSite(t, onePod)
	billing, shipping := s.service(""), s.service("keep: 0, ")
	billingLeader, billingJob := billing.runOnce()
	shippingLeader, shippingJob := shipping.runOnce()
	if billingJob == shippingJob {
		t.Fatalf("both follow Job %s", billingJob)
	}

	shippingLeader.Kill()
	shippingLeader = shipping.start("b")
	if adopted := shipping.followed(shippingLeader, 1); adopted != shippingJob {
		t.Fatalf("the next leader follows %s, not %s", adopted, shippingJob)
	}
	s.setPod(billingJob, exits(1, "Error"))
	billingLeader.Await(t, "run failed")
	s.setPod(shippingJob, succeeds)
	shippingLeader.Await(t, "run succeeded")
	if history := shipping.operate("history"); strings.Contains(history, "failed") {
		t.Errorf("the history is:\n%s", history)
	}
}
