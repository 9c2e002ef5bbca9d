package names

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The names of notifications begin with these.
const (
	OnFailure  = "on-failure."
	OnSuccess  = "on-success."
	OnRecovery = "on-recovery."
	OnStuck    = "on-stuck."
)

// These follow one of those, in a notification that jobs share. No job's name begins with them.
const (
	// OfTask comes before the name of the task whose stored jobs the notification tells of.
	OfTask = "_task."
	// OfAnyJob is for a ledger that has no room for each job's own. It comes before the name of the task that is told.
	OfAnyJob = "_any."
)

var notificationKinds = []string{OnFailure, OnSuccess, OnRecovery, OnStuck}

// ErrKeptForNotifications says why a user's job cannot have a name.
var ErrKeptForNotifications = errors.New("names that begin with " + OnFailure + ", " + OnSuccess + ", " + OnRecovery + " or " + OnStuck + " are kept for notifications")

// IsNotification reports whether a stored job's name is one that only the leader gives.
func IsNotification(name string) bool {
	return slices.ContainsFunc(notificationKinds, func(kind string) bool { return strings.HasPrefix(name, kind) })
}

// CheckConfiguredJob checks the name of a job from a config or from Go. A notification
// whose name such a job had could not be stored.
func CheckConfiguredJob(name string) error {
	if IsNotification(name) {
		return fmt.Errorf("job name %.80q: %w", name, ErrKeptForNotifications)
	}
	return CheckJob(name)
}
