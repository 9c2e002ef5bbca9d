package enginesim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// stage is how far a loop has come.
type stage int

const (
	leading stage = iota
	// inGrace lets runs finish, and stopping waits for those that it has cancelled.
	inGrace
	stopping
	writingLast
	closed
)

// loop is the shell around one engine. It keeps to the protocol of the scheduler's own.
type loop struct {
	*process
	table *table
	// role is nil for the jobs that run on every replica.
	role   *role
	label  string
	setup  engine.Config
	engine *engine.Engine

	stage stage
	// deadline ends the stages inGrace and stopping.
	deadline time.Duration
	// steppingDown says that no more may be claimed, runsMustStop that the grace is over, and isLost that the term was lost.
	steppingDown, runsMustStop, isLost bool
	refusesSaves                       bool

	// wakeAt is when the loop is to go on, or 0. Only the latest of its wakes counts.
	wakeAt     time.Duration
	wakes      int
	hasNews    bool
	observedAt time.Duration

	session session
	known   knowledge
}

func (t *table) beginLoop(config engine.Config) *loop {
	p := t.process
	config.Identity, config.Processes, config.Explains = p.name, &p.limit, true
	l := &loop{process: p, table: t, role: t.role, label: fmt.Sprintf("%s/%s/%d", p.name, config.Role, config.Term), setup: config}
	l.engine = engine.New(config, p.clocks(), t.leftovers)
	l.known = newKnowledge(l)
	t.loop, t.leftovers, t.changed = l, engine.Leftovers{}, nil
	for _, j := range t.jobs {
		t.changed = append(t.changed, j.Name)
	}
	l.note(l.label, "begins", "", 0)
	l.wakeIn(l.between(0, ms))
	return l
}

func (l *loop) wakeIn(wait time.Duration) {
	if l.wakeAt != 0 && l.wakeAt <= l.now+wait {
		return
	}
	l.wakeAt = l.now + wait
	l.wakes++
	wake := l.wakes
	l.after(wait, func() {
		if wake == l.wakes && l.stage != closed {
			l.goOn()
		}
	})
}

// signal says that there is news, which wakes a loop unless it waits for the Store.
func (l *loop) signal() {
	l.hasNews = true
	if !l.engine.WaitsForStore() {
		l.wakeIn(l.between(10*us, 300*us))
	}
}

func (l *loop) stepDown() {
	if l.steppingDown {
		return
	}
	l.note(l.label, "steps down", "", 0)
	l.steppingDown = true
	l.detachRemoteRuns()
	l.wakeIn(l.between(10*us, 300*us))
}

// lose ends the term at once. Most often the leader can then no longer write.
func (l *loop) lose() {
	if l.isLost || l.stage == closed {
		return
	}
	l.note(l.label, "has lost its term", "", 0)
	l.isLost, l.session.isCutOff = true, l.chance(70)
	l.stepDown()
	l.stopRuns()
	l.wakeIn(l.between(10*us, 300*us))
	l.vacate(l.between(50*ms, 3*time.Second))
}

// goOn does what the loop can do now, and then sleeps.
func (l *loop) goOn() {
	l.wakeAt, l.hasNews = 0, false
	l.wakes++
	for l.stage < writingLast {
		if l.stage == leading && l.steppingDown {
			l.stage, l.deadline = inGrace, l.now+l.grace
		}
		l.takeTurn()
		switch isOver := l.engine.Unfinished() == 0 || l.now >= l.deadline; {
		case l.stage == inGrace && (isOver || l.runsMustStop):
			l.stage, l.deadline = stopping, l.now+defaults.StopWait
			l.stopRuns()
		case l.stage == stopping && isOver:
			l.stage = writingLast
		default:
			l.sleep()
			return
		}
	}
	l.deliverNews()
	var turn engine.LastTurn
	if l.role != nil && !l.engine.WaitsForStore() {
		turn.Store = l.status()
	}
	l.note(l.label, "last turn", "", 0)
	if l.step(turn).Finished || !l.engine.WaitsForStore() {
		l.close()
	}
}

func (l *loop) sleep() {
	l.known.disturbances = l.disturbances
	sleep := min(l.engine.NextTurn().Sub(l.wall()), engine.LongestWait)
	if l.stage != leading {
		sleep = min(sleep, l.deadline-l.now)
	}
	if l.hasNews && !l.engine.WaitsForStore() {
		sleep = 0
	}
	l.wakeIn(max(sleep, 0).Truncate(us) + l.between(us, 200*us))
}

func (l *loop) close() {
	l.refuseSaves()
	l.deliverNews()
	l.note(l.label, "ends with unfinished runs", "", int64(l.engine.Unfinished()))
	l.stage = closed
	l.table.loop, l.table.leftovers = nil, l.engine.Leftovers()
	l.judgeLeftovers()
	wait := l.between(ms, 300*ms)
	if l.engine.Unfinished() > 0 {
		wait = lease
		l.reach("outcome: a run outlasts its term")
	}
	l.vacate(wait)
	l.exitIfStopped()
}

func (l *loop) takeTurn() {
	l.deliverNews()
	turn := &engine.Turn{MayClaim: !l.steppingDown}
	mayWork := !l.engine.WaitsForStore()
	if l.role != nil && mayWork {
		turn.Store = l.status()
		turn.Requests, turn.SpentAnswers = l.takeRequests()
	}
	l.note(l.label, "turn", "", int64(len(turn.Requests)))
	l.noteArrivingJobs()
	effects := l.step(turn)
	if mayWork && turn.MayClaim && turn.Store.Delay <= 0 {
		l.judgeThatNothingIsLeft(effects)
		l.judgeWindow(effects)
	}
}

