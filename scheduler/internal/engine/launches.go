package engine

// minLaunchWindow is enough to keep the launches going while a quick write claims the next runs.
const minLaunchWindow = 32

// launchLimit bounds the runs that are claimed and have yet to report their launch. Processes are launched
// a few at a time, and a crash would interrupt all claims that wait for that, though none has begun.
//
// The window is twice what was launched since the last claims. So it stays small where
// writes are quick, and grows where launches would otherwise wait for slow ones.
type launchLimit struct {
	// pending counts those runs, and launched the launches since the last turn that claimed any.
	pending, launched int
	// room is how many more this turn may claim.
	room int
}

// beginTurn gives no room while half of the window is pending, so that claims share their writes.
func (l *launchLimit) beginTurn() {
	l.room = 0
	if window := max(minLaunchWindow, 2*l.launched); l.pending <= window/2 {
		l.room = window - l.pending
	}
}

func (l *launchLimit) noteClaims(n int) {
	if n > 0 {
		l.room -= n
		l.launched = 0
	}
}

func (l *launchLimit) noteLaunch(r *Run) {
	if r.awaitsLaunch {
		r.awaitsLaunch = false
		l.pending--
		l.launched++
	}
}
