package enginesim

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/testkit/restingtest"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// writeDeadline is how long a leader rides out an outage.
const writeDeadline = 4 * time.Second

var errFault = errors.New("a fault of the store")

// store is a role's ledger and mailbox.
type store struct {
	// entries has the role's and those of all jobs. table has them as a backend does, with the tallies, in a seed with a window.
	entries map[string]entry
	table   restingtest.Table
	answers map[string]jobstate.Answer
	letters []jobstate.Request
	// lanes names each that has ever had a wake.
	lanes []string
	// widePauses has those of the role's entry.
	widePauses []jobstate.WidePause
	// epoch is that of the resting entries which the tallies count.
	epoch resting.Time
	// unsure is a write that readers can see, and that the next term will not find. It may be nil.
	unsure *write

	// These say until when requests are held up, are slow, or find the ledger damaged.
	awayUntil, slowUntil, damagedUntil time.Duration
	willBeLost                         bool
	// nextFate is that of the next write, and onNextWrite happens while that is in flight.
	nextFate    fate
	onNextWrite func()
}

// entry is as it was written. The judges read job, which each read holds against what data decodes to.
type entry struct {
	name string
	// data is nil in a write that drops the entry, and job for that and for the role's entry.
	data []byte
	job  *jobstate.JobState
	// rests says that data is the value of a row.
	rests bool
}

// fate is what becomes of a write.
type fate int

const (
	lands fate = iota
	findsItStale
	failsHavingLanded
	failsWithoutLanding
	isSeenAndLost
)

// write is one commit, with what the judges must know of how it came about.
type write struct {
	*jobstate.Batch
	loop *loop
	// entries is in order of name.
	entries []entry
	// claims has the runs that wait for it, and saves the progress that it is to make durable.
	claims []*run
	saves  []*save
	// listing has the requests that the engine was last shown.
	listing []jobstate.Request
	// latestWall is the latest time that the engine's clock has shown.
	latestWall time.Time
	// replaced names the entries that were dropped and made anew.
	replaced  []string
	groupSize int
	// deeds has what plans and requests have done to the runs of each job, and requests has the steps of those requests.
	deeds        map[string][]deed
	requests     []*step
	widePauses   []jobstate.WidePause
	epoch        resting.Time
	isRecounting bool
}

// session is one term's use of a store.
type session struct {
	isCutOff, mustRead, hasWritten bool
	// hasMetFault says that the last read or write did not succeed.
	hasMetFault bool
	restUntil   time.Duration
	listing     []jobstate.Request
	// removing has the answered requests whose letters this term sees to, and spent those whose answers can go.
	removing map[string]bool
	spent    []string
	// saves has those that the engine has got since its last write.
	saves []*save
}

func (l *loop) status() jobstate.StoreStatus {
	s := &l.session
	delay := max(s.restUntil-l.now, 0)
	l.reachIf(delay > time.Second, "fault: the write budget holds back a write")
	return jobstate.StoreStatus{MustRead: s.mustRead, WantsWrite: !s.hasWritten, ConsumesRequests: l.consumesRequests, Delay: delay, Limits: l.limits}
}

func (l *loop) takeRequests() (waiting []jobstate.Request, spentAnswers []string) {
	s := &l.session
	spentAnswers, s.spent = s.spent, nil
	return s.listing, spentAnswers
}

// timeOfRequest returns how long a request takes, and whether the leader gives up on it.
func (l *loop) timeOfRequest() (took time.Duration, outage, timesOut bool) {
	s := &l.role.store
	took = l.between(500*us, 30*ms)
	if l.now < s.slowUntil {
		took = l.between(200*ms, 2500*ms)
		l.reachIf(took > time.Second, "fault: a slow request")
	}
	if l.now >= s.awayUntil {
		return took, false, false
	}
	took += s.awayUntil - l.now
	l.reachIf(took > time.Second, "fault: an outage")
	return min(took, writeDeadline), took > time.Second, took > writeDeadline
}

func (l *loop) isFencedOut() bool { return l.session.isCutOff || l.role.term != l.setup.Term }

// answerIn lets the process hear how a request has ended.
func (l *loop) answerIn(wait time.Duration, answer engine.StoreCallEnded, written *write) {
	if answer.Ending != engine.Done {
		answer.Err = errFault
	}
	l.after(wait, func() { l.deliverAnswer(answer, written) })
}

