package engine

import (
	"log/slog"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Effects is what the shell must do after a step, in the order of the fields.
type Effects struct {
	Log []LogLine
	// Troubles has the jobs whose trouble has changed. One that has none is well again.
	Troubles []jobtype.Trouble
	Remote   RemoteEffects
	Saved    []SaveAnswer
	// Start has runs whose claims are acknowledged. Each must lead to a [RunEnded].
	Start  []*Run
	Cancel []Cancellation
	// Results were decided with no run, as for skipped ticks, and are committed. The shell may keep the slice.
	Results []jobstate.Result

	// Yield asks to end the term.
	Yield bool
	// GaveUp says that nothing more will be written in this term, so no [Save] gets an answer.
	GaveUp bool
	// Finished answers a [LastTurn], and says that nothing is left to write.
	Finished bool

	// Read asks for the held entries and those of ReadNames, and then the mailbox. Write asks for one commit.
	Read      bool
	ReadNames []string
	Write     *jobstate.Batch
	// Fetch may go on beside those.
	Fetch          *Fetch
	ReadOtherRoles []*OtherRolesQuery

	// Plans says why the engine did all that, if [Config.Explains] is set.
	Plans []Plan
}

// RemoteEffects is what the actions that work outside the process must know.
type RemoteEffects struct {
	// Closed has the IDs of runs whose final result is committed, and Opened those that the ledger has a claim for.
	Closed, Opened []string
	// Origin is the ledger's, or empty if there is no news of it.
	Origin string
	// Attend has actions of jobs that may run in this term.
	Attend []jobtype.Remote
}

// SaveAnswer has a nil Err once the progress is durable, or else the reason why it is refused.
type SaveAnswer struct {
	Save *Save
	Err  error
}

// Cancellation asks to end a run for good. The Cause is [ErrReplaced] or [ErrCancelled].
type Cancellation struct {
	Run   *Run
	Cause error
}

// Plan is what the engine knew when it planned for a job, and what it decided. The decision's
// starts and results count only if the next write is acknowledged.
type Plan struct {
	Job string
	// Before and After are copies of the job's entry, or nil for none.
	Before, After *jobstate.JobState
	// Pauses and ForgottenUntil are the State's, as they were before.
	Pauses         []jobstate.WidePause
	ForgottenUntil time.Time
	Situation      jobstate.Situation
	Decision       jobstate.Decision
	// Request is nil unless this is what a request has done to the job. The Decision then has only results, and the Situation only EnabledAt.
	Request *jobstate.Request
	Answer  jobstate.Answer
}

// reset keeps the room of the one list that most steps fill.
func (f *Effects) reset() {
	clear(f.Start)
	*f = Effects{Start: f.Start[:0]}
}

// LogLine is a line for the role's log.
type LogLine struct {
	Level   slog.Level
	Message string
	Attrs   []slog.Attr
}

func (e *Engine) log(level slog.Level, message string, attrs ...slog.Attr) {
	attrs = append([]slog.Attr{slog.Uint64("term", e.config.Term)}, attrs...)
	e.effects.Log = append(e.effects.Log, LogLine{level, message, attrs})
}

func (e *Engine) logJob(level slog.Level, message, job string, attrs ...slog.Attr) {
	attrs = append([]slog.Attr{slog.String("job", job), slog.Uint64("term", e.config.Term)}, attrs...)
	e.effects.Log = append(e.effects.Log, LogLine{level, message, attrs})
}

// periodic lets something happen at most once in a minute.
type periodic struct{ last time.Time }

// take reports whether a minute has passed since it last reported true.
func (p *periodic) take(now Now) bool {
	if now.Monotonic.Sub(p.last) < time.Minute {
		return false
	}
	p.last = now.Monotonic
	return true
}

// reminders spaces the log lines about faults that last, and the search for what has expired.
type reminders struct {
	processLimit, missingTask, badSpec, expiry periodic
	// damage is nil unless the last read that ended found the ledger unreadable.
	damage *periodic
}
