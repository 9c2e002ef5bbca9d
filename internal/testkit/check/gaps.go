package check

import "slices"

// This file has each place where leadcron drops or repeats work today, so that the checker
// expects no more. When one is mended, delete its function, and the checks that call it get strict.

// deleteDropsWhatWaits reports whether a job may have been deleted. Its due ticks
// and its waiting triggers are then in no count and no history.
func (j *judge) deleteDropsWhatWaits(job string) bool { return j.everAsked(Delete, job) }

// pauseSkipsWhatIsOwed reports whether a one-off or a notification may have been paused.
// A pause skips its tick, and does not hold it.
func (j *judge) pauseSkipsWhatIsOwed(job string) bool { return j.everAsked(Pause, job) }

// tickMayAlsoFollow reports whether a job has had both a schedule and an upstream job.
// A tick of its own and a follow-up can then share an ID.
func (j *judge) tickMayAlsoFollow(job string) bool {
	if !j.isMixed(job) {
		return false
	}
	versions := j.allVersions(job)
	return slices.ContainsFunc(versions, func(v version) bool { return v.After != versions[0].After })
}

// sharesRetries reports whether two attempts of a run count toward the same retries.
// Each term counts them anew.
func sharesRetries(a, b *attempt) bool { return a.Term == b.Term }
