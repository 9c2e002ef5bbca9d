package engine

import "log/slog"

// maxLoggedDamage is how many damaged entries one read names in the log.
const maxLoggedDamage = 10

// takeInDamage follows a read. jobstate/damage.go has the rules.
func (e *Engine) takeInDamage() {
	found := e.state.TakeInDamage(e.time.Wall)
	if found {
		e.timer.hurry()
		e.log(slog.LevelError, "the ledger is damaged: what could be read goes on, and other stored jobs and pauses are lost", slog.String("err", e.state.Loss.Cause))
	}
	damaged := e.state.DamagedJobs()
	for _, job := range damaged[:min(len(damaged), maxLoggedDamage)] {
		e.logDamagedJob(job, len(damaged))
	}
}

func (e *Engine) logDamagedJob(job string, all int) {
	e.logJob(slog.LevelError, "the job's entry is damaged, so it does not run until that is mended or forgotten", job,
		slog.String("err", e.state.Jobs[job].Damage()), slog.Int("damaged_entries", all))
}
