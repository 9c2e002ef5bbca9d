package jobstate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/resting"
)

// The bounds that keep the ledger within its backend's limit.
const (
	// MaxExtraRuns bounds the runs, of all jobs together, that go on beside
	// another run of their job.
	MaxExtraRuns = 500
	// MaxTriggers bounds the triggers that wait, of all known jobs together.
	MaxTriggers = 100

	// The results of the last minFinished triggers are kept, and up to maxFinished
	// while they are younger than finishedAge.
	minFinished = 32
	maxFinished = 256
	finishedAge = time.Minute

	// A job remembers its last maxKeys idempotency keys, for keyAge.
	maxKeys = 100
	keyAge  = 24 * time.Hour

	maxRunsOfJob    = 100
	maxErrorText    = 300
	maxScheduleText = 100
	forgetAfter     = 30 * 24 * time.Hour
)

// State is what the ledger holds. It is stored as entries: one for each job, and
// [RoleEntry] for the fields below that have a JSON name. Callers may read its
// fields, but change it only through its methods.
type State struct {
	// Identity names the leader that wrote the State last, and so made its claims.
	Identity string `json:"identity,omitempty"`
	// Origin is a random name for this ledger, which marks the remote work that its leaders
	// begin. It is empty until a leader has a job with such work.
	Origin string `json:"origin,omitempty"`
	// Finished holds the results of the latest triggers, for those who wait.
	Finished []jsonext.Verbatim[Result] `json:"finished,omitempty"`
	// ForgottenUntil says that a job with no entry may have run up to this time.
	ForgottenUntil time.Time `json:"forgottenUntil,omitzero"`
	// LostUntil is when an entry was last found to be lost or damaged. Unlike Loss, it is never cleared.
	LostUntil time.Time `json:"lostUntil,omitzero"`
	// Horizon is the latest tick of a one-off that has been forgotten.
	Horizon time.Time `json:"horizon"`
	// Pauses has those of many jobs, oldest first. PauseCount is how many there have been.
	Pauses     []WidePause `json:"pauses,omitempty"`
	PauseCount int         `json:"pauseCount,omitempty"`
	// Tasks, Calendars and Full tell a sender, such as postgres.PutTx, what the latest leader accepts.
	// Full says that there is no room for a further stored job. Groups has the leader's limits.
	Tasks     []string       `json:"tasks,omitempty"`
	Calendars []string       `json:"calendars,omitempty"`
	Full      bool           `json:"full,omitempty"`
	Groups    map[string]int `json:"groups,omitempty"`
	// WhyFull says what holds the room, while Full is set.
	WhyFull string `json:"whyFull,omitempty"`
	// BusyTasks has the limit of each task whose stored jobs wait for room.
	BusyTasks map[string]int `json:"busyTasks,omitempty"`
	// BusyGroups has the group of each task whose resting jobs wait for room in that.
	BusyGroups map[string]string `json:"busyGroups,omitempty"`
	// TasksElsewhere is that of the leader's [Offer].
	TasksElsewhere map[string]string `json:"tasksElsewhere,omitempty"`
	// Sweep is nil unless a request about many jobs is unfinished.
	Sweep *Sweep `json:"sweep,omitempty"`
	// Review is nil unless a leader has yet to look at some resting jobs.
	Review *Review `json:"review,omitempty"`
	// Epoch is that of the resting entries which the tallies count. One from before DoubtedEpoch may be out of date.
	Epoch        resting.Time `json:"epoch,omitempty"`
	DoubtedEpoch resting.Time `json:"doubtedEpoch,omitempty"`
	// FurtherRoles are those of the main role's latest leader, and RemovedRoles those that only an earlier one had.
	FurtherRoles []string `json:"furtherRoles,omitempty"`
	RemovedRoles []string `json:"removedRoles,omitempty"`
	// ForgottenOwners has the last jobs that had moved to this role and were forgotten here.
	ForgottenOwners []ForgottenOwner `json:"forgottenOwners,omitempty"`
	// Loss is nil unless a leader has found the ledger damaged.
	Loss *Loss `json:"loss,omitempty"`

	// Damage is nil unless the read has found some, and no leader has taken it in.
	Damage *Damage `json:"-"`
	// Jobs has the held entries, and the resting ones in the window. See [State.Knows].
	Jobs map[string]*JobState `json:"-"`
	// Answers has the requests that were applied lately, by ID.
	Answers map[string]Answer `json:"-"`

	// tallies is by task.
	tallies map[string]*tally
	window  window

	// affected has the jobs that need a plan because of a change to another job, or to their spec.
	affected []*JobState
	// followers has the jobs by their After.
	followers map[string][]*JobState
	// departures has, by schedule, those of the unknown jobs that no other covers.
	departures map[string][]departure
	// leftUndone has, by schedule, what the latest job to leave had not come to.
	leftUndone map[string]undone
	stored     storedTotals
	// keptBytes adds up the jobs' kept work, and fullnessNoted is when WhyFull was worked out.
	keptBytes     int
	fullnessNoted time.Time
	// unposted has the messages of the entries that the write which is being made has taken.
	unposted []message
	// consumed has the requests whose letters the next write removes, in place of an answer.
	consumed []string

	// unmarked has the jobs whose InDoubtUntil may not be written yet.
	unmarked []*JobState

	// sorted caches Names. It is nil after a job was added or dropped.
	sorted []string

	// What has changed since it was last taken for a write. changedJobs has the
	// oldest change first, and includes jobs that were dropped.
	changedJobs                                 []*JobState
	roleChanged, answersChanged, talliesChanged bool
	// roleBytes and jobBytes are the sizes of the entries as they were last encoded.
	roleBytes, jobBytes int
	// checkpointBytes is what all checkpoints take, and urgentBulk the payloads that the next write must take.
	checkpointBytes, urgentBulk int
	// byteLimit is the [Limits.Bytes] of the last write, or 0.
	byteLimit int
	// inMemory says that the State is never stored. Its idle jobs keep room for a claim, which saves time.
	inMemory bool
}

