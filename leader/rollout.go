package leader

import (
	"context"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
)

// This file makes a role move once in a rollout. A replica that joins a running election says
// so in the ledger. A leader that goes away names the last to have joined, and the others let it try first.

// successorsLead is how long the others wait for a named successor. It is well
// below the second after which a tick is missed, since the successor may be gone.
const successorsLead = 250 * time.Millisecond

// introduceOnce tells the leader of this replica, as soon as it could take over from one.
func (c *campaign) introduceOnce(ctx context.Context, o observed) {
	followsAnother := o.lock.Value.Incarnation != "" && c.anotherMayHoldLock(o)
	if !c.isNew || !followsAnother || o.notReady != nil {
		return
	}
	c.isNew = false
	self := ledger.Newcomer{Incarnation: c.self.Incarnation, Joined: c.clock.Now()}
	c.introducing.Go(func() {
		bounded, cancel := context.WithTimeout(ctx, c.config.RenewDeadline/3)
		defer cancel()
		err := ledger.Introduce(bounded, c.guestStore(), self)
		if err != nil && ctx.Err() == nil {
			c.log.Info("cannot tell the leader of this replica, so in a rollout the role may go to an older one first", "err", err)
		}
	})
}

// waitForSuccessor is how much longer a released role is left to the replica that its last leader has named.
// One that has not introduced itself yet is newer still, and does not wait.
func (c *campaign) waitForSuccessor(o observed, prior ledger.Head) time.Duration {
	if prior.Successor == "" || prior.Successor == c.self.Incarnation || c.isNew {
		return 0
	}
	if c.config.Balancer.leadsAny() { // it waits for balance, so a successor with no role is ahead of it anyway
		return 0
	}
	return successorsLead - time.Since(o.lockSeen)
}

// guestStore is for a write whose missed deadline must not disturb the election.
func (e *Elector) guestStore() *backend.Store {
	if e.store.AsGuest == nil {
		return e.store
	}
	return e.store.AsGuest(e.store)
}
