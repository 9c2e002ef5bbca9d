package engine_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var update = flag.Bool("update", false, "rewrite the effects that the scripts in testdata expect")

// TestScripts plays testdata/*.txt. A line with no indent is a comment or one of the commands
// of [stage.do]. The indented lines after a command are its effects. A script begins at 08:00.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no scripts", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := playScript(t, string(want))
			if !*update {
				compareScripts(t, path, got, string(want))
			} else if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		})
	}
}

const indent = "    "

// playScript returns the script with the effects that it has had.
func playScript(t *testing.T, script string) string {
	s := newStage(t)
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, indent) {
			continue
		}
		s.out.WriteString(line)
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			s.do(parseCommand(t, line))
			s.settle()
		}
	}
	return s.out.String()
}

func compareScripts(t *testing.T, path, got, want string) {
	gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(want+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d: got %q, want %q\nTo see all that differs, run this test with -update, and then git diff.",
				path, i+1, strings.TrimSpace(gotLines[i]), strings.TrimSpace(wantLines[i]))
		}
	}
}

// command is a verb, words, and options such as overlap=queue or schedule="0 * * * *".
type command struct {
	t       *testing.T
	verb    string
	words   []string
	options map[string]string
}

var token = regexp.MustCompile(`([^\s=]+)(?:=("[^"]*"|\S+))?`)

func parseCommand(t *testing.T, line string) *command {
	c := &command{t: t, options: map[string]string{}}
	for _, match := range token.FindAllStringSubmatch(line, -1) {
		if match[2] == "" {
			c.words = append(c.words, match[1])
		} else {
			c.options[match[1]] = strings.Trim(match[2], `"`)
		}
	}
	c.verb, c.words = c.words[0], c.words[1:]
	return c
}

// take returns an option once, so that one which no command takes is noticed.
func (c *command) take(option, otherwise string) string {
	value, found := c.options[option]
	if !found {
		return otherwise
	}
	delete(c.options, option)
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint("the script has a mistake: ", err))
	}
	return value
}

func (c *command) duration(option, otherwise string) time.Duration {
	return must(time.ParseDuration(c.take(option, otherwise)))
}

// timeOfDay reads 09:00, 09:00:05 or 09:00:05.3, and "" as the zero time.
func timeOfDay(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	if len(text) == len("09:00") {
		text += ":00"
	}
	return must(time.Parse(time.RFC3339Nano, day+text+"Z"))
}

func (s *stage) do(c *command) {
	role := s.role(c.take("in", mainRole))
	switch c.verb {
	case "job": // job NAME OPTIONS: sets a job on every replica, or with only=ROLE on that role's leader
		s.setJob(c.job(), c.take("only", ""))
	case "remove-job": // remove-job NAME: the next leader does not have it
		delete(s.jobs, c.words[0])
	case "unset-job": // unset-job NAME: removes it on every replica
		s.unsetJob(c.words[0])
	case "task": // task NAME OPTIONS
		task := c.job()
		task.MaxConcurrent = must(strconv.Atoi(c.take("max-concurrent", "1000")))
		s.catalog.Tasks[c.words[0]] = engine.Define(task, "", nil, s.clocks().Monotonic, nil)
		s.changeCatalog()
	case "group": // group NAME LIMIT
		s.catalog.GroupSizes[c.words[0]] = must(strconv.Atoi(c.words[1]))
		s.changeCatalog()
	case "processes": // processes LIMIT
		s.processes.free = must(strconv.Atoi(c.words[0]))
	case "store": // store OPTIONS: the jobs and the bytes of one write, the stored jobs, and how long each write holds back the next
		role.limits.Jobs, role.limits.Record = must(strconv.Atoi(c.take("jobs", "1000"))), must(strconv.Atoi(c.take("record", "1000000")))
		role.limits.StoredJobs, role.budget = must(strconv.Atoi(c.take("stored-jobs", "1000"))), c.duration("budget", "0s")
	case "roles": // roles: the service has a second role, "side"
		s.roles = append(s.roles, newRole("side"))
	case "lead": // lead REPLICA
		s.beginTerm(role, c.words[0])
	case "step-down": // the term ends once its runs have
		role.term.steppingDown = true
	case "crash":
		role.term = nil
	case "at": // at TIME
		s.passTime(timeOfDay(c.words[0]))
	case "freeze-until": // freeze-until TIME
		s.now = timeOfDay(c.words[0])
	case "set-clock": // set-clock TIME
		s.clockError += timeOfDay(c.words[0]).Sub(s.now)
		s.now = timeOfDay(c.words[0])
	case "hold": // the Store answers nothing until the next "answer"
		role.isHeld = true
	case "answer": // answer done|stale|failed|failed-having-landed, with after=outage if faults have held it up
		role.isHeld = false
		role.term.answer(c.words[0], c.take("after", "") == "outage")
	case "end": // end JOB OUTCOME: ends the job's oldest run. "detached" leaves remote work to the next leader
		role.term.endRun(c.words[0], c.words[1])
	case "save": // save JOB CHECKPOINT
		role.term.save(c.words[0], c.words[1])
	case "ask": // ask KIND JOB OPTIONS
		role.letters = append(role.letters, s.request(c))
	case "status": // status JOB
		s.print(role.status(c.words[0], s.now))
	default:
		c.t.Fatalf("there is no command %q", c.verb)
	}
	if len(c.options) > 0 {
		c.t.Fatalf("%s takes none of %v", c.verb, c.options)
	}
}

// job has the manual's keys and defaults.
func (c *command) job() jobtype.Job {
	j := jobtype.Job{
		Name: c.words[0], Schedule: must(schedule.Parse(c.take("schedule", "-"))), After: c.take("after", ""), Role: c.take("role", ""),
		CatchUp: jobtype.CatchUp(c.take("catch-up", "latest")), CatchUpWindow: c.duration("catch-up-window", "24h"),
		Overlap: jobtype.Overlap(c.take("overlap", "skip")), OnInterrupt: jobtype.OnInterrupt(c.take("on-interrupt", "skip")), MaxReruns: 3,
		NotAfter: timeOfDay(c.take("not-after", "")), Group: c.take("group", ""), StartsProcess: c.take("command", "") != "",
		OnFailure: c.take("on-failure", ""), OnRecovery: c.take("on-recovery", ""), StuckAfter: c.duration("stuck-after", "0s"),
	}
	if c.take("kubernetes", "") != "" {
		j.Remote = remoteAction{}
	}
	return j
}

func (s *stage) request(c *command) jobstate.Request {
	s.requests++
	r := jobstate.Request{
		ID: fmt.Sprint("r", s.requests), Kind: jobstate.RequestKind(c.words[0]), Job: c.words[1], At: s.now,
		Key: c.take("key", ""), From: timeOfDay(c.take("from", "")), To: timeOfDay(c.take("to", "")),
		Pause: jobstate.PauseNote{Until: timeOfDay(c.take("until", ""))},
	}
	if r.Kind == jobstate.RequestPut {
		spec := jobtype.Spec{Name: r.Job, Task: c.take("task", ""), Payload: c.take("payload", ""), Schedule: must(schedule.Parse(c.take("schedule", "-")))}
		if at := c.take("at", ""); at != "" {
			spec.Schedule = schedule.At(timeOfDay(at))
		}
		r.Spec = must(spec.Encode())
	}
	return r
}