// NewState returns a State with no jobs.
func NewState() *State {
	return &State{
		Jobs: map[string]*JobState{}, Answers: map[string]Answer{}, followers: map[string][]*JobState{},
		departures: map[string][]departure{}, leftUndone: map[string]undone{},
		tallies: map[string]*tally{}, window: window{absent: map[string]*JobState{}},
	}
}

// NewStateInMemory is NewState for a State that is never stored.
func NewStateInMemory() *State {
	s := NewState()
	s.inMemory = true
	return s
}

// Names returns the jobs' names in order. Do not change them.
func (s *State) Names() []string {
	if s.sorted == nil {
		s.sorted = slices.Sorted(maps.Keys(s.Jobs))
	}
	return s.sorted
}

// jobsThat returns the jobs that match, in order of name.
func (s *State) jobsThat(matches func(*JobState) bool) (jobs []*JobState) {
	for _, j := range s.Jobs { // any order: they are sorted below
		if matches(j) {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *JobState) int { return cmp.Compare(a.name, b.name) })
	return jobs
}

func (s *State) add(name string) *JobState {
	j := &JobState{name: name, owner: s}
	if dropped := s.window.absent[name]; dropped != nil { // its row may still be there
		j.filed, dropped.filed = dropped.filed, nil
	}
	delete(s.window.absent, name)
	s.Jobs[name] = j
	s.sorted = nil
	j.touch()
	return j
}

// include adds a decoded entry to the State and its totals.
func (s *State) include(j *JobState) {
	j.owner = s
	s.Jobs[j.name] = j
	s.sorted = nil
	s.jobBytes += int(j.size)
	s.checkpointBytes += j.checkpointBytes()
	j.countStored(+1)
	j.setKeptBytes(j.keptBytes())
	j.addToFollowers()
	j.noteDeparture()
	s.PauseCount = max(s.PauseCount, j.Exempt) // if the role's entry was lost, the next pause must still cover the job
}

// exclude takes an entry out of the State and its totals.
func (s *State) exclude(j *JobState) {
	s.checkpointBytes -= j.checkpointBytes()
	j.countStored(-1)
	delete(s.Jobs, j.name)
	s.sorted = nil
	j.setSize(0)
	j.setKeptBytes(0)
}

func (s *State) affect(j *JobState) { s.affected = append(s.affected, j) }

