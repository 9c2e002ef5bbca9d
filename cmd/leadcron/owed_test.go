package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// billing has a task that fails until the returned function is called. Its one retry comes after the given delay.
func billing(t *testing.T, delay string) (config string, mend func(up bool)) {
	sign := filepath.Join(t.TempDir(), "up")
	config = fmt.Sprintf(`
leader: {backend: file, role: billing, roles: [reports]}
http: {token: opensesame}
tasks:
  charge: {command: "test -e %s || { echo declined; exit 1; }", retry-delays: [%s]}
jobs:
  export: {schedule: "30 2 * * *", role: reports}
  hang: {schedule: "-"}
`, sign, delay)
	return config, func(up bool) {
		_ = os.Remove(sign) // it may not be there
		if !up {
			return
		}
		if err := os.WriteFile(sign, nil, 0o600); err != nil {
			t.Error(err)
		}
	}
}

func TestFailedWorkIsShownAndRetriedOrDiscarded(t *testing.T) {
	config, mend := billing(t, "10ms")
	onCall(t, config, func(_ *testing.T, s testService) {
		mend(false)
		at := time.Now().UTC().Format(time.RFC3339)
		put := func(job string) []string { return []string{"put", job, "--task", "charge", "--at", at} }
		for _, job := range []string{"c1", "c2", "c3"} {
			s.want(0, `^stored `+job, ``, put(job)...)
		}
		s.await(`(?s)FAILED WORK.*\nc1@`+at+` +1 +2 .* failed +.*declined.*\nc2@.*\nc3@`, "status", "--task", "charge")
		s.want(1, ``, `job "c1" is failed: .*it keeps 1 run as failed work`, "status", "--check")
		s.await(`\nbilling +c1 .* 2 +failed .*\nbilling +c1 .* 1 +failed +.*; next try at \S+Z\n`, "history", "c1")
		s.want(0, `^declined\n$`, `^c1@\S+: failed in attempt 2; it is kept as failed work\n$`, "logs", "c1")
		s.want(0, `^unchanged: c1 is kept as failed work; leadcron retry c1 runs it again\n$`, ``, put("c1")...)

		mend(true)
		s.want(0, `^discarded 1 run of c3\n$`, `^$`, "cancel", "--failed", "c3")
		s.want(0, `^retrying 1 run of c1\n$`, `^$`, "retry", "c1", "c1@"+at)
		s.want(0, `"runs": 1`, `^$`, "retry", "--task", "charge", "-o", "json")
		s.await(`(?s)( 3 +succeeded.*){2}`, "history", "--task", "charge")
		s.await(`^no job in state failed is stored\n$`, "list", "--state", "failed")
		s.await(`^unchanged: c1 has succeeded already`, put("c1")...)
		s.want(1, `^$`, `job "export" has no failed work`, "retry", "export")
	})
}

func TestRetryThatWaitsIsShownAndASelectorPausesAndDeletes(t *testing.T) {
	config, _ := billing(t, "1h")
	onCall(t, config, func(_ *testing.T, s testService) {
		s.want(0, `^paused 0 jobs of task charge\n$`, `^$`, "pause", "--task", "charge", "--reason", "audit")
		s.await(`PAUSE OF.*\nbilling +task charge .* audit\n`, "status")
		s.want(0, `^stored c1`, ``, "put", "c1", "--task", "charge", "--at", time.Now().UTC().Format(time.RFC3339))
		s.want(0, `^resumed 1 job of task charge\n$`, `^$`, "resume", "--task", "charge", "--catch-up")
		s.await(`RETRYING.*\nc1@\S+ +1 +\S+ \(in (59m|1h).* .*declined`, "status", "--state", "retrying")
		s.want(0, `^declined\n$`, `^c1@\S+: failed in attempt 1; next try at \S+Z\n$`, "logs", "c1")

		s.want(0, `^deleted c1; what is owed still runs\n$`, `^$`, "delete", "c1", "--after-due")
		s.await(`c1 .* deleted,waiting,retrying `, "status")
		s.want(0, `^deleted 1 job of task charge\n$`, `^$`, "delete", "--task", "charge")
		s.await(`c1 .* cancelled +the job was deleted`, "history", "--task", "charge")
	})
}

func TestTriggerThatIsSkippedFailsAndNamesTheFlagThatWaits(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		s.want(0, `^triggered hang`, `^$`, "trigger", "hang")
		s.await(`hang .* running`, "status")
		s.want(1, `^$`, `the trigger is skipped.*--queue`, "trigger", "hang", "--key", "7")
		s.want(0, `^triggered hang`, `^$`, "trigger", "hang", "--key", "7", "--queue")
		s.want(0, `^cancelled 2 runs of hang\n$`, `^$`, "cancel", "hang")
	})
}

func TestSelectorThatIsMissingEmptyOrWrongIsAUsageError(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		for _, command := range []string{"delete", "retry", "pause", "resume", "cancel"} {
			s.want(2, `^$`, `want either .* or a selector`, command)
			s.want(2, `^$`, `"--task" flag: it is empty`, command, "--task", "", "--state", "all")
		}
		s.want(2, `^$`, `want either`, "delete", "export", "--task", "mail")
		s.want(2, `^$`, `no leader and no stored job has the task "mial"`, "pause", "--task", "mial")
		s.want(2, `^$`, `the state "faild" is not one of`, "retry", "--state", "faild")
		s.want(2, `^$`, `add --failed`, "cancel", "--task", "mail")
		s.want(2, `^$`, `the run's ID is empty`, "retry", "export", "")
	})
}
