package scheduler

import (
	"math"
	"sync"
)

// processLimit is the [engine.ProcessLimit] that all of a Scheduler's engines share.
type processLimit struct {
	// onFree is called when room is given back. It must not block.
	onFree func()

	mu   sync.Mutex
	free int
}

// newProcessLimit returns a limit of n processes, or none if n is 0.
func newProcessLimit(n int, onFree func()) *processLimit {
	if n == 0 {
		return &processLimit{free: math.MaxInt, onFree: func() {}}
	}
	return &processLimit{free: n, onFree: onFree}
}

func (p *processLimit) HasRoom() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.free > 0
}

func (p *processLimit) Reserve(n int) (reserved int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reserved = min(n, p.free)
	p.free -= reserved
	return reserved
}

func (p *processLimit) Release(n int) {
	if n == 0 {
		return
	}
	p.mu.Lock()
	p.free += n
	p.mu.Unlock()
	p.onFree()
}
