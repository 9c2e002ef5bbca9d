package jobstate

// MayHaveDroppedFinished reports whether Finished is long enough to have given up results of triggers.
func (s *State) MayHaveDroppedFinished() bool { return len(s.Finished) >= minFinished }
