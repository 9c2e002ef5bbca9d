package importer_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
	"github.com/leadcron/leadcron/config"
)

type lineKind int

const (
	blankLine lineKind = iota
	commentLine
	variableLine
	entryLine
	reportedLine // valid, with no counterpart in a config
	brokenLine
)

// generatedLine is a line of a crontab, and what it should become.
type generatedLine struct {
	kind lineKind
	text string
	// name and value are a variable's. An entry has its schedule and its command in them.
	name, value string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// generateLine returns a line with a marker that no other line has.
func generateLine(r *rand.Rand, number int, format string, mayBreak bool) generatedLine {
	marker := fmt.Sprintf("m%dx", number)
	blank := pick(r, " ", "\t", "  ")
	user := ""
	if format == importer.SystemCrontab {
		user = pick(r, "root", "deploy") + blank
	}
	switch n := r.IntN(20); {
	case n < 1:
		return generatedLine{kind: blankLine, text: pick(r, "", " \t")}
	case n < 3:
		return generatedLine{kind: commentLine, text: pick(r, "# ", "#", "#0 1 * * * ", "# A=") + marker, value: marker}
	case n < 8:
		name := pick(r, "A", "B", "PATH", "lower", "TZ", "on")
		value := pick(r, "", "$HOME/", "${X}", "a: b # ", "*", "null ", "é=") + marker
		quote := pick(r, "", `"`, "'")
		return generatedLine{variableLine, name + pick(r, "=", " = ") + quote + value + quote, name, value}
	case n < 10:
		return generatedLine{kind: reportedLine, text: pick(r, "MAILTO="+marker, `MAILTO=""`, "MAILFROM="+marker, "@reboot "+user+"/bin/"+marker)}
	case n < 12 && mayBreak:
		return generatedLine{kind: brokenLine, text: pick(r, marker, "0 25 * * * "+user+"/a", "* * * *", `"@daily" /a`, "export A=1", "@often "+user+"/a", "CRON_TZ=Nowhere")}
	}
	when := pick(r, "@daily", "@hourly", fmt.Sprintf("%d %d * * *", r.IntN(60), r.IntN(24)), "*/5 * * * MON-FRI", "0 0 1,15 * *")
	command := pick(r, "/bin/run ", "cd /srv && ./run ", "flock /l ./other ", `/a "$A" ${B} `, "/a: - [b] #", "./run & ./") + marker
	return generatedLine{entryLine, strings.ReplaceAll(when, " ", blank) + blank + user + command, when, command}
}

func TestEachLineOfACrontabBecomesAJobAVariableOrAMessage(t *testing.T) {
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 0))
		format := pick(r, importer.UserCrontab, importer.SystemCrontab, importer.Supercronic)
		lines := make([]generatedLine, 1+r.IntN(18))
		var text strings.Builder
		lineEnd := pick(r, "\n", "\r\n")
		for i := range lines {
			lines[i] = generateLine(r, i+1, format, seed%4 == 0)
			text.WriteString(pick(r, "", "", " ") + lines[i].text + lineEnd)
		}
		result, err := importOne("in", []byte(text.String()), importer.Options{Format: format})
		if fault := checkLines(lines, format, result, err); fault != "" {
			t.Fatalf("seed %d, %s: %s\n%s\ngave %v\n%s", seed, format, fault, &text, err, result.Config)
		}
	}
}

// checkLines returns what is wrong with the import of lines, or "".
func checkLines(lines []generatedLine, format string, result importer.Result, err error) string {
	messages := strings.Join(result.Warnings, "\n") + fmt.Sprintln(err)
	hasMessage := func(i int) bool { return strings.Contains(messages, fmt.Sprintf("in:%d: ", i+1)) }
	has := func(kind lineKind) bool {
		return slices.ContainsFunc(lines, func(line generatedLine) bool { return line.kind == kind })
	}
	if has(brokenLine) {
		for i, line := range lines {
			if line.kind == brokenLine && (err == nil || !hasMessage(i)) {
				return fmt.Sprintf("line %d is not refused", i+1)
			}
		}
		return ""
	}
	if err != nil {
		if has(entryLine) || !strings.Contains(messages, "nothing to import") {
			return "it is refused"
		}
		return ""
	}
	cfg, err := config.Parse("out", result.Config)
	if err != nil {
		return err.Error()
	}

	jobs := slices.Collect(maps.Values(cfg.Jobs))
	entries := 0
	for i, line := range lines {
		var isKept bool
		switch line.kind {
		case commentLine:
			isKept = strings.Contains(string(result.Config), line.value)
		case variableLine:
			isKept = slices.ContainsFunc(jobs, func(job config.Job) bool { return job.Command.Env[line.name] == line.value }) ||
				strings.Contains(messages, fmt.Sprintf("in:%d: this value of %s is left out", i+1, line.name))
		case reportedLine:
			isKept = hasMessage(i)
		case entryLine:
			entries++
			inForce := lines[:i]
			if format == importer.Supercronic {
				inForce = lines
			}
			isKept = slices.ContainsFunc(jobs, func(job config.Job) bool {
				return script(job) == line.value && job.Schedule.String() == line.name && hasVariables(job, inForce)
			})
		default:
			continue
		}
		if !isKept {
			return fmt.Sprintf("line %d is lost or changed", i+1)
		}
	}
	if entries != len(jobs) {
		return fmt.Sprintf("%d entries became %d jobs", entries, len(jobs))
	}
	return ""
}

// hasVariables reports whether a job has exactly the variables that lines set, apart from those for mail.
func hasVariables(job config.Job, lines []generatedLine) bool {
	want := map[string]string{}
	for _, line := range lines {
		if line.kind == variableLine {
			want[line.name] = line.value
		}
	}
	got := maps.Clone(job.Command.Env)
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, "MAIL") })
	return maps.Equal(got, want)
}

func TestHowACrontabWasTypedChangesNoJob(t *testing.T) {
	const clean = "A=1\n0 9 * JAN MON-FRI /bin/report\n@daily /bin/tidy\n"
	describe := func(got imported) string {
		var text string
		for name := range strings.FieldsSeq(got.names()) {
			job := got.job(name)
			text += fmt.Sprintln(name, job.Schedule, job.Command.Args, job.Command.Env)
		}
		return text
	}
	want := describe(mustImport(t, clean, auto))
	for _, change := range [][]string{
		{" ", "\t"},
		{" ", "   "},
		{" ", "\u00a0"},
		{"\n", " \t\n  "},
		{"\n", "\n\n# a comment\n"},
		{"\n", "\n\ufeff"},
		{"JAN MON-FRI", "jan Mon-Fri", "@daily", "@DAILY"},
		{"JAN MON-FRI", "January monday-friday"},
		{"0 9 * JAN MON-FRI", "00 09 * 01 1-5"},
		{"A=1", `A = "1"`},
	} {
		equal(t, describe(mustImport(t, strings.NewReplacer(change...).Replace(clean), auto)), want)
	}
}
