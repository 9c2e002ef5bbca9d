package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// repeat writes format for each number below n, as its first argument.
func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func manyJobs(n int) []byte {
	return []byte("jobs:\n" + repeat(n, `  job-%d:
    schedule: "*/5 6 * * MON-FRI"
    time-zone: Europe/Berlin
    command: ./run.sh %[1]d
    timeout: 10m
`))
}

func wantRefusal(t *testing.T, text, want string) {
	t.Helper()
	got := mistakes(t, text)
	if len(got) == 0 || !strings.Contains(got[len(got)-1].Message, want) {
		t.Errorf("got %.300s, want it to end with %q", fmt.Sprint(got), want)
	}
}

func TestJobLimitDependsOnTheBackend(t *testing.T) {
	const lease = "leader: {backend: lease, role: r}\n"
	thousand := "jobs:\n" + repeat(1000, "  j%d:\n")
	mustParse(t, lease+thousand+"  local: {leader-only: false}\n  off: {enabled: false}\n")
	wantRefusal(t, lease+thousand+"  more:\n", "at most 1000 ")
	if w := mustParse(t, thousand+"  more:\n").Warnings; len(w) != 1 || !strings.Contains(w[0], "in a pod") {
		t.Errorf("auto: got warnings %q", w)
	}
	most := "jobs:\n" + repeat(10_000, "  j%d:\n")
	wantEqual(t, "jobs", len(mustParse(t, most).Jobs), 10_000)
	wantRefusal(t, most+"  more:\n", "at most 10000 ")
}

func TestOversizedInputIsRefused(t *testing.T) {
	wantRefusal(t, strings.Repeat("#", 16<<20+1), "16 MiB")
	wantRefusal(t, repeat(2*maxErrors, "k%d: 1\n"), "stopped after")
	wantRefusal(t, "x-big: &big "+strings.Repeat("a", 100_000)+"\njobs:\n"+repeat(1000, "  j%d: {command: *big}\n"), "past the limit")
	t.Setenv("BIG", strings.Repeat("a", 30_000))
	wantRefusal(t, "http:\n  token: "+strings.Repeat("${BIG}", 100_000), "past the limit")
}

// Each of these stands for 2^60 values, so a reader that expands it never ends.
func TestAliasBombsAreNotExpanded(t *testing.T) {
	bomb := func(first, next string) string {
		text := "x-0: &a0 " + first + "\n"
		for i := range 60 {
			text += fmt.Sprintf("x-%d: &a%[1]d "+next+"\n", i+1, i)
		}
		return text
	}
	wantRefusal(t, bomb("[x]", "[*a%[2]d, *a%[2]d]")+"jobs: {a: {command: *a60}}", "one value")
	c := mustParse(t, bomb("{retries: 7}", "{<<: [*a%[2]d, *a%[2]d]}")+"jobs: {a: *a60}")
	wantEqual(t, "job", c.Jobs["a"], Job{Retries: new(7)})
}

func TestMemoryIsLinearInTheNumberOfJobs(t *testing.T) {
	bytesPerJob := func(n int) uint64 {
		text := string(manyJobs(n))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mustParse(t, text)
		runtime.ReadMemStats(&after)
		return (after.TotalAlloc - before.TotalAlloc) / uint64(n)
	}
	if few, many := bytesPerJob(200), bytesPerJob(2000); many > few*3/2 {
		t.Errorf("a job takes %d bytes among 200, but %d among 2,000", few, many)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("jobs=", n), func(b *testing.B) {
			data := manyJobs(n)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse("c.yaml", data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
