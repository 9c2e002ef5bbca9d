package jobstate

import (
	"errors"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// roleLedger is a State, and where its leader has the job.
type roleLedger struct {
	*State
	name  string
	place Placement
}

var moveBegins = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// planAt returns how many ticks it has claimed, which it settles at once. The first tick is at second 1.
func (l *roleLedger) planAt(second int) int {
	ticks := schedule.MustParse("* * * * * *")
	job := &Job{Name: "j", Schedule: ticks, ScheduleText: ScheduleText(ticks), CatchUp: jobtype.CatchUpAll, CatchUpWindow: time.Hour, Overlap: jobtype.OverlapAllow}
	now := moveBegins.Add(time.Duration(second) * time.Second)
	var decision Decision
	l.Plan(job, Situation{Now: now, Term: 1, DefinedSince: moveBegins, ExtraRoom: 100, ProcessRoom: 100, Placement: l.place}, &decision)
	for _, start := range decision.Starts {
		l.Settle(job, &start.Owed, &Result{Result: jobtype.Result{Job: "j", Tick: start.Tick, Outcome: jobtype.Succeeded, Final: true}}, now)
	}
	return len(decision.Starts)
}

func (l *roleLedger) arrives(other *roleLedger) bool {
	arrived, _ := l.Arrive("j", l.name, []OtherRole{{Role: other.name, State: other.State}})
	return arrived
}

func twoRoles() (a, b *roleLedger) {
	return &roleLedger{NewState(), "a", Placement{Main: true, Others: []string{"b"}}}, &roleLedger{NewState(), "b", Placement{Others: []string{"a"}}}
}

func TestMoveOfAJobThatIsNewInTwoRolesGivesItToNeither(t *testing.T) {
	a, b := twoRoles()
	if claimed := a.planAt(1) + b.planAt(1); claimed > 0 || a.arrives(b) || b.arrives(a) {
		t.Fatal("a role has taken a job that another is about to take")
	}
	a.place.Belongs = "b"
	a.planAt(2)
	a.FinishLeaving("j")
	if !b.arrives(a) || b.planAt(2) != 2 {
		t.Error("the job has not caught up, once the roles agree")
	}
}

func TestMoveWaitsUntilTheOldRolesMarkIsDurable(t *testing.T) {
	a, b := twoRoles()
	a.planAt(0)
	if !a.arrives(b) || a.planAt(5) != 5 {
		t.Fatal("a new job has not started")
	}
	a.place.Belongs = "b"
	if claimed := a.planAt(7) + b.planAt(7); claimed > 0 || b.arrives(a) {
		t.Fatal("the job ran, or arrived, on a write that may yet be lost")
	}
	a.FinishLeaving("j")
	if arrived, _ := b.Arrive("j", "b", []OtherRole{{Role: "a", Err: errors.New("no answer")}}); arrived {
		t.Fatal("the job arrived although a role could not be read")
	}
	if !b.arrives(a) || b.planAt(8) != 3 {
		t.Error("the job has not gone on from the old role's mark")
	}
}

func TestMoveAfterTheOldRoleForgotTheJobRepeatsNoTick(t *testing.T) {
	a, b := twoRoles()
	a.planAt(0)
	a.arrives(b)
	b.planAt(1)
	b.arrives(a)
	a.planAt(10)
	a.Drop("j")
	if !b.arrives(a) || b.planAt(12) != 2 {
		t.Errorf("the job has not begun after the forgotten mark: %+v", b.Jobs["j"])
	}
}

// The second release wrote these entries.
const (
	oldProgress = `{"schedule":"* * * * * *","mark":"2030-01-01T00:00:05Z","next":"2030-01-01T00:00:06Z",`
	oldResults  = `,"counts":{"succeeded":5},"last":{"tick":"2030-01-01T00:00:05Z","outcome":"succeeded","identity":"","term":0}}`

	oldLeaving    = oldProgress + `"paused":true,"move":{"stage":"leaving","to":"b","count":1}` + oldResults
	oldLeft       = oldProgress + `"paused":true,"move":{"stage":"left","to":"b","count":1}` + oldResults
	oldLeftPaused = oldProgress + `"paused":true,"pause":{"reason":"audit"},"move":{"stage":"left","to":"b","count":1,"paused":true}` + oldResults
	oldResumed    = oldProgress + `"resumed":"2030-01-01T00:00:09Z","move":{"stage":"left","to":"b","count":1}` + oldResults
	oldArriving   = `{"schedule":"* * * * * *","mark":"2029-12-31T23:59:59.999Z","next":"2030-01-01T00:00:01Z","paused":true,"move":{"stage":"arriving"}}`
)

// open gives the role a ledger with one entry.
func (l *roleLedger) open(t *testing.T, entry string) *JobState {
	t.Helper()
	j, err := DecodeJob("j", []byte(entry))
	if err == nil {
		l.State, err = Decode(nil, []*JobState{j}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestMoveInAnOlderFormatKeepsItsMeaning(t *testing.T) {
	for entry, want := range map[string]struct {
		stage  MoveStage
		paused bool
	}{
		oldLeaving: {Leaving, false}, oldLeft: {Left, false}, oldLeftPaused: {Left, true}, oldArriving: {Arriving, false}, oldResumed: {Owned, false},
	} {
		for range 2 { // as it was stored, and as it is stored again
			j := new(roleLedger).open(t, entry)
			if j.Stage() != want.stage || j.Paused(moveBegins) != want.paused || j.Stage() != Owned && j.Expected(moveBegins) {
				t.Errorf("%s opens as %+v", entry, j)
			}
			j.touch()
			entry = string(take(t, j.owner, noLimits)["j"])
		}
	}
}

func TestMoveThatBeganInAnOlderFormatEndsWithTheOperatorsPause(t *testing.T) {
	for left, ticks := range map[string]int{oldLeft: 3, oldLeftPaused: 0} {
		a, b := twoRoles()
		a.place.Belongs = "b"
		a.open(t, left)
		b.open(t, oldArriving)
		if claimed := a.planAt(7) + b.planAt(7); claimed > 0 || !b.arrives(a) || b.planAt(8) != ticks {
			t.Errorf("after %s, the job is %+v; want %d ticks", left, b.Jobs["j"], ticks)
		}
	}
}

func TestMoveBeginsAgainIfAnOlderFormatHasTheJobResumedInTheMainRole(t *testing.T) {
	a, b := twoRoles()
	a.open(t, oldLeft)
	b.open(t, oldArriving)
	b.arrives(a)
	if b.ArriveAgainIfSuperseded("j", []OtherRole{{Role: "a", State: a.State}}) != "" || b.planAt(6) != 1 {
		t.Fatal("the only owner has lost the job")
	}
	a.open(t, oldResumed)
	if b.ArriveAgainIfSuperseded("j", []OtherRole{{Role: "a", State: a.State}}) != "a" || b.planAt(10) > 0 || b.arrives(a) {
		t.Error("the job runs in both roles")
	}
	if a.planAt(10) != 1 {
		t.Error("the job has not gone on from the resume")
	}
}

// This is a limit that docs/roles.md states.
func TestMoveCannotSeeARoleThatTheMainOneHasNeverHeardOf(t *testing.T) {
	main := &roleLedger{NewState(), "a", Placement{Main: true}}
	for _, name := range []string{"b", "c"} {
		further := &roleLedger{NewState(), name, Placement{Others: []string{"a"}}}
		further.planAt(0)
		if !further.arrives(main) {
			t.Errorf("a new job in role %s waits for the main role's leader", name)
		}
	}
}