func (l *loop) read(jobs []string) {
	l.note(l.label, "reads", "", 0)
	took, outage, timesOut := l.timeOfRequest()
	l.world.after(took/2, func() {
		s, answer := &l.role.store, engine.StoreCallEnded{Outage: outage}
		l.session.mustRead = false
		switch {
		case timesOut || l.isFencedOut():
			answer.Ending = engine.Failed
		case l.now < s.damagedUntil:
			answer.Ending = engine.Unreadable
			l.reach("fault: the ledger is unreadable")
		case !l.calm && l.chance(2):
			answer.Ending = engine.Stale
		default:
			answer.State = l.role.readState(jobs)
			if answer.State.HasWindow() && !l.calm && !l.hasTwoRoles && l.chance(15) { // a job that moves would be in doubt
				answer.State.NoteDamage(jobstate.Miscounted("a census has found so"))
			}
			l.session.listing, l.known.read = slices.Clone(s.letters), maps.Clone(s.entries)
			maps.DeleteFunc(l.known.read, func(name string, _ entry) bool { return answer.State.Jobs[name] == nil })
		}
		l.answerIn(took/2, answer, nil)
	})
}

// readState returns the held entries, and those of the given jobs.
func (r *role) readState(jobs []string) *jobstate.State {
	s := &r.store
	state := r.decode(s.entries, s.answers)
	addTallies(state, s.table)
	if state.HasWindow() {
		state.Admit(r.fetchFrom(resting.Selection{Names: jobs}).Jobs, jobs)
	}
	return state
}

// decode leaves out the resting entries.
func (r *role) decode(entries map[string]entry, answers map[string]jobstate.Answer) *jobstate.State {
	var jobs []*jobstate.JobState
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if name == jobstate.RoleEntry || entries[name].rests {
			continue
		}
		job, err := jobstate.DecodeJob(name, entries[name].data)
		if err == nil {
			err = compareEntries(job, entries[name].job)
		}
		if err != nil {
			r.fail("format", "%s: %v", name, err)
		}
		jobs = append(jobs, job)
	}
	state, err := jobstate.Decode(entries[jobstate.RoleEntry].data, jobs, answers)
	if err != nil {
		r.fail("format", "%v", err)
	}
	return state
}

func (l *loop) commit(batch *jobstate.Batch) {
	s, w := &l.role.store, l.describeWrite(batch)
	took, outage, timesOut := l.timeOfRequest()
	fate := s.nextFate
	if timesOut {
		fate = pick(l.dice, failsHavingLanded, failsWithoutLanding)
	}
	if s.onNextWrite != nil {
		l.world.after(l.between(0, took+took/4), s.onNextWrite)
	}
	s.nextFate, s.onNextWrite = lands, nil
	l.world.after(took/2, func() {
		ending := l.role.receive(w, fate)
		l.answerIn(took/2, engine.StoreCallEnded{Ending: ending, Outage: outage}, w)
	})
}

