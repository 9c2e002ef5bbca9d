package backend

import (
	"errors"
	"time"
)

// ErrNoEvents says that this replica may not record Events.
var ErrNoEvents = errors.New("no right to create events")

// Event is news for a platform's operators, such as a Kubernetes Event.
type Event struct {
	// Identity names the replica that reports it.
	Identity string
	At       time.Time
	// Reason is a fixed word in UpperCamelCase.
	Reason  string
	Warning bool
	Message string
}
