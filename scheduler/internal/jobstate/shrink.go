package jobstate

// sacrifices lists what a full ledger gives up, the least valuable first. The
// mark and the claims of a job that the leader knows are not among them.
var sacrifices = []func(s *State, j *JobState){
	func(s *State, j *JobState) {
		if j.Unknown() {
			s.Drop(j.name)
		}
	},
	dropErrorTexts,
	func(_ *State, j *JobState) {
		if j.Last != nil {
			j.dropLast()
		}
	},
	func(_ *State, j *JobState) {
		if j.Skips != nil {
			j.dropSkips()
		}
	},
	func(_ *State, j *JobState) {
		if j.Excluded != nil {
			j.setExcluded(nil)
		}
	},
}

func dropErrorTexts(_ *State, j *JobState) {
	if last, ok := j.lastResult(); ok && last.Error != "" {
		last.Error = ""
		j.setLast(last)
	}
	if j.Trouble != nil {
		trouble := *j.Trouble
		trouble.StuckReason = ""
		if trouble.ScheduleError != "" {
			trouble.ScheduleError = "?"
		}
		j.setTrouble(&trouble)
	}
}

// shrink gives up what matters least, until the entries take at most limit bytes.
func (s *State) shrink(limit int) {
	if n := len(s.Finished); n > minFinished {
		s.keepFinished(minFinished)
		s.measureRole()
	}
	// A little more than the excess goes, so that the next write need not do this again.
	target := limit - limit/100
	var scratch JobState
	for _, sacrifice := range sacrifices {
		for _, name := range s.Names() {
			if s.size() <= target {
				return
			}
			j := s.Jobs[name]
			sacrifice(s, j)
			if j.change != unchanged && s.Jobs[name] != nil {
				_, _ = j.encode(&scratch) // for its size; an error comes again when it is taken
			}
		}
	}
}
