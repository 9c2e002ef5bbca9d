package jobspec

import (
	"fmt"

	"github.com/leadcron/leadcron/internal/names"
)

// CheckConfiguredName checks the name of a job from a config or from Go. A notification
// whose name such a job had could not be stored.
func CheckConfiguredName(name string) error {
	if IsNotification(name) {
		return fmt.Errorf("job name %.80q: names that begin with %s, %s or %s are kept for notifications", name, OnFailure, OnSuccess, OnRecovery)
	}
	return names.CheckJob(name)
}
