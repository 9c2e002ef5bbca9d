package jobstate

import "slices"

// maxRemovedRoles bounds what the role's entry remembers. The oldest goes first.
const maxRemovedRoles = 32

// SetRoles records the further roles of the main role's leader, and remembers each that an earlier
// leader had and this one lacks. No replica reads such a role's ledger any more, so nothing else shows its stored jobs.
func (s *State) SetRoles(place Placement) {
	var further, removed []string
	if place.Main {
		further = slices.Sorted(slices.Values(place.Others))
		isBack := func(role string) bool { return slices.Contains(further, role) }
		removed = slices.DeleteFunc(slices.Concat(s.RemovedRoles, s.FurtherRoles), isBack)
		removed = lastOf(removed, maxRemovedRoles)
	}
	if !slices.Equal(further, s.FurtherRoles) || !slices.Equal(removed, s.RemovedRoles) {
		s.FurtherRoles, s.RemovedRoles = further, removed
		s.roleChanged = true
	}
}
