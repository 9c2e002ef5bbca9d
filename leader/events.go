package leader

import (
	"errors"
	"fmt"
)

// OnGranted says that this replica leads. It is retained, so a subscriber that
// joins during the term gets it too. The term may be over by the time that a
// slow subscriber handles it.
type OnGranted struct {
	Context *Context
}

// OnRevoked says that a term has ended. In a planned handover the lock is kept
// until its handlers return, for at most the shutdown grace.
type OnRevoked struct {
	Context *Context
	// Reason matches [ErrYielded], [ErrShutdown], [ErrNotReady] or [ErrLost].
	Reason error
}

// OnNewLeader says who has taken the role, on every replica. It is retained.
// It is news from a watch and may be late: it gives no right to act.
type OnNewLeader struct {
	Role     string
	Identity string
}

// OnFailedToAcquire says that this replica tried for the role and did not get
// it. It is published only with [Config.PublishFailedEvents].
type OnFailedToAcquire struct {
	Role string
	Err  error
}

// Why a term ends. Match them with [errors.Is].
var (
	ErrYielded = errors.New("the leader yielded")
	// ErrBalanced says that a [Balancer] gave the role up. It also matches ErrYielded.
	ErrBalanced = fmt.Errorf("%w to a replica that leads fewer roles", ErrYielded)
	ErrShutdown = errors.New("the replica is shutting down")
	// ErrNotReady says that the pod is unready, or that the ledger cannot be written.
	ErrNotReady = errors.New("the replica may not lead")
	// ErrLost is any end that was not planned: the lock was not renewed in
	// time, or someone else has taken it or the ledger.
	ErrLost = errors.New("leadership was lost")
)

var (
	errDeadline  = errors.New("the lock was not renewed within renew-deadline")
	errLockTaken = errors.New("another replica holds the lock")
)