func (l *loop) describeWrite(batch *jobstate.Batch) *write {
	state, known := l.state(), &l.known
	if err := checkState(state); err != nil {
		l.fail("check", "%v", err)
	}
	w := &write{
		Batch: batch, loop: l, claims: slices.Clone(known.claimed), saves: l.session.saves, listing: l.session.listing, latestWall: known.latestWall,
		groupSize: known.config.groupSize, entries: make([]entry, 0, len(batch.Entries)),
		deeds: map[string][]deed{}, requests: known.requests, widePauses: slices.Clone(state.Pauses),
		epoch: state.Epoch, isRecounting: state.IsRecounting(),
	}
	l.session.saves, known.requests = nil, nil
	for name, data := range batch.Entries {
		if name == jobstate.RoleEntry || jobstate.IsJobEntry(name) {
			w.entries = append(w.entries, entry{name: name, data: data, job: state.Jobs[name].Copy()})
		}
	}
	for _, row := range batch.Resting.Rows {
		w.entries = append(w.entries, entry{name: row.Name, data: row.Value, job: state.Jobs[row.Name].Copy(), rests: true})
	}
	slices.SortFunc(w.entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	l.note(l.label, "writes answers and entries", "", int64(len(batch.Answers)))
	for _, e := range w.entries {
		l.trace.addText(e.name)
		l.trace.addBytes(e.data)
		if l.trace.keepsLines {
			l.trace.explain("%q: %s", e.name, strings.ReplaceAll(string(e.data), "2030-01-01T00:", ""))
		}
		l.noteWrittenEntry(w, e.name, state.Jobs[e.name])
	}
	l.traceResting(batch)
	for _, result := range batch.Results {
		l.trace.addText(result.Job)
	}
	l.reachIf(state.Changed(), "outcome: a write leaves changes for the next")
	return w
}

// receive is the moment at which a write reaches the store.
func (r *role) receive(w *write, fate fate) engine.Ending {
	switch {
	case w.loop.isFencedOut():
		r.reachIf(r.term != w.loop.setup.Term, "fault: a write of an earlier term is refused")
		return engine.Failed
	case fate == failsWithoutLanding:
		r.reach("fault: a write fails without landing")
		return engine.Failed
	case fate == findsItStale, w.loop.session.mustRead, r.now < r.store.damagedUntil:
		r.reach("fault: a write is stale")
		return engine.Stale
	case fate == isSeenAndLost:
		r.reach("fault: a write is seen and then lost")
		r.note(r.name, "shows a write that will be lost", "", 0)
		r.store.unsure = w
		return engine.Failed
	}
	r.note(r.name, "takes the write", "", 0)
	r.judgeWrite(w)
	r.takeEpoch(w)
	w.applyTo(r.store.entries)
	r.judgeLedger(w)
	if r.hasWindow() {
		r.store.table = r.store.table.With(w.Entries, w.Resting)
		r.judgeTable(w)
		r.judgeSweeps(w)
	}
	r.store.answers, r.store.widePauses = w.Answers, w.widePauses
	r.store.letters = without(r.store.letters, w.Consumed)
	if fate == failsHavingLanded {
		r.reach("fault: a write fails having landed")
		return engine.Failed
	}
	return engine.Done
}

func (w *write) applyTo(entries map[string]entry) {
	for _, e := range w.entries {
		if e.data == nil {
			delete(entries, e.name)
		} else {
			entries[e.name] = e
		}
	}
}

func without(requests []jobstate.Request, ids []string) []jobstate.Request {
	if len(ids) == 0 {
		return requests
	}
	return slices.DeleteFunc(slices.Clone(requests), func(r jobstate.Request) bool { return slices.Contains(ids, r.ID) })
}

// finishWrite follows the engine's step for a write's answer.
func (l *loop) finishWrite(answer engine.StoreCallEnded, w *write, effects *engine.Effects) {
	l.judgeEndOfWrite(answer, w, effects)
	s := &l.session
	if answer.Ending != engine.Done {
		s.saves = append(w.saves, s.saves...)
		return
	}
	s.hasWritten = true
	if !l.calm {
		s.restUntil = l.now + l.budget
	}
	s.listing = without(s.listing, w.Consumed)
	for _, id := range slices.Sorted(maps.Keys(w.Answers)) {
		if !s.removing[id] {
			l.removeLetter(id)
		}
	}
}

// removeLetter follows an acknowledged answer. That is spent once no listing can show the letter.
func (l *loop) removeLetter(id string) {
	s := &l.session
	if s.removing == nil {
		s.removing = map[string]bool{}
	}
	s.removing[id] = true
	l.after(l.between(ms, 2*time.Second), func() {
		if l.stage == closed {
			return
		}
		ids := []string{id}
		l.role.store.letters = without(l.role.store.letters, ids)
		l.after(l.between(ms, 8*time.Second), func() {
			s.listing, s.spent = without(s.listing, ids), append(s.spent, id)
		})
	})
}

// post puts a letter in the mailbox, which the leader's watch shows sooner or later.
func (r *role) post(letter jobstate.Request) {
	r.store.letters = append(r.store.letters, letter)
	if r.leader != nil {
		r.leader.watchMailbox(r.between(0, pick(r.dice, 20*ms, 20*ms, 1500*ms)))
	}
}

func (l *loop) watchMailbox(lag time.Duration) {
	l.after(lag, func() {
		switch {
		case l.stage == closed:
		case l.engine.WaitsForStore(): // the answer would put an older listing in its place
			l.watchMailbox(40 * ms)
		default:
			l.session.listing = slices.Clone(l.role.store.letters)
			l.signal()
		}
	})
}

func (l *loop) readOtherRole(query *engine.OtherRolesQuery) {
	l.note(l.label, "reads the other role for", strings.Join(query.Jobs, " "), 0)
	l.noteQuery(query)
	other := l.otherRole()
	took := l.between(ms, pick(l.dice, 30*ms, 30*ms, 800*ms))
	l.world.after(took/2, func() {
		s, found := &other.store, jobstate.OtherRole{Role: other.name}
		if l.now < max(s.awayUntil, s.damagedUntil) {
			found.Err = errFault
			l.reach("fault: the other role cannot be read")
		} else {
			entries := maps.Clone(s.entries)
			if s.unsure != nil {
				s.unsure.applyTo(entries)
			}
			maps.DeleteFunc(entries, func(name string, _ entry) bool {
				return name != jobstate.RoleEntry && !slices.Contains(query.Jobs, name)
			})
			found.State = other.decode(entries, nil)
		}
		l.after(took/2, func() { l.table.send(engine.OtherRolesRead{Query: query, Found: []jobstate.OtherRole{found}}) })
	})
}

func (l *loop) otherRole() *role { return l.roles[1-slices.Index(l.roles, l.role)] }

// loseLedger leaves the mailbox. With the ledger goes all that was promised on its word.
func (r *role) loseLedger() {
	r.note(r.name, "has lost its ledger", "", 0)
	r.reach("fault: the ledger is lost")
	r.store.entries, r.store.answers, r.store.willBeLost = map[string]entry{}, nil, false
	r.store.table, r.store.epoch = restingtest.Table{}, 0
	r.promises = newPromises()
	for _, letter := range r.store.letters {
		r.requests[letter.ID].isApplied = false
	}
}
