package jobstate

// This file has the requests that pause or resume all jobs.

// Changes reports whether a request to pause or resume all jobs has anything to change in an entry.
func (r *Request) Changes(j *JobState) bool {
	if r.Kind == RequestResumeAll {
		return j.Paused
	}
	hasThisPause := j.Paused && j.Pause != nil && j.Pause.Until.Equal(r.Pause.Until)
	return !j.StaysPaused(r.At) && !hasThisPause
}

func (r *Request) changesOwned(j *JobState) bool {
	return !j.Gone() && j.Stage() == Owned && r.Changes(j)
}

// CountChanges returns how many jobs such a request would change.
func (s *State) CountChanges(r Request) int { return len(s.jobsThat(r.changesOwned)) }

// changeAll pauses or resumes the jobs that this role owns. It leaves half of a write to claims and results.
func (a *Applier) changeAll(r Request) Answer {
	for changed, j := range a.state.jobsThat(r.changesOwned) {
		switch {
		case changed > a.limits.Jobs/2 || a.state.WriteIsFull(a.limits):
			return Answer{Unfinished: true}
		case r.Kind == RequestPauseAll:
			j.pause(r.Pause)
		default:
			j.resume(r.At)
		}
		j.touchUrgently()
		a.state.affect(j)
	}
	return Answer{}
}
