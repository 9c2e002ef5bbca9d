//go:build unix

package postgres_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

const bulkConfig = `
leader: {role: world, backend: postgres, dsn: %q}
http: {listen: "127.0.0.1:0", token: opensesame}
tasks: {report: {command: 'test "$LEADCRON_PAYLOAD" != broken'}}
`

// commandLine runs the binary with the flags that say how to reach the service.
type commandLine struct {
	t   *testing.T
	way []string
}

// run returns standard output followed by standard error.
func (c commandLine) run(input string, args ...string) (status int, printed string) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(c.t.Context(), daemon.Leadcron(c.t), append(args, c.way...)...)
	cmd.Env = []string{"LEADCRON_TOKEN=opensesame"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), stdout.String() + stderr.String()
}

func (c commandLine) want(status int, pattern, input string, args ...string) (printed string) {
	c.t.Helper()
	got, printed := c.run(input, args...)
	if got != status || !regexp.MustCompile(pattern).MatchString(printed) {
		c.t.Fatalf("%q: status %d\n%s\nwant status %d and %s", args, got, printed[max(len(printed)-3000, 0):], status, pattern)
	}
	return printed
}

func (c commandLine) await(text string, args ...string) {
	c.t.Helper()
	daemon.Eventually(c.t, text, func() bool {
		_, printed := c.run("", args...)
		return strings.Contains(printed, text)
	})
}

func TestThousandsOfJobsAreLoadedAndShownByTheCommandLine(t *testing.T) {
	var yearly, broken strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&yearly, `{"name": "job-%04d", "task": "report", "schedule": "@yearly", "owner": "owner-%d"}`+"\r\n", i, i%100)
	}
	yearly.WriteString(`{"name": "stray", "task": "fax", "schedule": "@yearly"}`)
	for i := range 25 {
		fmt.Fprintf(&broken, `{"name": "late-%02d", "task": "report", "at": "2020-01-01T00:00:00Z", "payload": "broken", "owner": "owner-%d"}`+"\n", i, i%2)
	}

	for _, way := range []string{"backend", "url"} {
		t.Run(way, func(t *testing.T) {
			p := newPlace(t, pgserver.Start(t))
			config := daemon.WriteConfig(t, t.TempDir(), fmt.Sprintf(bulkConfig, p.dsn()))
			leader := daemon.Start(t, config, "a")
			leader.Await(t, "leadership granted")
			c := commandLine{t, []string{"-c", config}}
			if way == "url" {
				c.way = []string{"--url", "http://" + leader.Await(t, `"listening"`).Str("address")}
			}

			for range 2 { // the second time changes nothing
				c.want(1, `^stored 3000 jobs, refused 1 line\nline 3001: .*fax`, yearly.String(), "put", "--from", "-")
			}
			c.await(`"omitted"`, "status", "-o", "json")
			c.want(0, `(?s)\n100 shown of 3000 jobs.*--after job-0099\n$`, "", "status", "--check")
			c.want(0, `\n30 shown of 3000 jobs`, "", "status", "--owner", "owner-7")
			c.want(1, `did you mean "job-2345"`, "", "status", "job-2345x")
			c.want(0, `^JOB +TASK +OWNER .*\n(job-\d\d07 +report +owner-7 .*\n){30}$`, "", "list", "--owner", "owner-7")
			var page apitype.Page
			must(t, json.Unmarshal([]byte(c.want(0, ``, "", "list", "-o", "json")), &page))
			if len(page.Jobs) != 3000 || page.Jobs[2999].Owner != "owner-99" {
				t.Errorf("the list has %d jobs", len(page.Jobs))
			}

			c.want(0, `"stored": 25`, broken.String(), "put", "--from", "-", "-o", "json")
			c.await("25 failed", "status")
			c.want(1, `(?s)SKIPPED\nlate-00 .*\n100 shown of 3025 jobs.*--after job-0074\n.*job "late-09" is failed.*25 in all`, "", "status", "--check")
			c.want(1, `(?s)job "late-01" is failed.*12 in all`, "", "status", "--check", "--owner", "owner-1")
			c.want(0, ``, "", "status", "--check", "--owner", "owner-7")
		})
	}
}
