package operate_test

import (
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/scheduler"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// captured returns the first group of each match.
func captured(pattern, text string) []string {
	var groups []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func quoted(cell string) []string { return captured("`([^`]+)`", cell) }

// The manual's table is this test's list of expectations.
func TestNoJobStopsSilently(t *testing.T) {
	t.Parallel()
	needPromtool(t)
	_, section, _ := strings.Cut(read(t, "../../docs/guarantees.md"), "## When nothing runs")
	rows := captured(`(?m)^\| (.*) \|$`, section)[1:]
	if len(rows) != len(causes) {
		t.Errorf("the table has %d rows, and there are scenarios for %d", len(rows), len(causes))
	}
	for _, row := range rows {
		cells := strings.Split(row, " | ")
		cause, says := cells[0], cells[1]
		certain, possible, _ := strings.Cut(cells[2], "perhaps")
		if len(causes[cause]) == 0 {
			t.Errorf("no scenario brings about %q", cause)
		}
		for _, bringAbout := range causes[cause] {
			t.Run(cause, func(t *testing.T) {
				t.Parallel()
				seen := bringAbout(t)
				status := seen.printed
				if strings.HasPrefix(says, "API:") {
					status = seen.served
				}
				for _, phrase := range quoted(says) {
					if !strings.Contains(status, phrase) {
						t.Errorf("the status lacks %q:\n%s", phrase, status)
					}
				}
				if len(quoted(certain)) == 0 {
					seen.wantNoneEverFired(t)
				} else {
					seen.wantFiring(t, quoted(certain), quoted(possible))
				}
				if seen.checkedByURL != nil {
					seen.checkedByURL.wantCauses(t, quoted(certain)...)
				}
				if !strings.HasPrefix(says, "API:") && !strings.HasPrefix(says, "nothing") {
					// Only the replica that tried a write knows that it failed.
					inBackend := slices.DeleteFunc(quoted(certain), func(alert string) bool { return alert == "LeadcronLedgerUnwritable" })
					seen.checked.wantCauses(t, inBackend...)
				}
			})
		}
	}
}

func TestTheManualListsTheShippedAlerts(t *testing.T) {
	shipped := captured(`alert: (\w+)`, read(t, "../../deploy/alerts.yaml"))
	listed := captured("(?m)^\\| `(Leadcron\\w+)`", read(t, "../../docs/operating.md"))
	if len(shipped) == 0 || !slices.Equal(shipped, listed) {
		t.Errorf("the rules are %v, and the manual lists %v", shipped, listed)
	}
}

func TestAHealthyFleetFiresNothingThroughFailoversAndARollout(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		jobs := fx.Options(
			report(takes(20*time.Second)),
			app.JobFunc("often", "*/5 * * * * *", takes(time.Second)),
			app.JobFunc("spread", "*/20 * * * *", takes(time.Second), func(j *scheduler.Job) { j.Jitter = 20 * time.Minute }),
			app.JobFunc("sweep", "* * * * *", takes(time.Second), everyReplica),
			app.JobFunc("manual", "-", takes(time.Second)),
		)
		first, second := f.startTwo(jobs)
		f.pass(10 * time.Minute)
		f.crash(first)
		third := f.start(jobs)
		f.pass(10 * time.Minute)
		_, err := f.control().Yield(f.t.Context())
		must(f.t, err)
		f.pass(10 * time.Minute)

		newer := fx.Options(jobs, app.JobFunc("added", "* * * * *", takes(time.Second)))
		for _, old := range []*member{second, third} {
			f.start(newer)
			f.pass(time.Minute)
			f.stop(old)
		}
		f.pass(time.Hour)
	})
	if !regexp.MustCompile(`(?s)billing +billing-[45] +[4-9] .*\nadded .* succeeded`).MatchString(seen.printed) {
		t.Errorf("the role has not reached a new replica:\n%s", seen.printed)
	}
	seen.wantNoneEverFired(t)
	seen.checked.wantCauses(t)
	seen.checkedByURL.wantCauses(t)
}

