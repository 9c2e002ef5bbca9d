package leader

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
)

const (
	// campaignStep is how much longer a replica waits to campaign for each role that it has.
	// With 16 roles the wait stays below the second after which a tick is missed.
	campaignStep = 50 * time.Millisecond
	// handOverBackoff is how long a replica sits out a role that it has given up for balance.
	handOverBackoff = time.Second
	// askLife is how long a leader looks for a moment to grant an ask.
	askLife = 10 * time.Second
	// restAfterYield is how long a replica asks for no role after it has yielded one, and
	// how long it does not ask for a role whose ledger it could not write.
	restAfterYield = 5 * time.Minute
	// unfitAfterTry is the same after a try for the role has failed, as it does in any outage.
	unfitAfterTry = time.Minute
	// maxRememberedAsks is the number of askers above which those with no open ask are forgotten.
	maxRememberedAsks = 100
)

// Balancer spreads several roles evenly over the replicas that campaign for them. Give
// one to the [Config] of each of a process's Electors, which must have one identity.
// The zero value is ready to use.
//
// A replica waits longer to campaign the more roles it has. It asks for a role of a replica
// that leads at least two more than it does. That one gives a role up at a moment when the role
// has no run and no [Context.Hold]; [Candidate.Work] does not keep a role. A role that an
// elector of another implementation holds is neither counted nor asked for. After a
// yield, a replica asks for nothing for five minutes.
type Balancer struct {
	mu sync.Mutex
	// seats has one for each Elector that is running.
	seats map[*Elector]*seat
	// asks has the latest of each other replica, by its identity.
	asks map[string]*openAsk
	// restUntil is when this replica may ask again after a yield.
	restUntil time.Time

	// news wakes the goroutine that asks, which runs while there are seats.
	news       chan struct{}
	stopAsking func()
}

// seat is what a Balancer knows of one role.
type seat struct {
	// term is the latest, or nil.
	term *Context
	// trying says that the Elector is in the middle of taking the role.
	trying bool
	// unfitUntil is when the role may be asked for again, after this replica failed to lead it.
	unfitUntil time.Time
}

// openAsk is another replica's ask, as this one has received it.
type openAsk struct {
	ledger.Ask
	// expires is zero once the ask has been granted.
	expires time.Time
	// seenLeading is how many roles the asker was seen to lead when its ask came.
	seenLeading int
}

// The methods below do nothing on a nil Balancer.

// join gives e a seat until leave is called.
func (b *Balancer) join(e *Elector) (leave func()) {
	if b == nil {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.seats) == 0 {
		b.seats, b.asks, b.news = map[*Elector]*seat{}, map[string]*openAsk{}, make(chan struct{}, 1)
		b.stopAsking = b.startAsking(b.news)
	}
	b.seats[e] = &seat{}
	return func() { b.leave(e) }
}

func (b *Balancer) leave(e *Elector) {
	b.mu.Lock()
	delete(b.seats, e)
	wasLast, stopAsking := len(b.seats) == 0, b.stopAsking
	b.mu.Unlock()
	if wasLast {
		stopAsking()
	}
}

// beginTry says how much longer e must wait to campaign for a role that has been free
// since the given time. If that is 0, the role counts as this replica's until endTry.
func (b *Balancer) beginTry(e *Elector, freeSince time.Time) (wait time.Duration) {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if wait := time.Duration(b.leading())*campaignStep - time.Since(freeSince); wait > 0 {
		return min(wait, campaignStep/5) // a try for another role may fail meanwhile, and then the wait is a step shorter
	}
	b.seats[e].trying = true
	return 0
}

// endTry takes what the try has returned. A try that lost a race is no failure.
func (b *Balancer) endTry(e *Elector, won *leadership, err error) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.seats[e]
	s.trying = false
	switch {
	case won != nil:
		s.term, s.unfitUntil = won.term, time.Time{}
	case err != nil && !errors.Is(err, errLockTaken):
		s.unfitUntil = time.Now().Add(unfitAfterTry)
	}
	wake(b.news)
}

// leadsAny reports whether this replica leads one of its roles.
func (b *Balancer) leadsAny() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.seats {
		if s.term != nil && s.term.leading.Load() {
			return true
		}
	}
	return false
}

// termEnded takes the reason why e's term is over.
func (b *Balancer) termEnded(e *Elector, reason error) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case errors.Is(reason, ErrBalanced):
	case errors.Is(reason, ErrYielded):
		b.restUntil = time.Now().Add(restAfterYield)
	case errors.Is(reason, ledger.ErrUnwritable):
		b.seats[e].unfitUntil = time.Now().Add(restAfterYield)
	}
	wake(b.news)
}

// observed follows each report of one of an Elector's watches.
func (b *Balancer) observed() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	wake(b.news)
}

// asked takes an ask that one of this replica's terms has found in its ledger.
func (b *Balancer) asked(ask ledger.Ask) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.asks[ask.By]; known != nil && known.ID == ask.ID {
		return
	}
	// An ask is remembered beyond its life, since it stays in the ledger until the next write.
	if len(b.asks) > maxRememberedAsks {
		maps.DeleteFunc(b.asks, func(_ string, old *openAsk) bool { return time.Until(old.expires) <= 0 })
	}
	b.asks[ask.By] = &openAsk{Ask: ask, expires: time.Now().Add(askLife), seenLeading: len(b.holders()[ask.By])}
	b.grantAsks()
}

// becameIdle follows the release of the last hold that kept a term from moving.
func (b *Balancer) becameIdle() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grantAsks()
}

// The methods below need the mutex held.

// leading counts the roles that this replica leads or is taking. It reads no clock.
func (b *Balancer) leading() (n int) {
	for _, s := range b.seats {
		if s.trying || s.term != nil && s.term.leading.Load() {
			n++
		}
	}
	return n
}

// holders has the roles of each other leadcron replica, by its identity.
func (b *Balancer) holders() map[string][]*Elector {
	holders := map[string][]*Elector{}
	for e := range b.seats {
		o := e.observer.get()
		if lock := o.lock.Value; lock.Incarnation != "" && lock.Incarnation != e.self.Incarnation && !o.foreignLeads() {
			holders[lock.Holder] = append(holders[lock.Holder], e)
		}
	}
	return holders
}

// grantAsks gives up an idle role for each ask that still holds, the neediest first.
func (b *Balancer) grantAsks() {
	var open []*openAsk
	for _, ask := range b.asks {
		if time.Until(ask.expires) > 0 {
			open = append(open, ask)
		}
	}
	slices.SortFunc(open, func(a, b *openAsk) int { return cmp.Compare(a.Leads, b.Leads) })
	for _, ask := range open {
		gotAnother := len(b.holders()[ask.By]) > ask.seenLeading
		if gotAnother || b.leading() < ask.Leads+2 {
			continue
		}
		gaveUp := b.giveUpOneOf(ask.Roles)
		if gaveUp {
			ask.expires = time.Time{}
		}
	}
}

// giveUpOneOf ends the term of the first of these roles that is idle.
func (b *Balancer) giveUpOneOf(roles []string) (gaveUp bool) {
	for _, role := range roles {
		for e, s := range b.seats {
			if e.Role() != role || s.term == nil {
				continue
			}
			ended := s.term.endIfIdle(ErrBalanced)
			if ended {
				return true
			}
		}
	}
	return false
}

func (b *Balancer) startAsking(news <-chan struct{}) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { b.keepAsking(ctx, news) })
	return func() {
		cancel()
		wg.Wait()
	}
}
