// Package names says which names a role and a job may have. The config file,
// the Go API and every backend share these rules, so a name that works in one
// place works in all.
package names

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxLength bounds every name.
const MaxLength = 63

var (
	role = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	job  = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]*$`)
)

// CheckRole refuses a role that could not be part of a Kubernetes object's name.
func CheckRole(name string) error {
	if len(name) > MaxLength || !role.MatchString(name) {
		return fmt.Errorf("role %.80q is not a valid object name: use 1 to %d lower-case letters, digits, '-' and '.', with a letter or digit first and last", name, MaxLength)
	}
	return nil
}

// MaxRoles bounds the roles of one service, the main one included.
const MaxRoles = 16

// CheckJob refuses a name that would need escaping in a URL, header or run ID.
func CheckJob(name string) error { return check("job", name) }

// MaxOwner bounds the owner of a stored job, in bytes.
const MaxOwner = 200

// CheckOwner accepts the empty one, which is none.
func CheckOwner(owner string) error {
	if len(owner) > MaxOwner || !utf8.ValidString(owner) || strings.ContainsFunc(owner, unicode.IsControl) {
		return fmt.Errorf("the owner %.80q is not one line of UTF-8 text, of up to %d bytes", owner, MaxOwner)
	}
	return nil
}

// CheckGroup has the rule of CheckJob.
func CheckGroup(name string) error { return check("group", name) }

// MaxCalendars bounds a role's calendars, whose names the ledger holds.
const MaxCalendars = 256

// MaxExcept bounds the calendars of one job.
const MaxExcept = 16

// CheckCalendar has the rule of CheckJob.
func CheckCalendar(name string) error { return check("calendar", name) }

// NoTask stands in the place of a task's name, to turn a default off.
const NoTask = "none"

// CheckTask has the rule of CheckJob, and refuses NoTask.
func CheckTask(name string) error {
	if name == NoTask {
		return fmt.Errorf("a task cannot be named %q, which means no task", name)
	}
	return check("task", name)
}

func check(what, name string) error {
	if len(name) > MaxLength || !job.MatchString(name) {
		return fmt.Errorf("%s name %.80q is not valid: use 1 to %d letters, digits, '-', '_' and '.', with a letter or digit first", what, name, MaxLength)
	}
	return nil
}
