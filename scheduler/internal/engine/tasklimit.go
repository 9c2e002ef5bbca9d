package engine

// burstSize is how many of a task's jobs one write claims as they are planned. Further ones
// go through the task's line, so that they cannot fill the write before other jobs are planned.
const burstSize = 32

// taskLimit bounds the runs of a task's stored jobs.
type taskLimit struct {
	// size is 0 for no bound.
	size int
	// runs counts those that are claimed or going, and claimed those that the present turn has claimed.
	runs, claimed int
	// ended names the job of each run that has ended, and that the ledger may show as going after the next write.
	ended []string
}

func (t *taskLimit) isFull() bool { return t.size > 0 && t.runs >= t.size }

// roomOutOfTurn is for a job that has not waited, while nobody does. unplanned counts the jobs that may have older runs to start.
func (t *taskLimit) roomOutOfTurn(unplanned int) int {
	return max(min(t.size-t.runs-unplanned, burstSize-t.claimed), 0)
}

// takeReplaced returns the jobs whose ends the next write must have, since its claims take their places.
func (t *taskLimit) takeReplaced() (jobs []string) {
	if t.size == 0 {
		return nil
	}
	excess := min(max(t.runs+len(t.ended)-t.size, 0), len(t.ended))
	jobs, t.ended = t.ended[:excess], t.ended[excess:]
	return jobs
}
