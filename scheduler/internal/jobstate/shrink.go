package jobstate

import (
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/names"
)

// sacrifices lists what a full ledger gives up, the least valuable first. The
// mark and the claims of a job that the leader knows are not among them.
var sacrifices = []func(s *State, j *JobState){
	func(s *State, j *JobState) {
		if j.Unknown() && !j.isOwedWork() {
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

// lastResorts follow the sacrifices where the ledger could otherwise not be written at all.
var lastResorts = []func(s *State, j *JobState){dropPauseReason, dropSentNotification, dropWaitingNotification}

func dropPauseReason(_ *State, j *JobState) {
	if j.Pause != nil && j.Pause.Reason != "" {
		pause := *j.Pause
		pause.Reason = ""
		j.setPause(&pause)
	}
}

func dropSentNotification(s *State, j *JobState) {
	if j.isIdleNotification() && !j.Stored.EndedAt.IsZero() {
		s.Drop(j.name)
		s.affect(j)
	}
}

func dropWaitingNotification(s *State, j *JobState) {
	if j.isIdleNotification() && s.size() > s.byteLimit { // it is worth more than room to spare
		_, job, _ := strings.Cut(j.name, ".")
		s.Unnotified = append(s.Unnotified, job)
		s.Drop(j.name)
		s.affect(j)
	}
}

func (j *JobState) isIdleNotification() bool {
	return j.Stored != nil && names.IsNotification(j.name) && !j.isRunning()
}

func dropErrorTexts(_ *State, j *JobState) {
	if last, ok := j.lastResult(); ok && last.Error != "" {
		last.Error = ""
		j.setLast(last)
	}
	for i := range j.Owed {
		if o := &j.Owed[i]; o.Failure != nil && o.Failure.Error != "" {
			o.Failure = &Failure{Outcome: o.Failure.Outcome, At: o.Failure.At}
			j.touch()
		}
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

// shrink gives up what matters least, until the entries take at most limits.Bytes.
func (s *State) shrink(limits Limits) {
	if n := len(s.Finished); n > minFinished {
		s.keepFinished(minFinished)
		s.measureRole()
	}
	// A little more than the excess goes, so that the next write need not do this again.
	target := limits.Bytes - limits.Bytes/100
	steps := sacrifices
	if limits.inOneRecord() {
		steps = slices.Concat(sacrifices, lastResorts)
	}
	var scratch JobState
	for _, sacrifice := range steps {
		for _, name := range s.Names() {
			if s.size() <= target {
				return
			}
			j := s.Jobs[name]
			sizeBefore := j.size
			sacrifice(s, j)
			if j.change != unchanged && s.Jobs[name] != nil {
				_, _ = j.encode(&scratch) // for its size; an error comes again when it is taken
			}
			if limits.inOneRecord() && j.size < sizeBefore {
				j.change = changedUrgently // the room is there only in a write that has this change
			}
		}
	}
}
