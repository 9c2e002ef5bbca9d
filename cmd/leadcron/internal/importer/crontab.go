package importer

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// extraField is a sixth time field where the command should start.
var extraField = regexp.MustCompile(strings.ReplaceAll(`^(?i)DAY(DAY|[,/#L-])*$`, "DAY", `([\d*?]|MON|TUE|WED|THU|FRI|SAT|SUN)`))

// crontab reads one file in the format of Vixie cron and its descendants, or in supercronic's.
type crontab struct {
	*draft
	// format is UserCrontab, SystemCrontab or Supercronic.
	format string
	cronState
}

func (d *draft) readCrontab(file File, text, format string) {
	errorsBefore := len(d.errs)
	lines, lastComments := d.splitCrontab(file.Name, text)
	if len(d.errs) > errorsBefore && format == Auto {
		format = UserCrontab // read on, to find the other mistakes too
	}
	if format == Auto {
		format = d.crontabKind(file.Name, lines)
	}
	if format == Auto {
		return
	}
	d.sawCrontabEntry = d.sawCrontabEntry || slices.ContainsFunc(lines, cronLine.isEntry)
	if file.Listed && inCronD(file.Name) && strings.Contains(filepath.Base(file.Name), ".") {
		d.note(place{file: file.Name}, "Debian's cron ignores a file with a dot in its name; if it did, remove this file's jobs")
	}
	if format == Supercronic {
		// Its variables hold for the whole file, wherever they stand.
		isVariable := func(line cronLine) bool { return !line.isEntry() }
		lines = slices.Concat(slices.DeleteFunc(slices.Clone(lines), cronLine.isEntry), slices.DeleteFunc(lines, isVariable))
	}

	c := &crontab{draft: d, format: format, cronState: cronState{unused: map[string]place{}}}
	for _, line := range lines {
		if d.givenUp() {
			return
		}
		if line.isEntry() {
			c.addEntry(line)
		} else {
			d.comments = append(d.comments, line.comments...)
			c.assign(line)
		}
	}
	c.reportUnused()
	d.comments = append(d.comments, lastComments...)
}

func (c *crontab) addEntry(line cronLine) {
	j := &job{at: line.at, zone: c.zone, comments: line.comments}
	when, command := line.when, line.rest
	if c.format == Supercronic {
		when, command = splitSupercronic(line)
	}
	if !c.checkColumns(line, command) {
		return
	}
	if c.format == SystemCrontab {
		var user string
		user, command = cutWord(command)
		j.note("it ran as the user %s, and will run as the user that runs leadcron", user)
	}
	if strings.EqualFold(when, "@reboot") {
		c.comments = append(c.comments, line.comments...)
		c.note(line.at, "@reboot is not carried over, as a service with several replicas has no single start; run this when your container starts: %s", command)
		return
	}
	fill := c.fillCronJob
	if c.format == Supercronic {
		fill = c.fillSupercronicJob
	}
	if err := fill(j, when, command); err != nil {
		c.fail(line.at, "%w", err)
		return
	}
	j.env = c.useEnvironment(command)
	j.qualifiers = append(j.qualifiers, strings.TrimSuffix(filepath.Base(line.at.file), filepath.Ext(line.at.file)))
	c.add(j)

	if c.zone == "" {
		c.advise(line.at, "cron used its machine's time zone, and leadcron uses UTC: set time-zone if they differ")
	}
	c.advise(line.at, "cron ran each entry on every machine that had this file, and leadcron runs it on the leader alone: set leader-only: false for a job that each replica needs, such as one that tidies its own disk")
	c.advise(line.at, "cron drops ticks that it misses, and leadcron runs the latest of them late: set catch-up: none where that would do harm")
}

// checkColumns reports an entry whose columns after the schedule do not fit the format.
func (c *crontab) checkColumns(line cronLine, rest string) (ok bool) {
	word, _ := cutWord(rest)
	hasUser := c.format == SystemCrontab && mayHaveUser(rest)
	_, supercronicCommand := splitSupercronic(line)
	switch {
	case hasUser:
		return true
	case extraField.MatchString(word) && c.format == Supercronic:
		c.fail(line.at, "%.40q looks like a further time field, and supercronic has five, six that end in the year, or seven from the second to the year", word)
	case extraField.MatchString(word) && supercronicCommand != line.rest:
		c.fail(line.at, "%.40q looks like a sixth time field, and a crontab has five; if this file is for supercronic, use --format supercronic", word)
	case extraField.MatchString(word):
		c.fail(line.at, "%.40q looks like a sixth time field, and a crontab has five; a schedule with seconds can go straight into the config", word)
	case c.format == SystemCrontab:
		c.fail(line.at, "a system crontab needs a user and then a command; if this file has no user column, use --format crontab")
	default:
		return true
	}
	return false
}

// fillCronJob gives a job the meaning that cron gave to an entry.
func (c *crontab) fillCronJob(j *job, when, command string) error {
	expr, err := j.cronSchedule(when)
	if err != nil {
		return err
	}
	j.set("schedule", quoted(expr))
	if err := j.setCronCommand(command, c.shell, c.format); err != nil {
		return err
	}
	if c.home != "" {
		j.setPolicy("dir", text(escape(c.home)))
	} else {
		c.advise(j.at, "cron ran commands in the user's home directory, and leadcron runs them beside the config file: set dir where it matters")
	}
	j.setPolicy("overlap", text("allow"))
	if c.jitter != "" {
		j.setPolicy("jitter", text(c.jitter))
	}
	return nil
}
