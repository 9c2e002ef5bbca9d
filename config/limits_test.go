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
	most := "jobs:\n" + repeat(10_000, "  j%d:\n")
	wantEqual(t, "jobs", len(mustParse(t, lease+most+"  local: {leader-only: false}\n  off: {enabled: false, leader-only: false}\n").Jobs), 10_002)
	wantRefusal(t, lease+most+"  off: {enabled: false}\n", "at most 10000 ")
	mustParse(t, "leader: {backend: postgres, role: r, dsn: x}\n"+most+"  more:\n")
	wantRefusal(t, most+"  more:\n", "at most 10000 ")
}

func TestOversizedInputIsRefused(t *testing.T) {
	wantRefusal(t, strings.Repeat("#", 16<<20+1), "16 MiB")
	wantRefusal(t, repeat(2*maxErrors, "k%d: 1\n"), "stopped after")
	wantRefusal(t, "x-big: &big "+strings.Repeat("a", 100_000)+"\njobs:\n"+repeat(1000, "  j%d: {command: *big}\n"), "past the limit")
	t.Setenv("BIG", strings.Repeat("a", 30_000))
	wantRefusal(t, "http:\n  token: "+strings.Repeat("${BIG}", 100_000), "past the limit")
}

// allocated returns the bytes that f allocates in all, which bound its peak.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestDenseFilesAreRefusedBeforeTheyAreParsed(t *testing.T) {
	for name, text := range map[string]string{
		"list":      job("command: [" + strings.Repeat("a,", 2<<20) + "]"),
		"keys":      "x-a: {" + strings.Repeat("a,", 1<<20) + "}",
		"lines":     "x-a:\n" + strings.Repeat("-\n", 1<<20),
		"comments":  "x-a:\n" + strings.Repeat("- #\n", 1<<19),
		"documents": strings.Repeat("---\n", 1<<19),
	} {
		if bytes := allocated(func() { wantRefusal(t, text, "limit of 750000 keys, values") }); bytes > 64<<20 {
			t.Errorf("%s: the refusal took %d MiB", name, bytes>>20)
		}
	}
}

func TestPunctuationInTextDoesNotMakeAFileDense(t *testing.T) {
	body := strings.Repeat("1,", 800_000)
	c := mustParse(t, job("http:", "  url: http://h", "  body: '["+body+"]'"))
	wantEqual(t, "length", len(c.Jobs["a"].HTTP.Body), len(body)+2)
}

func TestWideFilesAreRefused(t *testing.T) {
	wantRefusal(t, job("command: ["+strings.Repeat("a,", 50_001)+"]"), "limit of 50000 keys or items")
	wantRefusal(t, job("command: x", "env: {"+repeat(50_001, "a%d,")+"}"), "limit of 50000 keys or items")
	wantRefusal(t, job("<<: ["+strings.Repeat("{},", 1001)+"]"), "limit of 1000 mappings")
	wantRefusal(t, "x-a: &a {command: ["+strings.Repeat("a,", 1000)+"]}\njobs:\n"+repeat(1500, "  j%d: *a\n"), "past the limit")
	wantRefusal(t, "%TAG !a! tag:long\n---\njobs:\n", "remove the %TAG line")
}

func TestARepeatedCommandIsProofreadOnce(t *testing.T) {
	c := mustParse(t, "x-a: &a echo “hi”\njobs:\n"+repeat(3, "  j%d: {command: *a}\n"))
	wantEqual(t, "warnings", len(c.Warnings), 1)
}

func TestWarningsAreCutShort(t *testing.T) {
	warnings := mustParse(t, job("command: x", "env: {"+repeat(20_100, "a%d: $HOME,")+"}")).Warnings
	wantEqual(t, "warnings", len(warnings), 20_001)
	if last := warnings[len(warnings)-1]; !strings.Contains(last, "the rest are left out") {
		t.Errorf("the last warning is %q", last)
	}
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
		return allocated(func() { mustParse(t, text) }) / uint64(n)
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
