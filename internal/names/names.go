// Package names says which names a role and a job may have. The config file,
// the Go API and every backend share these rules, so a name that works in one
// place works in all.
package names

import (
	"fmt"
	"regexp"
)

const maxLength = 63

var (
	role = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	job  = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]*$`)
)

// CheckRole refuses a role that could not be part of a Kubernetes object's name.
func CheckRole(name string) error {
	if len(name) > maxLength || !role.MatchString(name) {
		return fmt.Errorf("role %.80q is not a valid object name: use 1 to %d lower-case letters, digits, '-' and '.', with a letter or digit first and last", name, maxLength)
	}
	return nil
}

// CheckJob refuses a name that would need escaping in a URL, header or run ID.
func CheckJob(name string) error {
	if len(name) > maxLength || !job.MatchString(name) {
		return fmt.Errorf("job name %.80q is not valid: use 1 to %d letters, digits, '-', '_' and '.', with a letter or digit first", name, maxLength)
	}
	return nil
}
