package head

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// SmallLedgerBytes is the most that the entries of a small ledger take, however few they are.
const SmallLedgerBytes = 256 << 10

// maxUnpacked is more than any leader packs, and keeps a damaged record from filling the memory.
const maxUnpacked = 64 << 20

// encodeEntries returns a JSON object with one entry a line. A dropped entry is null.
func encodeEntries(entries backend.Entries) []byte {
	data := append(make([]byte, 0, SizeOf(entries)+3), '{')
	for i, name := range slices.Sorted(maps.Keys(entries)) {
		if i > 0 {
			data = append(data, ',')
		}
		key, _ := json.Marshal(name) // a string always encodes
		data = append(data, '\n')
		data = append(data, key...)
		data = append(data, ':')
		if entries[name] == nil {
			data = append(data, "null"...)
		}
		data = append(data, entries[name]...)
	}
	return append(data, "\n}"...)
}

// SizeOf is about the length of the entries' encoding.
func SizeOf(entries backend.Entries) (size int) {
	for name, entry := range entries {
		size += EntrySize(name, entry)
	}
	return size
}

// EntrySize is one entry's part of [SizeOf].
func EntrySize(name string, entry []byte) int { return len(name) + max(len(entry), len("null")) + 5 }

// CountJobs leaves out the role's entry.
func CountJobs(entries backend.Entries) int {
	if _, hasRole := entries[jobstate.RoleEntry]; hasRole {
		return len(entries) - 1
	}
	return len(entries)
}

// withTombstones turns each null into nil.
func withTombstones(stored map[string]json.RawMessage) backend.Entries {
	entries := make(backend.Entries, len(stored))
	for name, entry := range stored {
		if string(entry) == "null" {
			entry = nil
		}
		entries[name] = entry
	}
	return entries
}

// Apply makes changes to entries, which keeps no tombstone.
func Apply(entries, changes backend.Entries) {
	for name, entry := range changes {
		if entry == nil {
			delete(entries, name)
		} else {
			entries[name] = entry
		}
	}
}

// compressors saves the megabyte that each new gzip.Writer allocates.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Pack returns the entries' encoding, compressed.
func Pack(entries backend.Entries) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(encodeEntries(entries)) // a bytes.Buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

// Unpack reads what [Pack] has returned.
func Unpack(packed []byte) (backend.Entries, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("unpacking entries: %w", err)
	}
	encoded, err := io.ReadAll(io.LimitReader(r, maxUnpacked))
	if err != nil {
		return nil, fmt.Errorf("unpacking entries: %w", err)
	}
	var stored map[string]json.RawMessage
	err = json.Unmarshal(encoded, &stored)
	return withTombstones(stored), err
}

// jobsPerWorker is how many entries are worth a goroutine of their own.
const jobsPerWorker = 500

// decodeEach uses all cores, since no job starts until it has returned.
func decodeEach[T any](entries []T, decode func(T) *jobstate.JobState) []*jobstate.JobState {
	jobs := make([]*jobstate.JobState, len(entries))
	workerCount := min(1+len(entries)/jobsPerWorker, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for worker := range workerCount {
		workers.Go(func() {
			for i := worker; i < len(entries); i += workerCount {
				jobs[i] = decode(entries[i])
			}
		})
	}
	workers.Wait()
	return jobs
}

// DecodeRows decodes resting entries.
func DecodeRows(rows []resting.Row) []*jobstate.JobState { return decodeEach(rows, jobstate.DecodeRow) }

// DecodeState decodes held entries. damage is what is wrong with the base, or nil.
func DecodeState(entries backend.Entries, answers map[string]jobstate.Answer, damage *jobstate.Damage) *jobstate.State {
	var names, tallies []string
	for name := range entries {
		if jobstate.IsJobEntry(name) {
			names = append(names, name)
		} else if name != jobstate.RoleEntry {
			tallies = append(tallies, name)
		}
	}
	jobs := decodeEach(names, func(name string) *jobstate.JobState { return jobstate.DecodeOrSetAside(name, entries[name]) })
	state := jobstate.DecodeWhatIsLeft(entries[jobstate.RoleEntry], jobs, answers, damage)
	for _, name := range tallies {
		state.AddTally(name, entries[name])
	}
	return state
}
