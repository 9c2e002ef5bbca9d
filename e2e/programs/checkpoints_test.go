package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

var exportedPage = regexp.MustCompile(`exported page (\d+) for (export@[\w:.-]+)`)

type page struct {
	number int
	runID  string
}

// exportedPages returns the pages in a log, in order. It leaves out the line that
// reports an interrupted run, whose error quotes the output.
func exportedPages(t *testing.T, p *daemon.Process) (pages []page) {
	t.Helper()
	for _, line := range p.Find("exported page") {
		if strings.Contains(line.Text, "run interrupted") {
			continue
		}
		match := exportedPage.FindStringSubmatch(line.Text)
		number, err := strconv.Atoi(match[1])
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page{number, match[2]})
	}
	return pages
}

func TestCheckpointExamplesGoOnUnderTheNextLeader(t *testing.T) {
	for kind, start := range map[string]func(t *testing.T, dir, identity string) *daemon.Process{
		"Go": func(t *testing.T, dir, _ string) *daemon.Process { return example(t, "checkpoints", dir) },
		"command": func(t *testing.T, dir, identity string) *daemon.Process {
			return daemon.Start(t, daemon.WriteConfig(t, dir, read(t, "examples/checkpoints/leadcron.yaml")), identity)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			first := start(t, dir, "a")
			first.Await(t, "exported page 3 ")
			first.Stop(t)
			second := start(t, dir, "b")
			second.Await(t, "run succeeded")
			second.Await(t, "exported page 60 ")

			before := exportedPages(t, first)
			last, next := before[len(before)-1], exportedPages(t, second)[0]
			// A command can be ended between a page and its checkpoint.
			repeated := kind == "command" && next.number == last.number
			if next.runID != last.runID || next.number != last.number+1 && !repeated {
				t.Errorf("after %+v came %+v", last, next)
			}
		})
	}
}

// Each step waits until the test allows it.
const sixtySteps = `
shutdown-grace: 0s
jobs:
  export:
    fixed-rate: 1h
    on-interrupt: resume
    command: |
      step=$(cat "$LEADCRON_CHECKPOINT")
      while [ "$((step += 1))" -le 60 ]; do
        until [ -e "allowed-$step" ]; do sleep 0.02; done
        echo "$step $LEADCRON_RUN_ID" >> steps
        echo "$step" > "$LEADCRON_CHECKPOINT"
        touch "done-$step-$LEADCRON_IDENTITY"
      done
`

func TestCommandOfSixtyStepsOutlastsTwentyDeploysAndFiveCrashes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config := daemon.WriteConfig(t, dir, sixtySteps)
	allow := func(leader *daemon.Process, from, to int) {
		for step := from; step <= to; step++ {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("allowed-", step)), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		daemon.Eventually(t, fmt.Sprint("step ", to), func() bool {
			_, err := os.Stat(filepath.Join(dir, fmt.Sprint("done-", to, "-", leader.Name)))
			return err == nil
		})
	}

	// A crash may lose the checkpoints of its leader's two steps, and a deploy none.
	var mayRepeat []int
	leader := daemon.Start(t, config, "replica-0")
	for change := 1; change <= 25; change++ {
		allow(leader, 2*change-1, 2*change)
		next := daemon.Start(t, config, fmt.Sprint("replica-", change))
		if change%5 == 0 {
			leader.Kill()
			mayRepeat = append(mayRepeat, 2*change-1, 2*change)
		} else {
			leader.Stop(t)
		}
		leader = next
	}
	allow(leader, 51, 60)
	leader.Await(t, "run succeeded")

	steps, err := os.ReadFile(filepath.Join(dir, "steps"))
	if err != nil {
		t.Fatal(err)
	}
	times, runIDs := map[string]int{}, map[string]bool{}
	for line := range strings.Lines(string(steps)) {
		step, runID, _ := strings.Cut(line, " ")
		times[step]++
		runIDs[runID] = true
	}
	for step := 1; step <= 60; step++ {
		if n := times[strconv.Itoa(step)]; n != 1 && (n != 2 || !slices.Contains(mayRepeat, step)) {
			t.Errorf("step %d was done %d times", step, n)
		}
	}
	if len(runIDs) != 1 {
		t.Errorf("the run IDs were %v", runIDs)
	}
}
