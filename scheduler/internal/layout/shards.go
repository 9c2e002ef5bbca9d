package layout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
)

// stamp names a write of the head: its term, and its sequence in that term. The
// zero stamp stands for a shard that is not in use.
type stamp [2]uint64

func stampOf(l ledger.Ledger) stamp { return stamp{l.Term, l.Sequence} }

func (s stamp) before(other stamp) bool { return slices.Compare(s[:], other[:]) < 0 }

// storedShard is a shard's record.
type storedShard struct {
	Format int   `json:"format"`
	Shard  int   `json:"shard"`
	Stamp  stamp `json:"stamp"`
	// Packed has the entries as they were after the write that Stamp names.
	Packed []byte `json:"packed"`
}

// shardOf is a stored format.
func shardOf(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) % backend.ShardCount) }

// readShards reads all shards or, if only is not nil, those with these entries.
func readShards(ctx context.Context, store *backend.Store, stamps []stamp, only []string) (backend.Entries, error) {
	var (
		found   [backend.ShardCount]backend.Entries
		errs    [backend.ShardCount]error
		readers sync.WaitGroup
	)
	for i, atLeast := range stamps {
		wanted := only == nil || slices.ContainsFunc(only, func(name string) bool { return shardOf(name) == i })
		if wanted && atLeast != (stamp{}) {
			readers.Go(func() { found[i], errs[i] = readShard(ctx, store, i, atLeast) })
		}
	}
	readers.Wait()
	entries := backend.Entries{}
	for _, part := range found {
		apply(entries, part)
	}
	return entries, cmp.Or(errs[:]...)
}

func readShard(ctx context.Context, store *backend.Store, i int, atLeast stamp) (backend.Entries, error) {
	snapshot, err := store.Shards[i].Load(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := decodeShard(snapshot, i, atLeast)
	if err != nil {
		return nil, unreadable(fmt.Errorf("part %02d of its base: %w", i, err))
	}
	return entries, nil
}

func decodeShard(snapshot backend.Snapshot[[]byte], i int, atLeast stamp) (backend.Entries, error) {
	if snapshot.Version == backend.Missing {
		return nil, errors.New("it is missing")
	}
	var stored storedShard
	err := json.Unmarshal(snapshot.Value, &stored)
	switch {
	case stored.Format > ledger.Format:
		return nil, fmt.Errorf("a later release wrote it in format %d", stored.Format)
	case err != nil:
		return nil, err
	case stored.Shard != i:
		return nil, fmt.Errorf("it holds part %02d", stored.Shard)
	case stored.Stamp.before(atLeast):
		return nil, fmt.Errorf("it is of term %d, write %d, and older than the head says", stored.Stamp[0], stored.Stamp[1])
	}
	return unpack(stored.Packed)
}

func encodeShard(i int, at stamp, entries backend.Entries) []byte {
	data, _ := json.Marshal(storedShard{ledger.Format, i, at, pack(encodeEntries(entries))}) // numbers and bytes always encode
	return data
}

// shardBase is what a leader knows of the shards.
type shardBase [backend.ShardCount]shard

type shard struct {
	// stamp is that of the last copy that is known to be stored.
	stamp stamp
	// recent names the entries that this copy may lack, which the head must
	// therefore hold, each with the write that changed it.
	recent map[string]stamp
	// waste counts how often the head has carried one of them that a copy would
	// have spared it. A copy is made when that has cost as much as the copy will,
	// which is never more than twice the best that hindsight could do.
	waste int
	// damaged says that the stored copy was deleted or changed by someone else.
	damaged bool
}

// newShardBase begins with the stamps that a head names, if any, and the entries that it holds.
func newShardBase(stamps []stamp, inHead backend.Entries) *shardBase {
	b := new(shardBase)
	for i := range b {
		b[i].recent = map[string]stamp{}
	}
	for i, at := range stamps {
		b[i].stamp = at
	}
	for name := range inHead {
		s := &b[shardOf(name)]
		s.recent[name] = stamp{}
		s.waste++
	}
	return b
}

// keepCopies takes over the acknowledged copies that the head does not name yet, after the
// ledger was read again. A leader that waits for copies would otherwise start over with
// each write by an operator. before and its entries are what the leader knew until that read.
func (b *shardBase) keepCopies(before *shardBase, entriesBefore, entries backend.Entries) {
	for i := range b {
		s := &b[i]
		if !s.stamp.before(before[i].stamp) {
			continue
		}
		s.stamp = before[i].stamp
		maps.DeleteFunc(s.recent, func(name string, _ stamp) bool {
			_, copyLacksIt := before[i].recent[name]
			return !copyLacksIt && bytes.Equal(entries[name], entriesBefore[name])
		})
	}
}

// complete reports whether every shard has a copy.
func (b *shardBase) complete() bool {
	return !slices.ContainsFunc(b[:], func(s shard) bool { return s.stamp == stamp{} })
}

func (b *shardBase) anyDamaged() bool {
	return slices.ContainsFunc(b[:], func(s shard) bool { return s.damaged })
}

func (b *shardBase) stamps() []stamp {
	stamps := make([]stamp, len(b))
	for i := range b {
		stamps[i] = b[i].stamp
	}
	return stamps
}

// recent picks what the head must hold from the committed entries.
func (b *shardBase) recent(committed backend.Entries) backend.Entries {
	entries := backend.Entries{}
	for i := range b {
		for name := range b[i].recent {
			entries[name] = committed[name]
		}
	}
	return entries
}

// recentBytes is the size of what recent returns.
func (b *shardBase) recentBytes(committed backend.Entries) (size int) {
	for i := range b {
		for name := range b[i].recent {
			size += entrySize(name, committed[name])
		}
	}
	return size
}

// commit takes in a write of the head. committed has the entries from before it.
func (b *shardBase) commit(changes, committed backend.Entries, at stamp) {
	for i := range b {
		b[i].waste += len(b[i].recent)
	}
	for name := range changes {
		s := &b[shardOf(name)]
		if _, carried := s.recent[name]; carried {
			s.waste-- // it would have been written in any case
		} else if committed[name] == nil {
			s.waste++ // new jobs come many at a time, and may then be idle for long
		}
		s.recent[name] = at
	}
}

// due returns the shards that are worth a copy, the most wasteful first. With
// hurry, that is every shard that would take anything out of the head.
func (b *shardBase) due(cost int, hurry bool) (due []int) {
	for i, s := range b {
		if s.stamp == (stamp{}) || s.damaged || len(s.recent) > 0 && (hurry || s.waste >= cost) {
			due = append(due, i)
		}
	}
	slices.SortStableFunc(due, func(i, j int) int { return cmp.Compare(b[j].waste, b[i].waste) })
	return due
}

// copied takes in an acknowledged copy.
func (s *shard) copied(at stamp) {
	s.stamp, s.waste, s.damaged = at, 0, false
	maps.DeleteFunc(s.recent, func(_ string, changed stamp) bool { return !at.before(changed) })
}
