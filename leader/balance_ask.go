package leader

import (
	"cmp"
	"context"
	"crypto/rand"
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
// leads own.
type imbalance struct {
	holder string
	own    int
	// roles has the Electors of those that this replica would take.
	roles []*Elector
}

func (i imbalance) same(other imbalance) bool { return i.holder == other.holder && i.own == other.own }

// keepAsking asks for one role at a time, for as long as there is an imbalance.
func (b *Balancer) keepAsking(ctx context.Context, news <-chan struct{}) {
	var (
		// current is what the last ask was about, or what the next will be about.
		current imbalance
		askAt   time.Time
		asks    int
	)
	backoff := retry.Backoff{Min: time.Second, Max: maxAskPause}
	timer := time.NewTimer(lookPeriod)
	defer timer.Stop()
	for ctx.Err() == nil {
		all := b.imbalances()
		i := slices.IndexFunc(all, current.same)
		switch {
		case len(all) == 0:
			current = imbalance{}
		case i < 0 || asks == 0 && i > 0:
			current, asks = all[0], 0
			askAt = time.Now().Add(settleTime + time.Duration(current.own)*settleStep)
			backoff.Reset()
		case time.Until(askAt) <= 0:
			// After an ask that brought nothing, the next replica may have an idle role. Each
			// ask goes through another ledger, since one of them may be at fault.
			current = all[(i+min(asks, 1))%len(all)]
			current.roles[asks%len(current.roles)].ask(ctx, current)
			asks++
			askAt = time.Now().Add(askLife + backoff.Next())
		}

		wait := lookPeriod
		if len(all) > 0 {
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

// imbalances returns one for each replica that may be asked, those with the most roles first.
func (b *Balancer) imbalances() (all []imbalance) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Until(b.restUntil) > 0 {
		return nil
	}
	holders, own := b.holders(), b.leading()
	for identity, roles := range holders {
		wanted := slices.DeleteFunc(slices.Clone(roles), func(e *Elector) bool { return !b.mayAskFor(e) })
		slices.SortFunc(wanted, func(a, b *Elector) int { return cmp.Compare(b.Role(), a.Role()) })
		if len(roles) >= own+2 && len(wanted) > 0 {
			all = append(all, imbalance{holder: identity, own: own, roles: wanted})
		}
	}
	slices.SortFunc(all, func(a, b imbalance) int {
		return cmp.Or(cmp.Compare(len(holders[b.holder]), len(holders[a.holder])), cmp.Compare(a.holder, b.holder))
	})
	return all
}

// mayAskFor reports whether the leader of e's role still renews it, and this replica
// would campaign for it if it were released. It needs the mutex held.
func (b *Balancer) mayAskFor(e *Elector) bool {
	o := e.observer.get()
	renewed := time.Since(o.lockSeen) < max(2*e.config.RetryPeriod, o.lock.Value.Lease/3)
	isReady := o.notReady == nil && e.store.Rights.Missing() == nil
	return renewed && isReady && o.foreignLockKnown && time.Until(b.seats[e].unfitUntil) <= 0
}

// ask writes an ask for one of the roles into the ledger of e's role, which is among them.
func (e *Elector) ask(ctx context.Context, found imbalance) {
	ask := ledger.Ask{ID: rand.Text()[:12], Term: e.observer.get().lock.Value.Term, By: e.config.Identity, Leads: found.own}
	for _, wanted := range found.roles {
		ask.Roles = append(ask.Roles, wanted.Role())
	}
	bounded, cancel := context.WithTimeout(ctx, e.config.RenewDeadline/3)
	defer cancel()
	err := ledger.PostAsk(bounded, e.guestStore(), ask)
	if err != nil && ctx.Err() == nil {
		e.log.Warn("cannot ask for a role, so the roles stay unbalanced for now", "leader", found.holder, "err", err)
	}
}
