package engine

import (
	"cmp"
	"slices"
	"time"
)

// needs says in which limits a run takes a place.
type needs struct {
	// task and group are empty for none.
	task, group string
	// extraRun is set alone, for a job that waits to have a run beside another of its own.
	process, launch, extraRun bool
}

func needsOf(job *Definition) needs {
	return needs{task: job.Task(), group: job.Group, process: job.StartsProcess, launch: job.ReportsLaunch}
}

// line has the waiting jobs that have the same needs. If its first cannot start, none can.
type line struct {
	needs
	queue     queue
	contender *contender
}

// contender is all lines of a group, or one line that has no group. Contenders take turns at
// what they share, which is the processes and the room in a write. So a burst delays only its own.
type contender struct {
	lines []*line
	// lastTurn rises with each job that any contender lets in.
	lastTurn uint64
	// lacksProcess says that its next job was last found to lack nothing but a process.
	lacksProcess bool
}

// waiting is a job's place in a line.
type waiting struct {
	ticket
	line *line
}

// lines has all jobs that wait for room in a limit.
type lines struct {
	byNeeds map[needs]*line
	byGroup map[string]*contender
	// contenders is in the order of their first use.
	contenders []*contender
	turns      uint64
}

func newLines() lines { return lines{byNeeds: map[needs]*line{}, byGroup: map[string]*contender{}} }

func (ls *lines) lineOf(n needs) *line {
	if l := ls.byNeeds[n]; l != nil {
		return l
	}
	c := ls.byGroup[n.group]
	if c == nil {
		c = &contender{}
		ls.contenders = append(ls.contenders, c)
	}
	if n.group != "" {
		ls.byGroup[n.group] = c
	}
	l := &line{needs: n, queue: queue{byName: n.isOldestFirst()}, contender: c}
	ls.byNeeds[n], c.lines = l, append(c.lines, l)
	return l
}

// isOldestFirst is false for a line that is in the order in which its jobs have joined it.
func (n needs) isOldestFirst() bool { return n.task != "" || n.group != "" }

func (l *line) isEmpty() bool { return l.queue.first() == nil }

// isAheadOf compares the first jobs of two lines.
func (l *line) isAheadOf(other *line) bool {
	a, b := l.queue.first(), other.queue.first()
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.slot.name, b.slot.name)) < 0
}

// inTurn returns the contenders that match. The one whose last turn is longest ago comes first.
func (ls *lines) inTurn(matches func(*contender) bool) (found []*contender) {
	for _, c := range ls.contenders {
		if matches(c) {
			found = append(found, c)
		}
	}
	slices.SortStableFunc(found, func(a, b *contender) int { return cmp.Compare(a.lastTurn, b.lastTurn) })
	return found
}

func (c *contender) hasWaiting() bool {
	return slices.ContainsFunc(c.lines, func(l *line) bool { return !l.isEmpty() })
}

// goesFirst reports whether the contender waits for what any plan may take.
func (c *contender) goesFirst() bool { return c.lacksProcess || c.lines[0].extraRun }

// join puts a job in a line, for a run that is due since the given time.
func (ls *lines) join(s *slot, l *line, due, now time.Time) {
	place := due
	if !l.isOldestFirst() {
		if s.waiting != nil && s.waiting.line == l {
			return
		}
		place = now
	}
	ls.leave(s)
	s.waiting = &waiting{ticket: ticket{slot: s}, line: l}
	l.queue.set(&s.waiting.ticket, place)
}

func (ls *lines) leave(s *slot) {
	if s.waiting != nil {
		s.waiting.line.queue.set(&s.waiting.ticket, time.Time{})
		s.waiting = nil
	}
}

// takeFirst uses up a turn of the line's contender.
func (ls *lines) takeFirst(l *line) *slot {
	s := l.queue.first().slot
	ls.leave(s)
	ls.turns++
	l.contender.lastTurn = ls.turns
	return s
}
