package jobstate

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// In these entries, <5m> stands for that time of the first day.
func withTimes(text string) string {
	for {
		before, rest, found := strings.Cut(text, "<")
		if !found {
			return text
		}
		clock, after, _ := strings.Cut(rest, ">")
		text = before + at(clock).Format("2006-01-02T15:04:05.999999999Z") + after
	}
}

const (
	earlierRecurring = `"schedule":"@fixed-rate 1m","mark":"<5m>","next":"<6m>",`
	earlierOneOff    = `"schedule":"@at <5m>","mark":"<5m>",`
	oneOffSpec       = `"spec":{"task":"charge","schedule":"@at <5m>","payload":"cents"},"put":"<1m>"`
	lastFailure      = `"last":{"tick":"<5m>","outcome":"timed-out","started":"<5m>","durationNanos":60000000000,"attempt":3,"error":"slow"},`
	keptFailure      = `{"tick":"<5m>","oneOff":true,"state":"failed","counted":true,"failures":3,"failure":{"outcome":"timed-out","error":"slow","at":"<6m>"}}`
)

func openEarlier(t *testing.T, members string) *State {
	t.Helper()
	s, err := decodeOneJob("{" + withTimes(members) + "}")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// wantConverted compares a part of the entry, both as it was stored and as it is stored again.
func wantConverted[T any](t *testing.T, members string, part func(*JobState) T, want string) {
	t.Helper()
	s := openEarlier(t, members)
	for _, when := range []string{"converted", "stored again"} {
		j := s.Jobs["job"]
		if got, err := json.Marshal(part(j)); err != nil || string(got) != withTimes(want) {
			t.Fatalf("%s, it has\n%s, %v; want\n%s", when, got, err, withTimes(want))
		}
		j.touch()
		entry := string(take(t, s, noLimits)["job"])
		s = openEarlier(t, entry[1:len(entry)-1])
	}
}

func TestEarlierEntryKeepsAllThatItIsOwed(t *testing.T) {
	const (
		claim    = `"running":[{"tick":"<5m>","term":1,"started":"<5m>"}]`
		backfill = `"backfill":{"request":"b","schedule":"@fixed-rate 1m","first":"<0s>","last":"<4m>","total":5,"done":1,"changed":"<5m>",`
		deleted  = `"stored":{"spec":{"task":"mail","schedule":"@fixed-rate 1m"},"put":"<0s>","ended":"<5m>","deleted":true`
		replaced = `"running":[{"tick":"<5m>","term":1,"task":"mail","payload":"old"}],`
	)
	for name, c := range map[string]struct{ members, want string }{
		"a claim": {
			earlierRecurring + `"running":[{"tick":"<5m>","term":1,"started":"<5m>","group":"db","cancelled":true}]`,
			`{"tick":"<5m>","state":"running","cancelled":true,"term":1,"group":"db","started":"<5m>"}`,
		},
		"a claim in a backlog":      {earlierRecurring + `"backlog":true,` + claim, `{"tick":"<5m>","state":"running","standing":"backlog","term":1,"started":"<5m>"}`},
		"a claim behind a backfill": {earlierRecurring + `"delayed":true,` + claim, `{"tick":"<5m>","state":"running","standing":"delayed","term":1,"started":"<5m>"}`},
		"a claim that was queued":   {earlierRecurring + `"queued":"<7m>",` + claim, `{"tick":"<5m>","state":"running","standing":"queued","term":1,"started":"<5m>"}`},
		"a claim that was given back": {
			earlierRecurring + `"running":[{"tick":"<5m>","unstarted":true,"remote":true,"group":"db"}]`,
			`{"tick":"<5m>"}`,
		},
		"a rerun that was given back": {
			earlierRecurring + `"running":[{"tick":"<5m>","unstarted":true,"started":"<7m>","firstStarted":"<5m>","restarts":1}]`,
			`{"tick":"<5m>","restarts":1,"started":"<7m>","firstStarted":"<5m>"}`,
		},
		"an interrupted run with a checkpoint": {
			earlierRecurring + `"running":[{"tick":"<5m>","started":"<5m>","interrupted":"<7m>","handedOver":true,"group":"db","checkpoint":"NDI=","checkpointed":"<6m>"}]`,
			`{"tick":"<5m>","interrupted":"<7m>","handedOver":true,"started":"<5m>","firstStarted":"<5m>","checkpoint":"NDI=","checkpointed":"<6m>"}`,
		},
		"a rerun of the first release": {
			earlierRecurring + `"running":[{"tick":"<5m>","started":"<6m>","reruns":2}]`,
			`{"tick":"<5m>","restarts":2,"reruns":2,"interrupted":"<6m>","started":"<6m>","firstStarted":"<6m>"}`,
		},
		"a Kubernetes Job that no leader follows": {
			earlierRecurring + `"running":[{"tick":"<5m>","remote":true,"started":"<5m>","attempt":3,"place":"billing","group":"db"}]`,
			`{"tick":"<5m>","state":"detached","failures":2,"group":"db","remote":true,"started":"<5m>","firstStarted":"<5m>","place":"billing"}`,
		},
		"triggers": {
			earlierRecurring + `"running":[{"tick":"<5m>","request":"a","term":1}],"triggers":[{"request":"b","at":"<1m>","asked":"<6m>","traceparent":"span","cancelled":true}]`,
			`{"source":"trigger","tick":"<5m>","request":"a","state":"running","term":1},{"source":"trigger","tick":"<1m>","request":"b","asked":"<6m>","traceparent":"span","cancelled":true}`,
		},
		"follow-ups": {
			earlierRecurring + `"running":[{"tick":"<1m>","followsUp":true,"term":1}],"followUps":[{"tick":"<2m>","request":"a","at":"<3m>"}]`,
			`{"source":"follow-up","tick":"<1m>","state":"running","term":1},{"source":"follow-up","tick":"<2m>","request":"a","from":"<3m>"}`,
		},
		"a backfill between two runs": {
			earlierRecurring + backfill + `"next":"<1m>"}`,
			`{"source":"backfill","tick":"<1m>","stretch":{"last":"<4m>","count":4,"schedule":"@fixed-rate 1m"},"request":"b","asked":"<5m>"}`,
		},
		"a backfill with a run": {
			earlierRecurring + backfill + `"next":"<2m>"},"running":[{"tick":"<1m>","request":"b","term":1}]`,
			`{"source":"backfill","tick":"<1m>","request":"b","state":"running","term":1},` +
				`{"source":"backfill","tick":"<2m>","stretch":{"last":"<4m>","count":3,"schedule":"@fixed-rate 1m"},"request":"b","asked":"<5m>"}`,
		},
		"a backfill's last tick": {earlierRecurring + backfill + `"next":"<4m>"}`, `{"source":"backfill","tick":"<4m>","request":"b","asked":"<5m>"}`},
		"a run of a deleted job": {
			earlierRecurring + replaced + deleted + `}`,
			`{"tick":"<5m>","work":{"task":"mail","payload":"old"},"state":"running","deleted":true,"term":1}`,
		},
		"a run of a withdrawn notification": {
			earlierRecurring + replaced + deleted + `,"withdrawn":true}`,
			`{"tick":"<5m>","work":{"task":"mail","payload":"old"},"state":"running","term":1}`,
		},
		"a one-off's run": {
			earlierOneOff + lastFailure + claim + `,"stored":{` + oneOffSpec + `}`,
			`{"tick":"<5m>","oneOff":true,"state":"running","term":1,"started":"<5m>"}`,
		},
		"a one-off that failed":                   {earlierOneOff + lastFailure + `"stored":{` + oneOffSpec + `,"ended":"<7m>"}`, keptFailure},
		"a one-off that failed in a step-down":    {earlierOneOff + lastFailure + `"stored":{` + oneOffSpec + `}`, keptFailure},
		"a failed one-off whose mark has gone on": {`"schedule":"@at <5m>","mark":"<7m>",` + lastFailure + `"stored":{` + oneOffSpec + `,"ended":"<7m>"}`, keptFailure},
		"a failed one-off with a trigger": {
			earlierOneOff + lastFailure + `"triggers":[{"request":"a","at":"<8m>"}],"stored":{` + oneOffSpec + `,"ended":"<7m>"}`,
			keptFailure + `,{"source":"trigger","tick":"<8m>","request":"a"}`,
		},
		"a one-off that was skipped": {
			earlierOneOff + `"last":{"tick":"<5m>","outcome":"skipped","reason":"paused","started":"<6m>"},"stored":{` + oneOffSpec + `,"ended":"<6m>"}`,
			`{"tick":"<5m>","oneOff":true,"state":"failed","counted":true,"failure":{"outcome":"skipped","error":"paused","at":"<6m>"}}`,
		},
		"a failed one-off whose result was given up": {
			earlierOneOff + `"stored":{` + oneOffSpec + `,"ended":"<7m>"}`,
			`{"tick":"<5m>","oneOff":true,"state":"failed","counted":true,"failure":{"outcome":"failed","at":"<7m>"}}`,
		},
		"a one-off that succeeded": {earlierOneOff + `"stored":{` + oneOffSpec + `,"ended":"<7m>","done":"digest"}`, ``},
		"a one-off that succeeded in a step-down": {
			earlierOneOff + `"last":{"tick":"<5m>","outcome":"succeeded"},"lastSuccess":"<6m>","stored":{` + oneOffSpec + `}`, ``,
		},
		"a one-off that succeeded before a trigger failed": {
			earlierOneOff + `"last":{"tick":"<7m>","triggered":true,"outcome":"failed"},"lastSuccess":"<6m>","stored":{` + oneOffSpec + `}`, ``,
		},
		"a one-off that was put again after it failed": {`"schedule":"","mark":"<5m>",` + lastFailure + `"stored":{` + oneOffSpec + `}`, ``},
	} {
		t.Run(name, func(t *testing.T) {
			wantConverted(t, c.members, func(j *JobState) []Owed { return append([]Owed{}, j.Owed...) }, "["+c.want+"]")
		})
	}
}

func TestEarlierPauseBeginsAfterTheTicksThatWereOwed(t *testing.T) {
	for members, want := range map[string]string{
		`"disabled":true`:               `null`,
		`"paused":true`:                 `{"since":"<5m1ns>"}`,
		`"paused":true,"queued":"<7m>"`: `{"since":"<7m1ns>"}`,
		`"paused":true,"pause":{"until":"<1h>","reason":"audit"}`: `{"since":"<5m1ns>","until":"<1h>","reason":"audit"}`,
		`"resumed":"<9m>"`: `{"since":"<5m1ns>","until":"<9m1ms>","ended":true}`,
	} {
		t.Run(members, func(t *testing.T) {
			wantConverted(t, earlierRecurring+members, func(j *JobState) *Pause { return j.Pause }, want)
		})
	}
}

func TestTicksThatAnEarlierEntryHadQueuedAreNotMissed(t *testing.T) {
	job := newJob("@fixed-rate 1m")
	job.CatchUp, job.Overlap = jobtype.CatchUpNone, jobtype.OverlapQueue
	got := describe(openEarlier(t, earlierRecurring+`"queued":"<7m>"`), job, situation("8m30s", "8m30s"))
	if !strings.HasPrefix(got, "skip 1 from 8m0s (missed), start 6m0s, queued to 7m0s") {
		t.Errorf("the plan is: %s", got)
	}
}

func TestEarlierFailedOneOffIsRetriedWithItsIDAndPayload(t *testing.T) {
	s := openEarlier(t, earlierOneOff+lastFailure+`"stored":{`+oneOffSpec+`}`)
	j, job := s.Jobs["job"], newJob(withTimes("@at <5m>"))
	job.Stored = j.Stored
	if got := describe(s, job, situation("10m", "10m")); got != "" {
		t.Errorf("the first plan is: %s", got)
	}
	s.Expire(at("1000h"), func(string) bool { return true })
	if !j.HasFailedWork() {
		t.Fatalf("the job is %+v", j.Stored)
	}
	j.revive(0, at("1000h"))
	var d Decision
	s.Plan(job, situation("1000h", "10m"), &d)
	if len(d.Starts) != 1 || d.Starts[0].RunID("job") != withTimes("job@<5m>") || s.Jobs["job"].Stored.Spec.Payload != "cents" {
		t.Errorf("the retry starts %+v, of %+v", d.Starts, s.Jobs["job"].Stored)
	}
}

func TestWhatAnEarlierLedgerHasForgottenMayHaveRun(t *testing.T) {
	for role, want := range map[string]string{`{"forgottenUntil":"<5m>"}`: "5m", `{"forgottenUntil":"<5m>","horizon":"<1m>"}`: "1m"} {
		s, err := Decode([]byte(withTimes(role)), nil, nil)
		if err != nil || !s.Horizon.Equal(at(want)) {
			t.Errorf("%s has the horizon %v, %v", role, s.Horizon, err)
		}
	}
}

// Failed work takes more room than a one-off that had ended.
func TestFullEarlierLedgerStillFitsOnceItIsConverted(t *testing.T) {
	const record = backend.KubernetesMaxBytes
	entryWith := func(payloadBytes int) []byte {
		return []byte("{" + withTimes(fmt.Sprintf(
			earlierOneOff+`"last":{"tick":"<5m>","outcome":"failed","error":%q},"stored":{"spec":{"task":"charge","schedule":"@at <5m>","payload":%q},"put":"<1m>","ended":"<7m>"}`,
			strings.Repeat("e", maxErrorText), strings.Repeat("p", payloadBytes),
		)) + "}")
	}
	for jobs, limits := range map[int]Limits{
		backend.MaxJobsInHead(record): {Jobs: 1000, Bytes: record - 20<<10, Record: record},
		backend.MaxJobs:               {Jobs: 1000, Bytes: 10 * record, Record: record},
	} {
		stored := map[string][]byte{}
		var decoded []*JobState
		for i := range jobs {
			name := fmt.Sprintf("%063d", i)
			entry := entryWith(limits.Bytes/jobs - sizeOf(name, entryWith(0)))
			j, err := DecodeJob(name, entry)
			if err != nil {
				t.Fatal(err)
			}
			stored[name], decoded = entry, append(decoded, j)
		}
		s, err := Decode(nil, decoded, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, j := range decoded {
			j.touch()
		}
		size := 0
		for s.Changed() {
			maps.Copy(stored, take(t, s, limits))
			size = 0
			for name, entry := range stored {
				size += sizeOf(name, entry)
			}
			if limits.inOneRecord() && size > limits.Bytes {
				break
			}
		}
		if kept := len(s.jobsThat((*JobState).HasFailedWork)); size > limits.Bytes || kept != jobs {
			t.Errorf("%d jobs take %d of %d bytes, and %d have their failed work", jobs, size, limits.Bytes, kept)
		}
	}
}
