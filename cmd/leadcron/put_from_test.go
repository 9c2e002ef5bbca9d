package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

func (s testService) writeJobs(text string) (path string) {
	path = filepath.Join(s.t.TempDir(), "jobs.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func TestPutFromStoresTheGoodLinesAndNamesTheOthers(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		path := s.writeJobs(`{"name": "a", "task": "mail", "schedule": "@yearly", "owner": "acme"}

{"name": "b", "task": "fax", "schedule": "@yearly"}
{"name": "c", "task": "mail", "shedule": "@yearly"}
oops
{"name": "d", "task": "mail", "schedule": "0 25 * * *"}
{"name": "e", "task": "mail", "schedule": "@yearly", "payload": {"id": 7}}
{"name": "f", "task": "mail", "schedule": "@yearly", "payload": "` + "\xff" + `"}
{"name": "hang", "task": "mail", "schedule": "@yearly"}
null
{"name": "g", "task": "mail", "at": "2099-01-01T00:00:00Z", "role": "reports"}`)
		const refusals = `^line 3: .*fax.*\nline 4: .*shedule.*\nline 5: .*not JSON.*\nline 6: .*hour.*\nline 7: .*"payload".*a string\n` +
			`line 8: .*UTF-8.*\nline 9: .*configured.*\nline 10: want a JSON object.*\nleadcron: refused 8 lines of .*\n$`
		s.want(1, `^stored 2 jobs, refused 8 lines\n$`, refusals, "put", "--from", path)
		s.want(1, `^\{\s+"stored": 2,\s+"refused": 8\s+\}\n$`, refusals, "put", "--from", path, "-o", "json")
		s.await(`^ROLE +JOB +TASK +OWNER .*\n\S+ +a +mail +acme .*\nreports +g +mail +- .*\n$`, "list")

		s.want(0, `^stored 0 jobs, refused 0 lines\n$`, `^$`, "put", "--from", s.writeJobs("\n"))
		s.want(2, `^$`, `^leadcron: .*JSON array.*\n$`, "put", "--from", s.writeJobs("[\n{},\n{}\n]"))
		s.want(2, `^$`, `absent`, "put", "--from", path+"absent")
		s.want(2, `^$`, `with a name`, "put", "a", "--from", path)
		s.want(2, `^$`, `with --owner`, "put", "--owner", "acme", "--from", path)
		s.want(2, `^$`, `"task" not set`, "put", "a", "--schedule", "@daily")
	})
}

func TestOwnerIsStoredAndPicksJobs(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		s.want(0, `"owner": "acme"`, `^$`, "put", "a", "--task", "mail", "--schedule", "@yearly", "--owner", "acme", "-o", "json")
		s.want(0, ``, `^$`, "put", "b", "--task", "mail", "--schedule", "@yearly")
		s.want(0, `OWNER.*\n.* acme `, `^$`, "get", "a")
		s.want(0, `\n\S+ +a +mail +acme .*\n$`, `^$`, "list", "--owner", "acme")
		s.want(0, `TASK +SCHEDULE`, `^$`, "list", "--after", "a")
		s.want(0, `^no job of owner other is stored\n$`, `^$`, "list", "--owner", "other")
		s.want(0, `(?s) a .*\n1 shown of 4 jobs`, `^$`, "status", "--owner", "acme")
		s.want(2, `^$`, `empty`, "list", "--owner", "")
		s.want(2, `^$`, `owner`, "put", "c", "--task", "mail", "--schedule", "@yearly", "--owner", "\xff")
	})
}

// slowService takes a second for each job, in parts of 30, and hangs at the job "hang".
type slowService struct{ service }

func (slowService) Role(context.Context) (scheduler.RoleStatus, error) {
	return scheduler.RoleStatus{Leader: "a"}, nil
}

func (slowService) partSize() partSize { return partSize{lines: 30, bytes: 1 << 20} }

func (slowService) preparePuts(jobs []json.RawMessage, _ *remote) sendPart {
	return func(ctx context.Context, onProgress func(int)) (apitype.StoredMany, error) {
		for i, job := range jobs {
			if string(job) == `"hang"` {
				<-ctx.Done()
			}
			time.Sleep(time.Second)
			if ctx.Err() != nil {
				return apitype.StoredMany{}, ctx.Err()
			}
			onProgress(i + 1)
		}
		return apitype.StoredMany{Stored: len(jobs)}, nil
	}
}

// newRemote has a timeout of 5 s, and both streams in printed.
func newRemote(t *testing.T, s service, format output) (_ *remote, printed *bytes.Buffer) {
	cmd, printed := &cobra.Command{}, &bytes.Buffer{}
	cmd.SetContext(t.Context())
	cmd.SetOut(printed)
	cmd.SetErr(printed)
	return &remote{service: s, all: s, cmd: cmd, output: &format, timeout: 5 * time.Second}, printed
}

func TestTimeoutBoundsAStallAndNotTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, printed := newRemote(t, slowService{}, "text")
		r.cmd.SetIn(strings.NewReader(strings.Repeat("{}\n", 35)))
		err := putFrom(t.Context(), r, "-")
		if want := "10 lines done\n20 lines done\n30 lines done\nstored 35 jobs, refused 0 lines\n"; err != nil || printed.String() != want {
			t.Errorf("got %v and %q", err, printed)
		}

		r.cmd.SetIn(strings.NewReader(strings.Repeat("{}\n", 35) + `"hang"` + strings.Repeat("\n{}", 100)))
		err = putFrom(t.Context(), r, "-")
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "up to line 30 (stored 30 jobs") || !strings.Contains(err.Error(), "safe") {
			t.Errorf("got %v", err)
		}
	})
}
