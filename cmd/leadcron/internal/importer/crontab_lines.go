package importer

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	// maxCronLines bounds the memory that a crontab's lines take.
	maxCronLines = 200_000
	// maxPrefixWords bounds the search for an entry in a variable's value.
	maxPrefixWords = 10
)

var (
	assignment = regexp.MustCompile(`^(export\s+)?["']?([A-Za-z_][\w.-]*)["']?[\s\pZ]*=[\s\pZ]*(.*)$`)
	// quotedValue is one pair of quotation marks around a whole value.
	quotedValue = regexp.MustCompile(`^("[^"]*"|'[^']*')$`)
	// quotedSchedule is a quotation mark before a time field.
	quotedSchedule = regexp.MustCompile(`^([\d*~?]\S*\s+){0,4}["'` + "`" + curlyQuotes + `][\d*@]`)
)

// cronLine is an assignment or an entry of a crontab.
type cronLine struct {
	at          place
	name, value string // an assignment, if name is set
	when, rest  string // else an entry: its first time fields, and all that follows them
	// comments are those between this line and the one before.
	comments []string
}

func (l cronLine) isEntry() bool { return l.name == "" }

// splitCrontab returns a crontab's lines, and the comments after the last one.
func (d *draft) splitCrontab(file, text string) (lines []cronLine, comments []string) {
	at := place{file: file}
	count := 0
	for line := range strings.SplitSeq(text, "\n") {
		at.line++
		line = strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		if line == "" {
			continue
		}
		count++
		if count > maxCronLines {
			d.giveUp(at, "the crontab has more lines than the limit of %d", maxCronLines)
		}
		if d.givenUp() {
			break
		}
		if line[0] == '#' {
			comments = append(comments, line)
			continue
		}
		parsed, ok := d.parseCronLine(at, line)
		if ok {
			parsed.comments = comments
			comments = nil
			lines = append(lines, parsed)
		}
	}
	return lines, comments
}

func (d *draft) parseCronLine(at place, line string) (_ cronLine, ok bool) {
	if m := assignment.FindStringSubmatch(line); m != nil {
		if m[1] != "" {
			d.fail(at, "a crontab sets a variable without export: write %s=...", m[2])
		}
		if hidesEntry(m[2], m[3]) {
			d.fail(at, "an entry follows %s= on the same line, and cron takes it for a part of the value: give the entry a line of its own, "+
				"below CRON_TZ=ZONE if it needs a zone. If it is all one value, put that in quotes", m[2])
		}
		return cronLine{at: at, name: m[2], value: m[3]}, true
	}
	line = strings.TrimPrefix(line, "-") // cronie's "do not log this"
	switch {
	case quotedSchedule.MatchString(line):
		d.fail(at, "the schedule is in quotation marks, which a crontab does not take: remove them")
		return cronLine{}, false
	case line == "" || !strings.ContainsAny(line[:1], "0123456789*@~?"):
		d.fail(at, "%.40q is not a crontab entry, a variable or a comment", line)
		return cronLine{}, false
	}
	when := make([]string, timeFields(line))
	for i := range when {
		when[i], line = cutWord(line)
	}
	if line == "" {
		d.fail(at, "an entry needs five time fields, or a word like @daily, and then a command")
		return cronLine{}, false
	}
	return cronLine{at: at, when: strings.Join(when, " "), rest: line}, true
}

// hidesEntry reports whether a variable's value ends in a schedule and a command, as in
// "TZ=Europe/Berlin 0 9 * * * backup". Other schedulers take such a prefix, and cron does not.
func hidesEntry(name, value string) bool {
	if quotedValue.MatchString(value) {
		return false
	}
	words := strings.Fields(value)
	for i := range words[:min(len(words), maxPrefixWords)] {
		fields := timeFields(words[i])
		if i+fields >= len(words) {
			continue
		}
		when, command := strings.Join(words[i:i+fields], " "), words[i+fields]
		mayBeAList := !strings.ContainsAny(when, "*@") && !strings.HasSuffix(name, "TZ")
		if _, err := schedule.Parse(when); err == nil && !mayBeAList && !extraField.MatchString(command) {
			return true
		}
	}
	return false
}

// timeFields returns the number of words in the schedule with which an entry begins.
func timeFields(entry string) int {
	switch {
	case strings.HasPrefix(strings.ToLower(entry), "@every"):
		return 2
	case entry[0] == '@':
		return 1
	}
	return 5
}

// cutWord splits s at its first run of blanks.
func cutWord(s string) (word, rest string) {
	if i := strings.IndexFunc(s, unicode.IsSpace); i >= 0 {
		return s[:i], strings.TrimLeftFunc(s[i:], unicode.IsSpace)
	}
	return s, ""
}
