package records

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// This file is the part of a writer that looks after the base in the background.

const (
	maxPause = 2 * time.Second
	// giveUpAfter is how long copies may fail while no claim can be written for want of them.
	giveUpAfter = 10 * time.Second
	// checkPeriod is how often the shards are read, to replace those that someone has deleted or put back.
	checkPeriod = 5 * time.Minute
	// quietTime is how long after the last request its effect is copied, since the shards are all
	// that is left if the head is deleted. If requests keep coming, that is done with each check.
	quietTime = 10 * time.Second
)

func (w *writer) wakeCopier() {
	select {
	case w.work <- struct{}{}:
	default:
	}
}

// Run copies entries to the shards until ctx ends.
func (w *writer) Run(ctx context.Context) {
	c := &copier{writer: w, versions: map[int]backend.Version{}}
	fault := retry.NewFault(w.config.Log, "write the ledger's base")
	backoff := retry.Backoff{Max: maxPause}
	var failingSince time.Time
	checks := time.NewTicker(checkPeriod)
	defer checks.Stop()
	defer w.quiet.Stop()
	for {
		select {
		case <-w.work:
		case <-w.quiet.C:
			c.askForRequested()
		case <-checks.C:
			c.mustCheck = w.session.LastSeen().HasBase
			c.askForRequested()
		case <-ctx.Done():
			return
		}
		err := c.catchUp(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			fault.Report(nil)
			backoff.Reset()
			failingSince = time.Time{}
			continue
		}

		failingSince = cmp.Or(failingSince, time.Now())
		w.mu.Lock()
		holdsUpClaims := w.waitsForCopies()
		w.mu.Unlock()
		if holdsUpClaims && time.Since(failingSince) >= giveUpAfter {
			w.session.GiveUp()
		}
		fault.Report(err)
		retry.Sleep(ctx, backoff.Next())
		w.wakeCopier()
	}
}

// copier is the state of [writer.Run].
type copier struct {
	*writer
	// versions has the version at which each shard may be replaced, if that is known.
	versions map[int]backend.Version
	// mustCheck asks for all shards to be read.
	mustCheck bool
}

// catchUp does all that is due.
func (c *copier) catchUp(ctx context.Context) error {
	for {
		if c.mustCheck {
			if err := c.checkShards(ctx); err != nil {
				return err
			}
		}
		due := c.dueShards()
		if len(due) == 0 {
			return c.retireShards(ctx)
		}
		if err := c.learnVersions(ctx, due); err != nil {
			return err
		}
		if !retry.Sleep(ctx, c.basePacer.Pause()) {
			return ctx.Err()
		}
		err := c.copyShard(ctx, due[0])
		if errors.Is(err, backend.ErrConflict) {
			c.mustCheck = true // whoever has changed this one may have changed the others
		} else if err != nil {
			return err
		}
	}
}

func (c *copier) checkShards(ctx context.Context) error {
	clear(c.versions)
	all := make([]int, backend.ShardCount)
	for i := range all {
		all[i] = i
	}
	err := c.learnVersions(ctx, all)
	c.mustCheck = err != nil
	return err
}

func (c *copier) askForRequested() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shards != nil {
		c.shards.askForRequested()
	}
}

func (c *copier) dueShards() []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shards == nil || !c.isDurable() {
		return nil
	}
	return c.shards.due(c.copyCost(), c.isCrowded())
}

// copyCost is what a copy costs, in entries of the head. However empty the shard is,
// its write is taken to cost a third of a small ledger's. It needs the mutex held.
func (c *copier) copyCost() int {
	return max(len(c.entries)/backend.ShardCount, c.backend.SmallLedgerJobs()/3)
}

// learnVersions reads the shards whose version is not known, and then the head.
// A version counts only if the head is still this term's after it was read:
// otherwise it could be that of a later leader's copy.
func (c *copier) learnVersions(ctx context.Context, shards []int) error {
	var unknown []int
	for _, i := range shards {
		if _, known := c.versions[i]; !known {
			unknown = append(unknown, i)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	ctx, cancel := c.session.WithDeadline(ctx)
	defer cancel()
	snapshots := make([]backend.Snapshot[[]byte], len(unknown))
	errs := make([]error, len(unknown))
	var readers sync.WaitGroup
	for n, i := range unknown {
		readers.Go(func() { snapshots[n], errs[n] = c.backend.Shards[i].Load(ctx) })
	}
	readers.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	if err := c.session.CheckTerm(ctx); err != nil {
		return err
	}
	for n, i := range unknown {
		c.versions[i] = snapshots[n].Version
		c.noteIfDamaged(i, snapshots[n])
	}
	return nil
}

// noteIfDamaged makes a shard due if it is not as its last copy left it. This leader
// still has its entries, and the next one would have to go on without them.
func (c *copier) noteIfDamaged(i int, found backend.Snapshot[[]byte]) {
	c.mu.Lock()
	base := c.shards
	var copied head.Stamp
	if base != nil {
		copied = base[i].stamp
	}
	c.mu.Unlock()
	if copied == (head.Stamp{}) {
		return
	}
	if err := decodeShard(found, i, copied).fault; err != nil {
		c.config.Log.Warn("a part of the ledger's base is damaged, and is written again", "part", i, "err", err)
		c.mu.Lock()
		defer c.mu.Unlock()
		base[i].mustCopy = true
	}
}

// copyShard writes what is committed now to one shard.
func (c *copier) copyShard(ctx context.Context, i int) error {
	c.mu.Lock()
	base, at, entries := c.shards, c.durableAt, backend.Entries{}
	for name, entry := range c.entries {
		if shardOf(name) == i {
			entries[name] = entry
		}
	}
	c.mu.Unlock()
	if base == nil || at == (head.Stamp{}) {
		return nil // the ledger was read again meanwhile
	}

	c.session.BeginCopy()
	if err := c.writeShard(ctx, i, encodeShard(i, at, entries)); err != nil {
		return err
	}

	c.mu.Lock()
	base[i].copied(at)
	c.afterChange()
	c.mu.Unlock()
	c.config.OnNews()
	return nil
}

// writeShard needs the shard's version to be known.
func (c *copier) writeShard(ctx context.Context, i int, data []byte) error {
	ctx, cancel := c.session.WithDeadline(ctx)
	defer cancel()
	version, err := c.backend.Shards[i].Swap(ctx, c.versions[i], data)
	if !errors.Is(err, backend.ErrConflict) && !backend.IsDenied(err) {
		c.basePacer.Spend(len(data)+c.backend.WriteOverhead, budget.BaseShare)
	}
	if err != nil {
		delete(c.versions, i)
		return err
	}
	c.versions[i] = version
	return nil
}
