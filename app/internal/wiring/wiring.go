// Package wiring lets app/apptest run an application as one of several replicas.
package wiring

import (
	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
)

// Overrides beats the config of an application that is given one. The application
// then opens no socket, watches no file and handles no signal.
type Overrides struct {
	Identity string
	// Backend is called for each configured role, the main one first.
	Backend func(role string) *leader.Backend
	// OnRole, if set, is told of each role's parts, before the application starts.
	OnRole func(role string, events *bus.Bus, candidate *leader.Candidate)
}
