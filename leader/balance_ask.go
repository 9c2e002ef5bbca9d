package leader

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
)

// This file is the part of a Balancer that asks another replica for a role.

const (
	// An imbalance must last for settleTime, and for settleStep more for each role that
	// the replica has. So the replica with the fewest roles asks first, and no role
	// moves to one that would have to pass it on.
	settleTime = 2 * time.Second
	settleStep = 250 * time.Millisecond
	// maxAskPause bounds the pause between asks that bring nothing, as when every role is busy.
	maxAskPause = time.Minute
	// lookPeriod is how soon the end of a rest is noticed if no watch reports anything.
	lookPeriod = 5 * time.Second
)

// imbalance says that holder leads at least two roles more than this replica, which
// leads own. The zero value is none.
type imbalance struct {
	holder string
	own    int
}

// keepAsking asks for one role at a time, for as long as there is an imbalance.
func (b *Balancer) keepAsking(ctx context.Context, news <-chan struct{}) {
	var (
		current imbalance
		askAt   time.Time
		asked   int
	)
	backoff := retry.Backoff{Min: time.Second, Max: maxAskPause}
	timer := time.NewTimer(lookPeriod)
	defer timer.Stop()
	for ctx.Err() == nil {
		found, roles := b.findImbalance(current, asked > 0)
		if found != current {
			current, asked = found, 0
			askAt = time.Now().Add(settleTime + time.Duration(found.own)*settleStep)
			backoff.Reset()
		}
		if found.holder != "" && time.Until(askAt) <= 0 {
			// Each ask goes through another ledger, since one of them may be at fault.
			roles[asked%len(roles)].ask(ctx, found, roles)
			asked++
			askAt = time.Now().Add(askLife + backoff.Next())
			current.holder = b.nextHolderAfter(found)
		}

		wait := lookPeriod
		if found.holder != "" {
			wait = min(wait, time.Until(askAt))
		}
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-news:
		case <-ctx.Done():
		}
	}
}

// findImbalance returns the replica to ask, and the Electors of the roles that this one would
// take from it. That is the replica with the most, unless asks about last have brought nothing.
func (b *Balancer) findImbalance(last imbalance, askedInVain bool) (imbalance, []*Elector) {
	b.mu.Lock()
	defer b.mu.Unlock()
	holders, wanted := b.overloaded()
	if len(holders) == 0 {
		return imbalance{}, nil
	}
	found := imbalance{holders[0], b.leading()}
	if askedInVain && last.own == found.own && slices.Contains(holders, last.holder) {
		found = last
	}
	return found, wanted[found.holder]
}

// nextHolderAfter returns whom to ask if an ask brings nothing. All of one
// replica's roles may be busy, while another replica has one to give.
func (b *Balancer) nextHolderAfter(asked imbalance) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	holders, _ := b.overloaded()
	if len(holders) == 0 {
		return asked.holder
	}
	return holders[(slices.Index(holders, asked.holder)+1)%len(holders)]
}

// overloaded returns the replicas that may be asked, those with the most roles first, and for
// each the roles that this replica would take. It needs the mutex held.
func (b *Balancer) overloaded() (identities []string, wanted map[string][]*Elector) {
	if time.Until(b.restUntil) > 0 {
		return nil, nil
	}
	holders, own := b.holders(), b.leading()
	wanted = map[string][]*Elector{}
	for identity, roles := range holders {
		if len(roles) < own+2 {
			continue
		}
		fit := slices.DeleteFunc(slices.Clone(roles), func(e *Elector) bool { return !b.mayTake(e) })
		slices.SortFunc(fit, func(a, b *Elector) int { return cmp.Compare(b.Role(), a.Role()) })
		if len(fit) > 0 {
			wanted[identity] = fit
		}
	}
	identities = slices.SortedFunc(maps.Keys(wanted), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(holders[b]), len(holders[a])), cmp.Compare(a, b))
	})
	return identities, wanted
}

// mayTake reports whether this replica would campaign for e's role if it were released.
func (b *Balancer) mayTake(e *Elector) bool {
	o := e.observer.get()
	return o.notReady == nil && o.foreignLockKnown && time.Until(b.seats[e].unfitUntil) <= 0
}

// ask writes an ask for one of the roles into the ledger of e's role, which is among them.
func (e *Elector) ask(ctx context.Context, found imbalance, roles []*Elector) {
	ask := ledger.Ask{ID: rand.Text()[:12], Term: e.observer.get().lock.Value.Term, By: e.config.Identity, Leads: found.own}
	for _, wanted := range roles {
		ask.Roles = append(ask.Roles, wanted.Role())
	}
	store := e.store
	if store.AsGuest != nil {
		store = store.AsGuest(store)
	}
	bounded, cancel := context.WithTimeout(ctx, e.config.RenewDeadline/3)
	defer cancel()
	err := ledger.PostAsk(bounded, store, ask)
	if err != nil && ctx.Err() == nil {
		e.log.Warn("cannot ask for a role, so the roles stay unbalanced for now", "leader", found.holder, "err", err)
	}
}
