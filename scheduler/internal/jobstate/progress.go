package jobstate

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// Progress is what a run saves in its claim.
type Progress struct {
	// Checkpoint is that of a run in the leader's process.
	Checkpoint []byte
	// Target and Place are those of remote work. Target says where the attempt's
	// work is to begin. Once the work is known to exist, Place says where, and Target is empty.
	Target, Place string
}

// ErrNotClaimed says that a run's claim is no longer in the ledger, or is a later term's.
var ErrNotClaimed = errors.New("the ledger no longer has this run's claim")

// checkpointShare is the part of a record that all checkpoints may take. One write
// can hold them all, in base64.
const checkpointShare = 4

// SaveProgress stores a run's progress in its claim. job is the run's own definition.
func (s *State) SaveProgress(job *Job, claim *Owed, progress Progress, limits Limits, now time.Time) error {
	j, i, found := s.find(job.Name, claim)
	if !found {
		return ErrNotClaimed
	}
	c := &j.Owed[i]
	growth := len(progress.Checkpoint) - len(c.Checkpoint)
	room := min(limits.Record/checkpointShare-s.checkpointBytes, (limits.Bytes-s.size())/2)
	if growth > max(room, 0) {
		return fmt.Errorf("the ledger has no room for it: the checkpoints of all runs take %d bytes", s.checkpointBytes)
	}
	if job.Resume && !bytes.Equal(progress.Checkpoint, c.Checkpoint) {
		c.Reruns = 0
	}
	if !c.Remote {
		j.setCheckpoint(i, progress.Checkpoint, now)
	}
	c.Target, c.Place = progress.Target, progress.Place
	j.touchUrgently()
	return nil
}
