package importer

import (
	"regexp"
	"strings"
	"unicode"
)

// maxCronLines bounds the memory that a crontab's lines take.
const maxCronLines = 200_000

var (
	assignment = regexp.MustCompile(`^(export\s+)?["']?([A-Za-z_][\w.-]*)["']?[\s\pZ]*=[\s\pZ]*(.*)$`)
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
	fields := 5
	if strings.HasPrefix(strings.ToLower(line), "@every") {
		fields = 2
	} else if line[0] == '@' {
		fields = 1
	}
	when := make([]string, fields)
	for i := range when {
		when[i], line = cutWord(line)
	}
	if line == "" {
		d.fail(at, "an entry needs five time fields, or a word like @daily, and then a command")
		return cronLine{}, false
	}
	return cronLine{at: at, when: strings.Join(when, " "), rest: line}, true
}

// cutWord splits s at its first run of blanks.
func cutWord(s string) (word, rest string) {
	if i := strings.IndexFunc(s, unicode.IsSpace); i >= 0 {
		return s[:i], strings.TrimLeftFunc(s[i:], unicode.IsSpace)
	}
	return s, ""
}