// TakeAffected names the jobs that need a plan, though nothing has happened to their runs.
func (s *State) TakeAffected() (jobs []string) {
	for _, j := range s.affected {
		jobs = append(jobs, j.name)
	}
	s.affected = nil
	return jobs
}

// Drop forgets a job.
func (s *State) Drop(name string) {
	if j := s.Jobs[name]; j != nil {
		if j.change != unchanged { // a result must not be written before the write that ends its claim
			j.touchUrgently()
		}
		s.setForgottenUntil(j.Mark)
		s.noteForgottenOwner(j)
		if j.isUsedOneOff() {
			s.raiseHorizon(j.Mark)
		}
		j.setAfter("")
		s.exclude(j)
		j.touch()
		if s.window.isOpen {
			s.window.absent[name] = j
		}
	}
}

// SetIdentity names the leader that writes the State.
func (s *State) SetIdentity(identity string) {
	if identity != s.Identity {
		s.Identity = identity
		s.roleChanged = true
	}
}

// SetOrigin gives the ledger its Origin.
func (s *State) SetOrigin(origin string) {
	s.Origin = origin
	s.roleChanged = true
}

// NoteLoss is for a State that takes the place of a lost one. Any tick up to t may have run.
func (s *State) NoteLoss(t time.Time) {
	s.setForgottenUntil(t)
	s.raiseHorizon(t)
}

func (s *State) raiseHorizon(t time.Time) {
	if t.After(s.Horizon) {
		s.Horizon = t
		s.roleChanged = true
	}
}

// setForgottenUntil records that ticks up to t may have run with no trace in the
// State, so that a job that is entered later does not catch up on them.
func (s *State) setForgottenUntil(t time.Time) {
	if t.After(s.ForgottenUntil) {
		s.ForgottenUntil = t
		s.roleChanged = true
	}
}

// MarkUnknown is for a job that this leader does not have. Another version of the
// service may have it, so its state is dropped only after 30 days, and not while it is owed work.
func (s *State) MarkUnknown(name string, now time.Time) {
	switch j := s.Jobs[name]; {
	case j == nil || j.Stored != nil || j.damage != "":
	case j.Shadowed != nil:
		j.unshadow()
	case !j.Unknown():
		j.setUnknownSince(now.Truncate(time.Second))
	case now.Sub(j.UnknownSince) > forgetAfter && !j.IsOwedWork():
		s.Drop(name)
	}
}

// Expire drops what has been kept for long enough. isSet reports whether the
// leader has a job, which its entry does not show until the job is planned.
func (s *State) Expire(now time.Time, isSet func(job string) bool) {
	mayExpire := func(j *JobState) bool {
		return j.Unknown() || len(j.Keys) > 0 || j.Backfill != nil || j.hasExpired(now)
	}
	for _, j := range s.jobsThat(mayExpire) {
		if j.Unknown() && !isSet(j.name) {
			s.MarkUnknown(j.name, now)
		}
		j.expire(now)
	}
	s.expirePauses(now)
	for len(s.Finished) > minFinished && now.Sub(later(s.Finished[0].Value.Tick, s.Finished[0].Value.ended())) > finishedAge {
		s.keepFinished(len(s.Finished) - 1)
	}
}

func (j *JobState) expire(now time.Time) {
	j.expireKeys(now)
	j.expireBackfill(now)
	if j.hasExpired(now) {
		j.owner.Drop(j.name)
		j.owner.affect(j)
	}
}

// keepIfTriggered keeps a trigger's result for those who wait for it.
func (s *State) keepIfTriggered(r Result) {
	if !r.Triggered {
		return
	}
	r.Error = Clip(r.Error, maxErrorText)
	s.Finished = append(s.Finished, jsonext.NewVerbatim(r))
	s.roleChanged = true
	s.keepFinished(maxFinished)
	if j := s.Jobs[r.Job]; j != nil {
		j.touchUrgently() // the trigger must leave the job's entry in the same write
	}
}

// keepFinished drops all but the newest n of Finished.
func (s *State) keepFinished(n int) {
	if len(s.Finished) > n {
		s.Finished = s.Finished[len(s.Finished)-n:]
		s.roleChanged = true
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// MayHaveDroppedFinished reports whether Finished is long enough to have given up results of triggers.
func (s *State) MayHaveDroppedFinished() bool { return len(s.Finished) >= minFinished }
