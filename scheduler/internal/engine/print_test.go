package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file puts effects into the words of a script.

var timeInText = regexp.MustCompile(day + `(\d\d:\d\d)(?::00Z|(:[\d.]+)Z)`)

// shortenTimes shows each time as a script has it.
func shortenTimes(text string) string {
	return timeInText.ReplaceAllString(strings.ReplaceAll(text, nextDay, "tomorrow "+day), "$1$2")
}

func clock(t time.Time) string { return shortenTimes(t.Format(time.RFC3339Nano)) }

func (s *stage) print(text string) {
	fmt.Fprintf(&s.out, "%s%-11s %s\n", indent, clock(s.now), shortenTimes(text))
}

func (t *term) print(format string, args ...any) {
	who := t.replica
	if len(t.roles) > 1 {
		who += " for " + t.role.name
	}
	t.stage.print(who + ": " + fmt.Sprintf(format, args...))
}

// mostLines is how many starts, results or claims are shown one by one.
const mostLines = 5

func (t *term) printEffects(effects *engine.Effects) {
	for _, line := range effects.Log {
		t.print("logs %q", line.Message)
	}
	for _, trouble := range effects.Troubles {
		t.print("trouble of %s: %s", trouble.Job, cmp.Or(trouble.StuckReason, "none"))
	}
	for _, id := range effects.Remote.Closed {
		t.print("lets any Kubernetes Job of %s be cleaned up", id)
	}
	for _, saved := range effects.Saved {
		t.print("answers the save of %q: %v", saved.Save.Progress.Checkpoint, cmp.Or[any](saved.Err, "it is durable"))
	}
	t.printStarts(effects.Start)
	for _, c := range effects.Cancel {
		t.print("cancels %s: %v", c.Run.RunID(c.Run.Job.Name), c.Cause)
	}
	t.printResults(effects.Results)
	if effects.Yield {
		t.print("yields")
	}
	if effects.Read {
		t.print("reads the ledger")
	}
	if effects.Write != nil {
		t.printWrite(effects.Write)
	}
	for _, query := range effects.ReadOtherRoles {
		t.print("reads the other role's entry of %s", strings.Join(query.Jobs, ", "))
	}
}

func (t *term) printStarts(runs []*engine.Run) {
	if len(runs) > mostLines {
		t.print("starts %d runs", len(runs))
		return
	}
	for _, r := range runs {
		verb, with := "starts", ""
		if r.Adopted {
			verb = "adopts"
		}
		switch stored := r.Job.Stored; {
		case r.Checkpoint != nil:
			with = fmt.Sprintf(" from %q", r.Checkpoint)
		case names.IsNotification(r.Job.Name):
			var payload struct{ Text string }
			must(0, json.Unmarshal([]byte(payloadOf(r)), &payload))
			with = fmt.Sprintf(" with the text %q", payload.Text)
		case stored != nil && payloadOf(r) != "":
			with = fmt.Sprintf(" with the payload %q", payloadOf(r))
		}
		t.print("%s %s%s", verb, r.RunID(r.Job.Name), with)
	}
}

func payloadOf(r *engine.Run) string {
	if r.Work != nil {
		return r.Work.Payload
	}
	return r.Job.Stored.Spec.Payload
}

func (t *term) printResults(results []jobstate.Result) {
	if len(results) > mostLines {
		t.print("reports %d results", len(results))
		return
	}
	for i := range results {
		t.print("reports %s", describeResult(&results[i]))
	}
}

func describeResult(r *jobstate.Result) string {
	text := fmt.Sprintf("%s as %s", cmp.Or(r.ID, r.Job+"@"+clock(r.Tick)), r.Outcome)
	if r.Count > 1 {
		text = fmt.Sprintf("%d ticks of %s from %s to %s as %s", r.Count, r.Job, clock(r.Tick), clock(r.LastTick), r.Outcome)
	}
	if r.Reason != "" {
		text += " (" + r.Reason + ")"
	}
	if !r.Final {
		text += ", to start again"
	}
	return text
}

func (t *term) printWrite(write *jobstate.Batch) {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(write.Entries)) {
		switch entry := write.Entries[name]; {
		case name == jobstate.RoleEntry:
		case entry == nil:
			parts = append(parts, name+" {dropped}")
		default:
			parts = append(parts, describeEntry(name, must(jobstate.DecodeJob(name, entry))))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(write.Answers)) {
		if _, isOld := t.role.answers[id]; !isOld {
			answer := write.Answers[id]
			parts = append(parts, fmt.Sprintf("the answer to %s {%s}", id, cmp.Or(answer.Refusal, answer.RunID, "done")))
		}
	}
	t.print("writes %s", cmp.Or(strings.Join(parts, ", "), "no job's entry"))
}

func describeOwed(job string, o *jobstate.Owed) string {
	_, run, _ := strings.Cut(o.RunID(job), "@")
	if o.Stretch != nil {
		run += " to " + clock(o.LastTick())
	}
	switch {
	case o.State == jobstate.Running:
		return "claimed " + run
	case o.State != jobstate.Waiting:
		return string(o.State) + " " + run
	case !o.InterruptedAt.IsZero():
		return "interrupted " + run
	case o.WaitsForRetry():
		return "retry of " + run + " at " + clock(o.From)
	case o.Source != jobstate.FromSchedule:
		return "waiting " + string(o.Source) + " " + run
	}
	return cmp.Or(string(o.Standing), "waiting") + " " + run
}

func describeEntry(name string, j *jobstate.JobState) string {
	var parts []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(j.Stage() != jobstate.Owned, "%s", j.Stage())
	add(j.Gone(), "gone")
	add(j.Pause != nil && !j.Pause.Ended, "paused")
	add(len(j.Owed) > mostLines, "%d owed", len(j.Owed))
	for _, c := range j.Owed {
		add(len(j.Owed) <= mostLines, "%s", describeOwed(name, &c))
		add(c.Cancelled, "to be cancelled")
		add(c.Checkpoint != nil, "checkpoint %q", c.Checkpoint)
	}
	if b := j.Backfill; b != nil {
		add(true, "backfilled %d of %d", b.Done, b.Total)
	}
	add(!j.Next.IsZero(), "next %s", clock(j.Next))
	add(j.WaitsForGroup != "", "waits for %s", j.WaitsForGroup)
	add(j.Trouble != nil, "stuck")
	for _, outcome := range slices.Sorted(maps.Keys(j.Counts)) {
		add(true, "%s %d", outcome, j.Counts[outcome])
	}
	return fmt.Sprintf("%s {%s}", name, strings.Join(parts, ", "))
}

// status is what a reader of the ledger finds.
func (r *role) status(job string, now time.Time) string {
	entry := r.read().Jobs[job]
	if entry.Overdue(now) {
		return describeEntry(job, entry) + " is overdue"
	}
	return describeEntry(job, entry) + " is not overdue"
}
