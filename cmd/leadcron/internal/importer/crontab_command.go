package importer

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
)

const curlyQuotes = "‘’“”"

// cronOption is a switch for mail or logging that some crons take before the command.
var cronOption = regexp.MustCompile(`^(-[nqs]+\s+)+`)

// setCronCommand gives the job the command and the name that follow from cron's reading of line.
func (j *job) setCronCommand(line, shell, format string) error {
	if option := cronOption.FindString(line); option != "" {
		j.note("cron's option %s is not carried over", strings.TrimSpace(option))
		line = line[len(option):]
	}
	parts := splitAtPercent(line)
	command, input := parts[0], parts[1:]
	if strings.TrimSpace(command) == "" {
		return errors.New("the command is empty: cron ends it at the first %")
	}
	if len(input) > 0 {
		advice := `if a percent sign was meant, write \% and import again`
		if format != SystemCrontab {
			advice += "; if this file is for supercronic, use --format supercronic"
		}
		j.note("cron ends a command at the first %% and sends the rest to its standard input, and so does this job; %s", advice)
		if last := len(input) - 1; input[last] == "" {
			input = input[:last]
		}
	}
	if len(input) == 0 {
		j.setShellCommand(command, shell)
		return nil
	}
	for i, line := range input {
		input[i] = shellQuote(line)
	}
	j.set("command", text(`printf '%s\n' `+strings.Join(input, " ")+" | "+shellQuote(cmp.Or(shell, "sh"))+" -c "+shellQuote(command)))
	j.inspectScript(command, shell)
	return nil
}

// setShellCommand gives the job a script to run in a shell, and its name.
func (j *job) setShellCommand(script, shell string) {
	if shell == "" || shell == "/bin/sh" {
		j.set("command", text(script))
	} else {
		j.set("command", list(escape(shell), "-c", escape(script)))
	}
	j.inspectScript(script, shell)
}

// inspectScript sets what follows from the text of a job's script.
func (j *job) inspectScript(script, shell string) {
	j.name, j.qualifiers = nameOf(script)
	if strings.ContainsAny(script, curlyQuotes+"\u00a0") {
		j.note("the command has curly quotation marks or non-breaking spaces, which the shell takes as letters")
	}
	operators := operatorsOf(script)
	switch {
	case strings.Contains(strings.ReplaceAll(operators, "&>", ">"), "&"):
		j.note("it leaves work in the background, which leadcron would kill; with background: wait, the run lasts until that work ends")
	case strings.Contains(operators, "&>") && slices.Contains([]string{"sh", "dash"}, path.Base(cmp.Or(shell, "sh"))):
		j.note("Debian's sh reads &> as & and then >, which leaves the work in the background; with background: wait, the run lasts until that work ends")
	default:
		return
	}
	j.set("background", text("wait"))
}

var (
	// notBackground matches where the shell takes an "&" as something else:
	// escaped, in quotes, in a comment, in "&&" and "|&", and after "<" or ">".
	notBackground = regexp.MustCompile(`\\.|'[^']*'|"(\\.|[^"\\])*"|\s#.*|&&|[<>|]&`)
	// innerScript matches the quoted script of a command such as sh -c '...'.
	innerScript = regexp.MustCompile(`\b(?:ba|da|k|z)?sh\s+-\w*c\s+(?:'([^']*)'|"((?:\\.|[^"\\])*)")`)
)

// operatorsOf returns a script and those inside it without what notBackground matches.
func operatorsOf(script string) string {
	operators := []string{notBackground.ReplaceAllString(script, " ")}
	for _, m := range innerScript.FindAllStringSubmatch(script, -1) {
		operators = append(operators, notBackground.ReplaceAllString(m[1]+m[2], " "))
	}
	return strings.Join(operators, " ")
}

// splitAtPercent cuts s at each % that has no backslash, and unescapes the others.
func splitAtPercent(s string) []string {
	var parts []string
	var part []byte
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '%':
			parts = append(parts, string(part))
			part = part[:0]
		case s[i] == '\\' && i+1 < len(s):
			i++
			if s[i] != '%' {
				part = append(part, '\\')
			}
			fallthrough
		default:
			part = append(part, s[i])
		}
	}
	return append(parts, string(part))
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