func (l *loop) deliverNews() {
	if !l.engine.TakesNews() {
		return
	}
	t := l.table
	if l.known.catalog != l.catalog {
		l.note(l.label, "gets the catalog", "", 0)
		l.noteCatalog()
		l.step(engine.CatalogChanged{Catalog: l.catalog})
	}
	var news []engine.Event
	slices.Sort(t.changed)
	changed := slices.Compact(t.changed)
	l.Shuffle(len(changed), func(i, j int) { changed[i], changed[j] = changed[j], changed[i] })
	for _, name := range changed {
		change := engine.JobChanged{Name: name}
		if job := t.find(name); job != nil {
			change.Definition = job.definition
		}
		l.note(l.label, "gets the job", name, 0)
		l.noteJob(name)
		news = append(news, change)
	}
	events := t.events
	t.changed, t.events = nil, nil
	l.step(append(news, events...)...)
	l.noteDelivered(events)
	if l.now-l.observedAt >= time.Second {
		l.observedAt = l.now
		for _, r := range l.engine.Runs() {
			l.step(r.Handle.Observe())
		}
	}
}

// deliverAnswer gets the write that has ended, or nil for a read.
func (l *loop) deliverAnswer(answer engine.StoreCallEnded, written *write) {
	if l.stage == closed {
		return
	}
	l.deliverNews()
	answer.RunsMustStop = l.runsMustStop
	l.session.hasMetFault = answer.Ending != engine.Done
	l.note(l.label, "the store answers", endingTexts[answer.Ending], 0)
	l.noteAnswer(answer, written)
	if written != nil {
		l.judgeStarts(answer, written)
	}
	effects := l.step(answer)
	if written != nil {
		l.finishWrite(answer, written, effects)
	} else if answer.Ending == engine.Done {
		l.judgeOrphans()
	}
	l.goOn()
}

var endingTexts = map[engine.Ending]string{engine.Done: "done", engine.Stale: "stale", engine.Unreadable: "unreadable", engine.Failed: "failed"}

// step gives events to the engine, and judges and carries out the effects.
func (l *loop) step(events ...engine.Event) *engine.Effects {
	l.noteTime()
	effects := l.engine.Step(l.clocks(), events...)
	l.known.nextTurn = l.engine.NextTurn()
	l.traceEffects(effects)
	l.noteAdmissions(effects.Plans)
	l.judgePlans(effects.Plans)
	l.noteDismissals()
	for _, saved := range effects.Saved {
		saved.Save.Reply(saved.Err)
	}
	for _, r := range effects.Start {
		l.start(r)
	}
	l.cancelRuns(effects.Cancel)
	if effects.Yield {
		l.stepDown()
	}
	if effects.GaveUp {
		l.refuseSaves()
	}
	if effects.Read {
		l.read(effects.ReadNames)
	}
	if effects.Write != nil {
		l.commit(effects.Write)
	}
	if effects.Fetch != nil {
		l.fetch(effects.Fetch)
	}
	for _, query := range effects.ReadOtherRoles {
		l.readOtherRole(query)
	}
	return effects
}

func (l *loop) cancelRuns(cancellations []engine.Cancellation) {
	for _, c := range cancellations {
		r := c.Run.Handle.(*run)
		l.note(l.label, "cancels", r.id, 0)
		byOperator := errors.Is(c.Cause, engine.ErrCancelled) && l.state().IsCancelled(r.key.job, &r.Owed)
		if r.isEndedForGood || !byOperator && !r.isToBeReplaced {
			l.fail("policy", "%s is cancelled twice, or for no reason: %v", r.id, c.Cause)
		}
		r.Cancel(c.Cause)
	}
	for _, r := range l.known.toBeReplaced {
		if !r.isEndedForGood {
			l.fail("policy", "%s is not cancelled, though a later run is to replace it", r.id)
		}
	}
	l.known.toBeReplaced = nil
}

// traceEffects has those that are not noted where they are carried out.
func (l *loop) traceEffects(effects *engine.Effects) {
	l.trace.addNumber(l.engine.NextTurn().UnixNano())
	for _, line := range effects.Log {
		l.note(l.label, "logs", line.Message, 0)
		for _, attr := range line.Attrs {
			if attr.Key == "job" {
				l.trace.addText(attr.Value.String())
			}
		}
	}
	for _, trouble := range effects.Troubles {
		l.note(l.label, "trouble of "+trouble.Job, trouble.StuckReason, 0)
		l.reachIf(trouble.Stuck, "outcome: a run is stuck")
	}
	for _, id := range effects.Remote.Opened {
		l.note(l.label, "opens", id, 0)
	}
	for _, id := range effects.Remote.Closed {
		l.note(l.label, "closes", id, 0)
	}
	for i := range effects.Results {
		l.noteResult(l.label, &effects.Results[i])
	}
}

func (w *world) noteResult(who string, r *jobstate.Result) {
	w.note(who, string(r.Outcome), r.Job, r.Count)
	w.trace.addNumber(r.Tick.UnixNano())
	w.trace.addText(r.Reason)
	if w.trace.keepsLines {
		w.trace.explain("tick %s..%s %s final=%t %s %s", clockText(r.Tick), clockText(r.LastTick), r.Reason, r.Final, r.ID, r.Error)
	}
}