func TestTheMissedTicksAndTheShrinkingBacklogOfOneOutageAreNoAlert(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		jobs := fx.Options(report(takes(30*time.Second), catchUpAll), app.JobFunc("often", "* * * * *", takes(time.Second)))
		f.startTwo(jobs)
		f.pass(30 * time.Second) // so that no run is cut off
		f.scrapeGap = 12 * time.Second
		for _, outage := range []time.Duration{2 * time.Minute, 40 * time.Minute} {
			f.setReady(false)
			f.pass(outage)
			f.setReady(true)
			time.Sleep(20 * time.Second) // so that a run of the backlog starts between the two replicas' scrapes
			f.pass(30 * time.Minute)
			time.Sleep(40 * time.Second) // back to the end of a run
		}
		if served := f.members[0].get("/api/v1/status"); !strings.Contains(served, "behindNanos") {
			f.t.Errorf("there is no backlog: %s", served)
		}
		f.pass(30 * time.Minute)
	})
	seen.wantAtEnd(t, `group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1d]))`,
		[]string{`{alertname="LeadcronNoLeader"}`, `{alertname="LeadcronJobOverdue"}`})
}

func TestTheOnlyServiceStaysAnAlertHoweverLongItIsDown(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		f.recording.interval = time.Hour
		f.start(healthy)
		f.pass(time.Hour)
		f.stopAll()
		f.pass(6 * 24 * time.Hour)
	})
	seen.wantFiring(t, []string{"LeadcronDown"}, nil)
	for range 30 * 24 {
		seen.add(nil)
	}
	seen.wantAtEnd(t, `group by (alertname, role) (ALERTS{alertstate="firing"})`, []string{`{alertname="LeadcronDown"}`})
}

func TestAJobsFirstFailureOnAReplicaIsAnIncrease(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		f.start(app.JobFunc("report", "5 * * * *", fails))
		f.pass(10 * time.Minute)
	})
	seen.wantAtEnd(t, `group by (outcome) (increase(leadcron_runs_total[10m]) > 0)`, []string{`{outcome="failed"}`})
}

// blocked is a pipe that nobody reads until the channel is closed.
type blocked chan struct{}

func (b blocked) Write(line []byte) (int, error) {
	<-b
	return len(line), nil
}

func TestDroppedLogLinesAreAnAlert(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		pipe := make(blocked)
		defer close(pipe)
		f.log = logqueue.Wrap(slog.New(slog.NewTextHandler(pipe, nil)))
		f.startTwo(healthy)
		for logqueue.Dropped(f.log) == 0 {
			f.log.Info("a line")
		}
		f.pass(5 * time.Minute)
	})
	seen.wantFiring(t, []string{"LeadcronLogDropped"}, nil)
	seen.checkedByURL.wantCauses(t, "LeadcronLogDropped")
}

func TestDroppedTicksOfAJobOnEveryReplicaAreAnAlert(t *testing.T) {
	t.Parallel()
	seen := runningLong(report(takes(90*time.Second), everyReplica))(t)
	seen.wantFiring(t, []string{"LeadcronJobDroppingTicks"}, nil)
	seen.checkedByURL.wantCauses(t, "LeadcronJobDroppingTicks")
}

func TestAConfigFileThatAReplicaRefusesFailsTheCheckOnTheBackendToo(t *testing.T) {
	t.Parallel()
	configIsRefused(t).checked.wantCauses(t, "LeadcronConfigRefused")
}

func TestTheMissedTicksOfOneOutagePassTheCheck(t *testing.T) {
	t.Parallel()
	seen := inFakeTime(t, func(f *fleet) {
		f.startTwo(healthy)
		f.stopAll()
		f.pass(20 * time.Minute)
		f.startTwo(healthy)
	})
	seen.checked.wantCauses(t)
	seen.checkedByURL.wantCauses(t)
}
