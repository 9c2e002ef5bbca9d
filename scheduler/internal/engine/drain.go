package engine

import "github.com/leadcron/leadcron/scheduler/internal/jobstate"

// JobsHeldUpBy is for the end of a drain that has waited for these runs. It counts the other
// jobs whose next tick has been due for so long that the next leader will take it for missed.
func (e *Engine) JobsHeldUpBy(runs []*Run) (n int) {
	holders := map[string]bool{}
	for _, r := range runs {
		holders[r.Job.Name] = true
	}
	for name, s := range e.agenda.slots { // any order: it is a count
		isMissed := !s.wake.at.IsZero() && e.time.Wall.Sub(s.wake.at) > jobstate.Tolerance
		if isMissed && s.wakesForTick && !holders[name] {
			n++
		}
	}
	return n
}
