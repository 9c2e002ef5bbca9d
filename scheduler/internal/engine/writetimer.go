package engine

import "time"

const (
	// gatherTime is how long a change waits for others to share its write.
	gatherTime = 50 * time.Millisecond
	// savePeriod is the least time between two writes that are made for progress alone.
	savePeriod = 50 * time.Millisecond
)

// writeTimer says when to write changes that start no run, unless a claim takes them along first.
type writeTimer struct {
	// hurried says that someone waits for the next write, or that the last one had no room for all changes.
	hurried bool
	// at is when other changes are written, or zero. lastLazy is when that last happened. Both are on the wall clock.
	at, lastLazy time.Time
	// lastSave is when a write with a run's progress last began, on the monotonic clock.
	lastSave time.Time
}

func (t *writeTimer) hurry()  { t.hurried = true }
func (t *writeTimer) cancel() { t.at = time.Time{} }

// takeLazyWrite is asked while there are changes. It allows one write in each second, and reports whether that is due.
func (t *writeTimer) takeLazyWrite(now time.Time) bool {
	if t.at.IsZero() {
		t.at = now.Add(gatherTime)
		if second := now.Truncate(time.Second); t.lastLazy.Truncate(time.Second).Equal(second) {
			t.at = second.Add(time.Second + gatherTime)
		}
	}
	if now.Before(t.at) {
		return false
	}
	t.lastLazy = now
	return true
}

// timeToSave is how long progress must still wait for a write of its own.
func (t *writeTimer) timeToSave(now Now) time.Duration {
	return savePeriod - now.Monotonic.Sub(t.lastSave)
}

// noteWrite is called when a write begins.
func (t *writeTimer) noteWrite(now Now, hasSaves, leavesChanges bool) {
	t.at, t.hurried = time.Time{}, leavesChanges
	if hasSaves {
		t.lastSave = now.Monotonic
	}
}
