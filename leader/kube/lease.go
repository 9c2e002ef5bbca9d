package kube

import (
	"encoding/json"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/internal/backend"
)

const lockAnnotation = "leadcron/lock"

// lockNote is what a Lease has no field for. Electors of other makes carry the
// annotation along unchanged, so it repeats enough of the spec to show whether
// the spec is still the one that it was written with.
type lockNote struct {
	Holder      string          `json:"holder,omitempty"`
	Incarnation string          `json:"incarnation,omitempty"`
	Term        uint64          `json:"term"`
	Sequence    uint64          `json:"sequence"`
	Renewed     time.Time       `json:"renewTime"`
	Seconds     int32           `json:"leaseDurationSeconds"`
	Transitions int32           `json:"leaseTransitions"`
	Place       json.RawMessage `json:"pod,omitempty"`
}

func newLock(o *object[*coordinationv1.Lease], pods *pods) backend.Record[backend.Lock] {
	return record[*coordinationv1.Lease, backend.Lock]{
		object: o,
		read:   readLease,
		write: func(lease *coordinationv1.Lease, lock backend.Lock) {
			lock.Place = pods.placeOf(lock.Incarnation)
			writeLease(lease, lock)
		},
	}
}

func readLease(lease *coordinationv1.Lease) backend.Lock {
	spec := lease.Spec
	lock := backend.Lock{
		Holder:   orZero(spec.HolderIdentity),
		Lease:    time.Duration(orZero(spec.LeaseDurationSeconds)) * time.Second,
		Acquired: orZero(spec.AcquireTime).Time,
		Renewed:  orZero(spec.RenewTime).Time,
	}
	var note lockNote
	if json.Unmarshal([]byte(lease.Annotations[lockAnnotation]), &note) != nil {
		// A Lease that was applied empty from a manifest has had no holder.
		lock.Foreign = lock.Holder != "" || !lock.Renewed.IsZero()
		return lock
	}
	lock.Term = note.Term
	switch {
	case note.Holder == lock.Holder && note.Renewed.Equal(lock.Renewed):
		lock.Incarnation, lock.Sequence, lock.Place = note.Incarnation, note.Sequence, string(note.Place)
	case lock.Holder != "" || orZero(spec.LeaseTransitions) > note.Transitions:
		lock.Foreign = true
	case note.Holder != "":
		// Blanked under its holder. A deposed client-go elector does that, and
		// also cuts the duration to a second.
		lock.Lease = max(lock.Lease, time.Duration(note.Seconds)*time.Second)
	}
	return lock
}

// writeLease fills in every field that another make reads, even on release:
// fabric8 fails on a Lease without a duration or a time, and Spring's election
// ends for good on one whose holder is absent rather than empty.
func writeLease(lease *coordinationv1.Lease, lock backend.Lock) {
	before, spec := readLease(lease), &lease.Spec
	transitions := orZero(spec.LeaseTransitions)
	if exists(lease) && lock.Holder != "" && (lock.Holder != before.Holder || lock.Incarnation != before.Incarnation) {
		transitions = min(transitions, math.MaxInt32-1) + 1
	}
	spec.LeaseTransitions = &transitions
	spec.LeaseDurationSeconds = new(int32(min(max(math.Ceil(lock.Lease.Seconds()), 1), math.MaxInt32)))
	spec.AcquireTime, spec.RenewTime = microTime(lock.Acquired), microTime(lock.Renewed)
	spec.HolderIdentity = &lock.Holder
	set(&lease.Annotations, lockAnnotation, encode(lockNote{
		Holder:      lock.Holder,
		Incarnation: lock.Incarnation,
		Term:        lock.Term,
		Sequence:    lock.Sequence,
		Renewed:     spec.RenewTime.Time,
		Seconds:     *spec.LeaseDurationSeconds,
		Transitions: transitions,
		Place:       json.RawMessage(lock.Place),
	}))
}

func microTime(t time.Time) *metav1.MicroTime {
	if t.IsZero() {
		t = time.Now()
	}
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond).UTC()}
}

func encode[T lockNote | place | mark](note T) string {
	text, _ := json.Marshal(note) // these types always encode
	return string(text)
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
