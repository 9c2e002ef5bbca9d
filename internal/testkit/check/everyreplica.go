package check

import (
	"github.com/leadcron/leadcron/scheduler"
)

// judgeLocalJobs checks that the loop of the jobs for every replica does not fall silent.
func (m *model) judgeLocalJobs() {
	for key, versions := range m.versions {
		p := m.process(key.process)
		for _, v := range versions {
			if v.EveryReplica && !v.Disabled {
				m.judgeLocalVersion(p, v)
			}
		}
	}
}

func (m *model) judgeLocalVersion(p *process, v version) {
	of := slot{v.Name, true}
	var skipped spans
	for _, e := range m.Events {
		if r := e.Result; e.Kind == Reported && e.Process == p.name && r.Term == 0 && r.Job == v.Name && r.Outcome == scheduler.Skipped {
			skipped = append(skipped, span{r.Tick, r.LastTick})
		}
	}
	// Once the faults have stopped, every tick that can start does.
	settled := span{m.calm.Add(m.Recovery), m.end}.within(v.span).within(m.duty(p.name, 0))
	if next := v.Schedule.Next(settled.from); !next.IsZero() && !p.going(of).meet(settled) && !skipped.meet(settled) {
		if gap := m.idle(p, of, 0, due(v.Job, next).Add(v.Jitter), settled); gap.length() > writeWithin {
			m.fail(Recovery, gap.to, "job %s has not run on %s since %s", v.Name, p.name, clock(settled.from))
		}
	}
}
