package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// cronState is what the assignments so far mean for the entries after them.
type cronState struct {
	env variables
	// cronsOwn are the variables that steer cron. Only a command that names one gets it.
	cronsOwn                  variables
	shell, home, zone, jitter string
	// unused has the assignments that no job has followed yet, by variable.
	unused map[string]place
}

// steering are the variables that some cron acts on, beside the rest of those for mail.
var steering = []string{"MAILTO", "CRON_TZ", "RANDOM_DELAY", "SHELL"}

func (c *crontab) assign(line cronLine) {
	name, value := line.name, c.unquote(line)
	if earlier, ok := c.unused[name]; ok {
		c.note(earlier, "this value of %s is left out: line %d replaces it before any job has it", name, line.at.line)
	}
	c.unused[name] = line.at
	if upper := strings.ToUpper(name); upper != name && slices.Contains(steering, upper) {
		c.note(line.at, "%s is an ordinary variable, as it was for cron, which knows only %s", name, upper)
	}

	isCronsOwn := false
	switch name {
	case "MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING":
		isCronsOwn = c.format != Supercronic
		c.noteMail(line.at, name, value)
	case "CRON_TZ":
		isCronsOwn = true
		c.setZone(line.at, value)
	case "RANDOM_DELAY":
		isCronsOwn = c.format != Supercronic
		if isCronsOwn {
			c.setJitter(line.at, value)
		}
	case "TZ":
		if c.zone == "" {
			c.note(line.at, "TZ is passed to commands but does not move their schedules, as in Vixie cron and supercronic; if your cron did, set time-zone")
		}
	case "SHELL":
		c.shell = value
	case "HOME":
		c.home = value
	}
	if isCronsOwn {
		c.cronsOwn.set(name, escape(value))
		return
	}
	if strings.Contains(value, "$") {
		c.note(line.at, "the $ in %s is kept as text, as it was for cron", name)
	}
	c.env.set(name, escape(value))
}

// unquote returns an assignment's value as cron reads it.
func (c *crontab) unquote(line cronLine) string {
	value := line.value
	switch n := len(value); {
	case n >= 2 && (value[0] == '"' || value[0] == '\'') && value[n-1] == value[0]:
		value = value[1 : n-1]
	case strings.Contains(value, " #") || strings.Contains(value, "\t#"):
		c.note(line.at, "the # and what follows are part of %s, as they were for cron", line.name)
	}
	if strings.ContainsAny(value, curlyQuotes) {
		c.note(line.at, "%s has curly quotation marks, which are part of its value", line.name)
	}
	return value
}

func (c *crontab) noteMail(at place, name, value string) {
	if name != "MAILTO" || value == "" {
		c.note(at, "%s has no effect: leadcron sends no mail, and output goes to the log", name)
		return
	}
	command := `printenv LEADCRON_PAYLOAD | mail -s leadcron ` + shellQuote(value)
	c.note(at, "MAILTO has no effect: output goes to the log. To hear of failures, add the top-level keys on-failure: mail and tasks: {mail: {command: %q}}, or a task that calls a webhook", command)
}

func (c *crontab) setZone(at place, zone string) {
	c.zone = zone
	if zone == "" {
		return
	}
	if _, err := schedule.LoadZone(zone); err != nil {
		c.fail(at, "CRON_TZ: %w", err)
	}
	if c.format != Supercronic {
		c.advise(at, "CRON_TZ became time-zone, as cronie reads it. The cron of Debian and Ubuntu ignores CRON_TZ: if that ran this file, use the machine's zone to keep the times")
	}
}

func (c *crontab) setJitter(at place, value string) {
	minutes, err := strconv.ParseUint(cmp.Or(value, "0"), 10, 16)
	if err != nil {
		c.fail(at, "RANDOM_DELAY %.40q is not a number of minutes", value)
	}
	c.jitter = ""
	if minutes > 0 {
		c.jitter = fmt.Sprintf("%dm", minutes)
	}
}

// useEnvironment returns the variables of a job with this command.
func (c *crontab) useEnvironment(command string) variables {
	clear(c.unused)
	env := c.env.clone()
	for _, name := range c.cronsOwn.names {
		if strings.Contains(command, name) {
			env.set(name, c.cronsOwn.values[name])
		}
	}
	return env
}

// reportUnused is for the end of the file.
func (c *crontab) reportUnused() {
	byLine := func(a, b string) int { return c.unused[a].line - c.unused[b].line }
	for _, name := range slices.SortedFunc(maps.Keys(c.unused), byLine) {
		c.note(c.unused[name], "this value of %s is left out: no job follows it", name)
	}
}
