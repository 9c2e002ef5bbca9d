package names

import (
	"fmt"
	"strings"
)

// The names of notifications begin with these.
const (
	OnFailure  = "on-failure."
	OnSuccess  = "on-success."
	OnRecovery = "on-recovery."
)

// IsNotification reports whether a stored job's name is one that only the leader gives.
func IsNotification(name string) bool {
	return strings.HasPrefix(name, OnFailure) || strings.HasPrefix(name, OnSuccess) || strings.HasPrefix(name, OnRecovery)
}

// CheckConfiguredJob checks the name of a job from a config or from Go. A notification
// whose name such a job had could not be stored.
func CheckConfiguredJob(name string) error {
	if IsNotification(name) {
		return fmt.Errorf("job name %.80q: names that begin with %s, %s or %s are kept for notifications", name, OnFailure, OnSuccess, OnRecovery)
	}
	return CheckJob(name)
}
