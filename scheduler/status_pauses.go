package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// PauseStatus is a pause of all of a role's jobs, or of all of a task's. It also covers the jobs that come later.
type PauseStatus struct {
	Role string `json:"role"`
	// Task is empty for a pause of all jobs. ExceptTasks names the tasks that were resumed from such a pause.
	Task        string   `json:"task,omitempty"`
	ExceptTasks []string `json:"exceptTasks,omitempty"`
	// Until and Reason are the [PauseOptions].
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

func (c *roleClient) pauseStatuses(state *jobstate.State) (pauses []PauseStatus) {
	now := c.backend.Clock.Now()
	for _, wide := range state.Pauses {
		if wide.Holds(now) {
			pauses = append(pauses, PauseStatus{
				Role: c.backend.Role, Task: wide.Task, ExceptTasks: slices.Sorted(maps.Keys(wide.OfTasks)),
				Since: wide.Since, Until: wide.Until, Reason: wide.Reason,
			})
		}
	}
	return pauses
}
