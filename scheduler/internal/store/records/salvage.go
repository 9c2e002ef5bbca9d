package records

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// This file reads what is left of a ledger whose head or shards someone has deleted, damaged or put back.

// foundBase is the shards as they were read. One that was not read is the zero value.
type foundBase [backend.ShardCount]foundShard

// foundShard has no stamp and no entries if nothing of it could be read.
type foundShard struct {
	stamp   head.Stamp
	entries backend.Entries
	// fault says why it is not what the head names, or is nil.
	fault error
}

func (f *foundBase) entries() backend.Entries {
	entries := backend.Entries{}
	for i := range f {
		head.Apply(entries, f[i].entries)
	}
	return entries
}

// maxNamedFaults keeps the text short when the whole base is gone.
const maxNamedFaults = 3

// fault returns nil if each shard is as the head says.
func (f *foundBase) fault() error {
	var faults []string
	for i := range f {
		if f[i].fault != nil {
			faults = append(faults, fmt.Sprintf("part %02d of its base: %v", i, f[i].fault))
		}
	}
	if more := len(faults) - maxNamedFaults; more > 0 {
		faults = append(faults[:maxNamedFaults], fmt.Sprintf("and %d more", more))
	}
	if faults == nil {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}

// damage says what the faults mean for a ledger whose head holds the given entries.
func (f *foundBase) damage(inHead backend.Entries) *jobstate.Damage {
	fault := f.fault()
	if fault == nil {
		return nil
	}
	var isFaulty [backend.ShardCount]bool
	for i := range f {
		isFaulty[i] = f[i].fault != nil
	}
	return &jobstate.Damage{Cause: fault.Error(), MayBeOutdated: func(job string) bool {
		_, isCurrent := inHead[job]
		return !isCurrent && isFaulty[shardOf(job)]
	}}
}

// readOrphans is readLedger for a head that no Scheduler has written. Any entries
// in the shards are then those of a ledger whose head was deleted.
func readOrphans(ctx context.Context, b *backend.Store, l ledger.Head) (*head.Contents, *foundBase, error) {
	found, err := readShards(ctx, b, make([]head.Stamp, backend.ShardCount), func(int) bool { return true })
	if err != nil {
		return nil, nil, err
	}
	entries := found.entries()
	var damage *jobstate.Damage
	if len(entries) > 0 {
		damage = head.Orphaned()
	}
	// If the lock was deleted too, terms have begun anew. This term's copies must not seem older than these.
	termBegins := head.Stamp{l.Term, 0}
	for i := range found {
		found[i].fault = errors.New("it has no head")
		if termBegins.Before(found[i].stamp) {
			found[i].stamp = termBegins
		}
	}
	contents, err := head.Join(l, &head.Body{}, entries, nil, damage)
	return contents, found, err
}

// shardBase is what a leader begins with. Its head names what is left of each faulty shard, until that is written again.
func (f *foundBase) shardBase(body *head.Body) *shardBase {
	b := newShardBase(body.Shards, body.Entries)
	for i := range f {
		if f[i].fault != nil {
			b[i].stamp, b[i].mustCopy = f[i].stamp, true
		}
	}
	return b
}

// retireShards empties the shards of a ledger that has given them up. If the head were
// deleted later, their entries would otherwise come back, however old they are.
func (c *copier) retireShards(ctx context.Context) error {
	for i := range backend.ShardCount {
		c.mu.Lock()
		mustRetire := c.mustRetire && c.shards == nil && c.isDurable() && !c.last.hasBase
		c.mu.Unlock()
		if !mustRetire {
			return nil
		}
		if err := c.learnVersions(ctx, []int{i}); err != nil {
			return err
		}
		if err := c.writeShard(ctx, i, encodeShard(i, head.Stamp{}, nil)); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mustRetire = false
	return nil
}
