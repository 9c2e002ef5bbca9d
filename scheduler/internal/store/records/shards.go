package records

import (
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
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// storedShard is a shard's record.
type storedShard struct {
	Format int        `json:"format"`
	Shard  int        `json:"shard"`
	Stamp  head.Stamp `json:"stamp"`
	// Packed has the entries as they were after the write that Stamp names.
	Packed []byte `json:"packed"`
}

// shardOf is a stored format.
func shardOf(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) % backend.ShardCount) }

// readShards reads the wanted shards, each of which should be at least as new as its stamp.
// Damage is no error, but a shard of a later format is.
func readShards(ctx context.Context, b *backend.Store, stamps []head.Stamp, isWanted func(shard int) bool) (*foundBase, error) {
	var (
		found   foundBase
		errs    [backend.ShardCount]error
		readers sync.WaitGroup
	)
	for i, atLeast := range stamps {
		if isWanted(i) {
			readers.Go(func() { found[i], errs[i] = readShard(ctx, b, i, atLeast) })
		}
	}
	readers.Wait()
	return &found, cmp.Or(errs[:]...)
}

func readShard(ctx context.Context, b *backend.Store, i int, atLeast head.Stamp) (foundShard, error) {
	snapshot, err := b.Shards[i].Load(ctx)
	if err != nil {
		return foundShard{}, err
	}
	found := decodeShard(snapshot, i, atLeast)
	if errors.Is(found.fault, errLaterFormat) {
		return foundShard{}, head.Unreadable(fmt.Errorf("part %02d of its base: %w", i, found.fault))
	}
	return found, nil
}

var errLaterFormat = errors.New("a later release wrote it")

func decodeShard(snapshot backend.Snapshot[[]byte], i int, atLeast head.Stamp) foundShard {
	if snapshot.Version == backend.Missing {
		return foundShard{fault: errors.New("it is missing")}
	}
	var stored storedShard
	err := json.Unmarshal(snapshot.Value, &stored)
	switch {
	case stored.Format > ledger.Format:
		return foundShard{fault: fmt.Errorf("%w in format %d", errLaterFormat, stored.Format)}
	case err != nil:
		return foundShard{fault: err}
	case stored.Shard != i:
		return foundShard{fault: fmt.Errorf("it holds part %02d", stored.Shard)}
	}
	entries, err := head.Unpack(stored.Packed)
	if err != nil {
		return foundShard{fault: err}
	}
	found := foundShard{stamp: stored.Stamp, entries: entries}
	if stored.Stamp.Before(atLeast) {
		found.fault = fmt.Errorf("it is of term %d, write %d, and older than the head says", stored.Stamp[0], stored.Stamp[1])
	}
	return found
}

func encodeShard(i int, at head.Stamp, entries backend.Entries) []byte {
	data, _ := json.Marshal(storedShard{ledger.Format, i, at, head.Pack(entries)}) // numbers and bytes always encode
	return data
}

// shardBase is what a leader knows of the shards.
type shardBase [backend.ShardCount]shard

type shard struct {
	// stamp is that of the last copy that is known to be stored, or zero.
	stamp head.Stamp
	// recent names the entries that this copy may lack, which the head must
	// therefore hold, each with the write that changed it.
	recent map[string]head.Stamp
	// waste counts how often the head has carried one of them that a copy would
	// have spared it. A copy is made when that has cost as much as the copy will,
	// which is never more than twice the best that hindsight could do.
	waste int
	// lacksRequest says that a put, a delete or another request may have changed an entry since the copy.
	lacksRequest bool
	// mustCopy asks for a copy whatever it costs, as when someone has deleted or changed the stored one.
	mustCopy bool
}

// newShardBase begins with the stamps that a head names, if any, and the entries that it holds.
func newShardBase(stamps []head.Stamp, inHead backend.Entries) *shardBase {
	b := new(shardBase)
	for i := range b {
		b[i].recent = map[string]head.Stamp{}
	}
	for i, at := range stamps {
		b[i].stamp = at
	}
	for name := range inHead {
		s := &b[shardOf(name)]
		s.recent[name] = head.Stamp{}
		s.waste++
	}
	return b
}

// complete reports whether every shard has a copy.
func (b *shardBase) complete() bool {
	return !slices.ContainsFunc(b[:], func(s shard) bool { return s.stamp == head.Stamp{} })
}

func (b *shardBase) stamps() []head.Stamp {
	stamps := make([]head.Stamp, len(b))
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
			size += head.EntrySize(name, committed[name])
		}
	}
	return size
}

// commit takes in a write of the head. committed has the entries from before it.
func (b *shardBase) commit(changes, committed backend.Entries, at head.Stamp) {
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

// noteRequested takes in the changes of a write that has applied a request.
func (b *shardBase) noteRequested(changes backend.Entries) {
	for name := range changes {
		b[shardOf(name)].lacksRequest = true
	}
}

// askForRequested makes the shards due that lack the effect of a request.
func (b *shardBase) askForRequested() {
	for i := range b {
		b[i].mustCopy = b[i].mustCopy || b[i].lacksRequest
	}
}

// due returns the shards that are worth a copy, the most wasteful first. With
// hurry, that is every shard that would take anything out of the head.
func (b *shardBase) due(cost int, hurry bool) (due []int) {
	for i, s := range b {
		if s.stamp == (head.Stamp{}) || s.mustCopy || len(s.recent) > 0 && (hurry || s.waste >= cost) {
			due = append(due, i)
		}
	}
	slices.SortStableFunc(due, func(i, j int) int { return cmp.Compare(b[j].waste, b[i].waste) })
	return due
}

// copied takes in an acknowledged copy.
func (s *shard) copied(at head.Stamp) {
	s.stamp, s.waste, s.mustCopy = at, 0, false
	maps.DeleteFunc(s.recent, func(_ string, changed head.Stamp) bool { return !at.Before(changed) })
	s.lacksRequest = s.lacksRequest && len(s.recent) > 0
}
