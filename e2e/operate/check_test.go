package operate_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// This file holds status --check to the shipped alerts.

// checkSays has, for each alert, a pattern for the cause that status --check gives.
var checkSays = map[string]string{
	"LeadcronDown":                `has no leader`,
	"LeadcronNoLeader":            `has no leader|failed to connect`,
	"LeadcronForeignLeader":       `is not a leadcron replica`,
	"LeadcronElectionDisabled":    `election is disabled`,
	"LeadcronBackendUnreadable":   `failed to connect|ledger is unreadable|a later release wrote it`,
	"LeadcronLedgerDamaged":       `ledger was found damaged`,
	"LeadcronJobDamaged":          `is damaged: .*has no mark`,
	"LeadcronRemovedRoleHasJobs":  `role "reports" was removed, and nobody runs its 1 stored job`,
	"LeadcronLedgerUnwritable":    `writes to the ledger .* keep failing: \w`,
	"LeadcronMissingRight":        `lacks a right.*: update configmaps`,
	"LeadcronConfigRefused":       `refuses? (its|the) config file`,
	"LeadcronLogDropped":          `drops log lines`,
	"LeadcronManyJobsInTrouble":   `and \d+ more`,
	"LeadcronJobOverdue":          `is overdue`,
	"LeadcronJobFailing":          `its last run (failed|timed-out|interrupted)`,
	"LeadcronFailedWork":          `keeps \d+ runs? as failed work`,
	"LeadcronRetriesNotHelping":   `has failed \d+ attempts`,
	"LeadcronJobBlocked":          `is \S*blocked`,
	"LeadcronRunsStranded":        `is still owed \d+ runs?`,
	"LeadcronJobStuck":            `is \S*stuck`,
	"LeadcronJobUnknownToLeader":  `has not loaded these jobs of .*report`,
	"LeadcronJobNotArriving":      `is \S*moving`,
	"LeadcronJobScheduleBroken":   `is \S*schedule-broken`,
	"LeadcronJobMarkInFuture":     `is mark-in-future`,
	"LeadcronJobFallingBehind":    `is \S*behind`,
	"LeadcronJobDroppingTicks":    `dropped \d+ of its last \d+ ticks`,
	"LeadcronStoredJobsInTrouble": `is (failing|failed|\S*task-missing|\S*schedule-broken)`,
	"LeadcronStoreNearlyFull":     `little room .*failed work holds \d+ jobs`,
	"LeadcronGroupNotDraining":    `in group "database"`,
}

func TestTheCheckHasACauseForEachShippedAlert(t *testing.T) {
	for _, alert := range captured(`alert: (\w+)`, read(t, "../../deploy/alerts.yaml")) {
		if checkSays[alert] == "" {
			t.Errorf("status --check is not tested for %s", alert)
		}
	}
}

// verdict is how status --check ended.
type verdict struct {
	way    string
	status int
	// reasons is its error, without the table and the warnings.
	reasons string
}

// check takes the flags that lead to the service.
func check(t *testing.T, way ...string) *verdict {
	command := exec.Command(daemon.Leadcron(t), append([]string{"status", "--check"}, way...)...)
	_, reasons, _ := strings.Cut("\n"+printedBy(command), "\nleadcron: ")
	return &verdict{way: way[0], status: command.ProcessState.ExitCode(), reasons: reasons}
}

// wantCauses requires exit status 1 with the cause of each alert or, for no alert, 0.
func (v *verdict) wantCauses(t *testing.T, alerts ...string) {
	t.Helper()
	if want := min(len(alerts), 1); v.status != want {
		t.Errorf("status --check %s exits with %d, want %d: %s", v.way, v.status, want, v.reasons)
	}
	for _, alert := range alerts {
		if !regexp.MustCompile(checkSays[alert]).MatchString(v.reasons) {
			t.Errorf("status --check %s does not give the cause of %s: %s", v.way, alert, v.reasons)
		}
	}
}

// answers is what a replica said at the end of a scenario in fake time, by path.
type answers map[string]*httptest.ResponseRecorder

func (m *member) answersToCheck() answers {
	recorded := answers{}
	for _, path := range []string{"/api/v1/status", "/api/v1/history/page"} {
		recorded[path] = m.answer(path)
	}
	return recorded
}

// check runs the real command against the answers, with their times moved from then to the present.
func (a answers) check(t *testing.T, then time.Time) *verdict {
	bodies := map[string]string{}
	for path, answer := range a {
		bodies[path] = string(movedToPresent(t, answer.Body.Bytes(), then))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(a[r.URL.Path].Code)
		_, _ = io.WriteString(w, bodies[r.URL.Path]) // the command reports a broken answer
	}))
	defer server.Close()
	return check(t, "--url", server.URL)
}
