package jobstate

import (
	"bytes"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/names"
)

// A sacrifice gives up a part of a job's entry, and reports whether there was any.
type sacrifice func(s *State, j *JobState) (shrunk bool)

// sacrifices lists what a full ledger gives up, the least valuable first. Neither the mark of
// a job that the leader knows is among them, nor any run that is owed or kept as failed work.
var sacrifices = []sacrifice{
	dropIdleUnknownJob, dropErrorTexts, dropSentNotification, dropLastResult, dropSkipCounts, dropExclusion, (*State).shareNotification, dropTallies,
}

// lastResorts follow the sacrifices where the ledger could otherwise not be written at all.
var lastResorts = []sacrifice{dropPauseReason, dropUnknownJob}

// dropIdleUnknownJob leaves a job that may have runs to make up if it comes back, as after a rollback.
func dropIdleUnknownJob(s *State, j *JobState) bool {
	hasTicksOutsideQueue := !j.Disabled && !j.Next.IsZero() && !j.Next.After(j.UnknownSince) // a pause keeps them there
	return len(j.Owed) == 0 && !hasTicksOutsideQueue && dropUnknownJob(s, j)
}

func dropUnknownJob(s *State, j *JobState) bool {
	if !j.Unknown() || j.IsOwedWork() {
		return false
	}
	s.Drop(j.name)
	return true
}

func dropErrorTexts(_ *State, j *JobState) (shrunk bool) {
	if last, ok := j.lastResultWithError(); ok {
		last.Error, shrunk = "", true
		j.setLast(last)
	}
	for i := range j.Owed {
		if o := &j.Owed[i]; o.Failure != nil && o.Failure.Error != "" {
			o.Failure = &Failure{Outcome: o.Failure.Outcome, At: o.Failure.At}
			shrunk = true
			j.touch()
		}
	}
	if j.Trouble != nil {
		trouble := *j.Trouble
		trouble.StuckReason = ""
		if trouble.ScheduleError != "" {
			trouble.ScheduleError = "?"
		}
		if trouble != *j.Trouble {
			j.setTrouble(&trouble)
			shrunk = true
		}
	}
	return shrunk
}

// lastResultWithError decodes no result that has none, since a ledger that stays full is searched at each write.
func (j *JobState) lastResultWithError() (_ Result, found bool) {
	if !bytes.Contains(j.Last, []byte(`"error":`)) {
		return Result{}, false
	}
	last, found := j.lastResult()
	return last, found && last.Error != ""
}

// dropSentNotification leaves the few that jobs share, since their entries space out the next ones.
func dropSentNotification(s *State, j *JobState) bool {
	if !j.Gone() || len(j.Owed) > 0 || !names.IsNotification(j.name) {
		return false
	}
	if _, isShared := splitNotificationName(j.name); isShared {
		return false
	}
	s.Drop(j.name)
	s.affect(j)
	return true
}

func dropLastResult(_ *State, j *JobState) bool {
	if j.Last == nil {
		return false
	}
	j.dropLast()
	return true
}

func dropSkipCounts(_ *State, j *JobState) bool {
	if j.Skips == nil {
		return false
	}
	j.dropSkips()
	return true
}

func dropExclusion(_ *State, j *JobState) bool {
	if j.Excluded == nil {
		return false
	}
	j.setExcluded(nil)
	return true
}

// dropTallies leaves a stored job its counts, which say whether a one-off has had its tick.
func dropTallies(_ *State, j *JobState) bool {
	if j.Stored != nil || j.Counts == nil && j.LastSuccess.IsZero() {
		return false
	}
	j.Counts, j.LastSuccess = nil, time.Time{}
	j.touch()
	return true
}

func dropPauseReason(_ *State, j *JobState) bool {
	if j.Pause == nil || j.Pause.Reason == "" {
		return false
	}
	pause := *j.Pause
	pause.Reason = ""
	j.setPause(&pause)
	return true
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
	for _, giveUp := range steps {
		for _, name := range s.Names() {
			if s.size() <= target {
				return
			}
			j := s.Jobs[name]
			if j.filed != nil { // it takes none of that room
				continue
			}
			if shrunk := giveUp(s, j); !shrunk {
				continue
			}
			if s.Jobs[name] != nil {
				j.measure()
			}
			if limits.inOneRecord() {
				j.change = changedUrgently // the room is there only in a write that has this change
			}
		}
	}
	s.dropErrorTextsOfFinished()
}

func (s *State) dropErrorTextsOfFinished() {
	for i := range s.Finished {
		if r := s.Finished[i].Value; r.Error != "" {
			r.Error = ""
			s.Finished[i] = jsonext.NewVerbatim(r)
			s.roleChanged = true
		}
	}
}
