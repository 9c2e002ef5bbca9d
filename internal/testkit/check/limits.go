package check

import (
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// budgetPeriod is the time over which the write budget is averaged.
const budgetPeriod = time.Minute

// load counts the attempts that are going on one process.
type load struct {
	all      map[slot]int
	commands int
}

// judgeConcurrency checks overlap and the process limit, which span the engines of a process. It
// follows the order of the events, since one run can end and the next begin in one instant.
func (m *model) judgeConcurrency() {
	loads := map[string]*load{}
	for _, e := range m.Events {
		if e.Kind != Started && e.Kind != Ended {
			continue
		}
		if loads[e.Process] == nil {
			loads[e.Process] = &load{all: map[slot]int{}}
		}
		l, of := loads[e.Process], slot{e.Run.Job, e.Run.Term == 0}
		if e.Kind == Ended {
			l.add(of, e.Job, -1)
			continue
		}
		others := l.all[of]
		l.add(of, e.Job, 1)
		switch {
		case others > 0 && e.Job.Overlap != scheduler.OverlapAllow:
			m.fail(Limits, e.At, "%s started %s beside another run, with overlap: %s", e.Process, e.Run.ID, withDefaults(*e.Job).Overlap)
		case m.Setup.MaxProcesses > 0 && l.commands > m.Setup.MaxProcesses:
			m.fail(Limits, e.At, "%s has %d processes, with a limit of %d", e.Process, l.commands, m.Setup.MaxProcesses)
		}
	}
}

func (l *load) add(of slot, job *scheduler.Job, n int) {
	l.all[of] += n
	if job.StartsProcess {
		l.commands += n
	}
}

// judgeBudget checks what a leader wrote in each minute of its term. The last
// write of each part may take it over, since a record cannot be written in part.
// The mailbox is written only as often as operators ask for it, and a head is
// put back only as often as someone replaces it.
func (m *model) judgeBudget(t *term) {
	if m.Setup.WriteBudget == 0 {
		return
	}
	duty := m.duty(t.process, t.number)
	var writes []*Request
	for _, e := range m.process(t.process).requests {
		r := e.Request
		exempt := r.Part == faulty.Mailbox || r.Part == faulty.Head && m.unsettled.has(r.Sent)
		if r.Bytes > 0 && !exempt && !r.Failed && !r.Conflict && r.Sent.After(duty.from) && r.Sent.Before(duty.to) {
			writes = append(writes, r)
		}
	}
	allowed := m.Setup.WriteBudget * int(budgetPeriod/time.Second)
	for i, first := range writes {
		total, last := 0, map[faulty.Part]int{}
		for _, r := range writes[i:] {
			if r.Sent.Sub(first.Sent) > budgetPeriod {
				break
			}
			total += last[r.Part]
			last[r.Part] = r.Bytes
		}
		if total > allowed {
			m.fail(Limits, first.Sent, "%s wrote over %d bytes in a minute of term %d, with a budget of %d", t.process, total, t.number, allowed)
			return
		}
	}
}
