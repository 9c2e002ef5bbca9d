package jobtype

import (
	"fmt"
	"strings"
)

// Room says how much of a role's store is taken, and by what. Each job is in the first share that fits it.
type Room struct {
	// Failed is held by jobs with failed work, Retrying by those with a run that is being retried, and Other by the rest.
	Failed   RoomShare `json:"failed"`
	Retrying RoomShare `json:"retrying"`
	Other    RoomShare `json:"other"`
	// Limit is where puts are refused, whichever of its two figures is reached first.
	Limit RoomShare `json:"limit"`
}

// RoomShare is a part of a store.
type RoomShare struct {
	// Jobs counts stored jobs. Bytes has those, and the work that any job keeps.
	Jobs  int `json:"jobs"`
	Bytes int `json:"bytes"`
}

// Used adds up the shares.
func (r Room) Used() RoomShare {
	return RoomShare{Jobs: r.Failed.Jobs + r.Retrying.Jobs + r.Other.Jobs, Bytes: r.Failed.Bytes + r.Retrying.Bytes + r.Other.Bytes}
}

// Ratio returns a share's part of the limit that is nearer to being reached, or 0 if no limit is known.
func (r Room) Ratio(share RoomShare) float64 {
	switch used := r.Used(); {
	case r.Limit.Jobs == 0 || r.Limit.Bytes == 0:
		return 0
	case ratio(used.Jobs, r.Limit.Jobs) > ratio(used.Bytes, r.Limit.Bytes):
		return ratio(share.Jobs, r.Limit.Jobs)
	}
	return ratio(share.Bytes, r.Limit.Bytes)
}

func ratio(part, whole int) float64 { return float64(part) / float64(whole) }

// String says how full the store is, and what holds the room.
func (r Room) String() string {
	used := r.Used()
	parts := []string{fmt.Sprintf("the store has %d of %d stored jobs and %d of %d kB", used.Jobs, r.Limit.Jobs, used.Bytes/1000, r.Limit.Bytes/1000)}
	if r.Failed.Bytes > 0 {
		parts = append(parts, fmt.Sprintf("failed work holds %d jobs and %d kB until it is retried or deleted", r.Failed.Jobs, r.Failed.Bytes/1000))
	}
	if r.Retrying.Bytes > 0 {
		parts = append(parts, fmt.Sprintf("retries hold %d jobs and %d kB", r.Retrying.Jobs, r.Retrying.Bytes/1000))
	}
	return strings.Join(parts, "; ")
}
