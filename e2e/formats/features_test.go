//go:build linux

package formats_test

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file adds what runs and operators store: checkpoints, output, stored jobs, follow-ups and backfills.

// plainFixtures have none of that.
var plainFixtures = []string{"v1", "v2"}

// The job "steps" hangs after it has saved a checkpoint, and succeeds only if it gets that back.
// The window of "follower" is a century, so that its waiting run starts however old the fixture is.
const featureJobs = `
  steps:
    schedule: "-"
    on-interrupt: resume
    command: 'grep -q halfway "$LEADCRON_CHECKPOINT" || { echo halfway > "$LEADCRON_CHECKPOINT"; sleep 3600; }'
  source:   {schedule: "-", command: echo exported}
  follower: {after: source, catch-up-window: 876000h, command: sleep 3600}
  yearly:   {schedule: "0 0 1 1 *", command: sleep 3600}
  held:     {schedule: "@daily", command: "true"}
`

const tasks = `
tasks:
  report: {command: "true"}
`

const (
	storedPayload = `{"customer": "Müller & Söhne"}`
	pauseReason   = "the supplier's outage"
)

var farFuture = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

func useFeatures(t *testing.T, control *scheduler.Control) {
	ctx := t.Context()
	must(t, control.Put(ctx, scheduler.Spec{Name: "one-off", Task: "report", Schedule: schedule.At(farFuture), Payload: storedPayload}))
	must(t, control.PauseWith(ctx, "held", scheduler.PauseOptions{Until: farFuture, Reason: pauseReason}))
	_, err := control.Backfill(ctx, "yearly", time.Date(2019, 6, 1, 0, 0, 0, 0, time.UTC), time.Date(2024, 6, 1, 0, 0, 0, 0, time.UTC))
	must(t, err)
	_, err = control.Trigger(ctx, "steps")
	must(t, err)
	// The second success has to wait for the follower's first run.
	for _, key := range []string{"order-17", "order-18"} {
		id, err := control.TriggerWith(ctx, "source", scheduler.TriggerOptions{Key: key})
		must(t, err)
		_, err = control.Wait(ctx, id)
		must(t, err)
	}
	daemon.Eventually(t, "a checkpoint, a waiting follow-up and output", func() bool {
		time.Sleep(200 * time.Millisecond)
		steps, err := control.JobStatus(ctx, "steps")
		must(t, err)
		follower, err := control.JobStatus(ctx, "follower")
		must(t, err)
		logs, err := control.Logs(ctx, "source", "")
		must(t, err)
		return len(steps.Running) == 1 && !steps.Running[0].Checkpointed.IsZero() && follower.Waiting == 1 && logs.Text != ""
	})
}

// wantFeaturesKept checks for what useFeatures set up, after a later leader has come and gone.
func wantFeaturesKept(t *testing.T, s store) {
	ctx, control := t.Context(), scheduler.NewControl(s.Backend)
	r := read(t, s)
	if spec, err := control.Get(ctx, "one-off"); err != nil || spec.Task != "report" || spec.Payload != storedPayload {
		t.Errorf("the stored job is %+v, %v", spec, err)
	}
	if held := r.job(t, "held"); !held.PausedUntil.Equal(farFuture) || held.PauseReason != pauseReason {
		t.Errorf("the pause is until %v, for %q", held.PausedUntil, held.PauseReason)
	}
	if backfill := r.job(t, "yearly").Backfill; backfill == nil || backfill.Total != 5 || backfill.Ended {
		t.Errorf("the backfill is %+v; want one of 5 ticks that goes on", backfill)
	}
	if last := r.job(t, "follower").Last; last == nil || last.Term != 3 {
		t.Errorf("the follower's last result is %+v; want one of the run that waited", last)
	}
	if logs, err := control.Logs(ctx, "source", ""); err != nil || logs.Text != "exported\n" {
		t.Errorf("the output is %+v, %v", logs, err)
	}
}
