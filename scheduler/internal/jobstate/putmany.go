package jobstate

import (
	"iter"
	"slices"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is [RequestPutMany], which spares a bulk load a letter for each job.

// maxRefusalTexts bounds the different texts in one answer, which the head has to hold.
const maxRefusalTexts = 4

// Put is one of a [RequestPutMany]. It is a stored format.
type Put struct {
	Job       string              `json:"job"`
	Spec      jobtype.EncodedSpec `json:"spec"`
	TaskKnown bool                `json:"taskKnown,omitempty"`
}

// EachPut yields the requests that a [RequestPutMany] stands for, with their places.
func (r *Request) EachPut() iter.Seq2[int, Request] {
	return func(yield func(int, Request) bool) {
		for i, put := range r.Puts {
			single := Request{ID: r.ID, Kind: RequestPut, At: r.At, Traceparent: r.Traceparent, Job: put.Job, Spec: put.Spec, TaskKnown: put.TaskKnown}
			if !yield(i, single) {
				return
			}
		}
	}
}

// RefusedPuts is puts that were refused alike. It is a stored format.
type RefusedPuts struct {
	Refusal string `json:"refusal"`
	Cause   Cause  `json:"cause,omitempty"`
	// Places has a bit for each put, the first in the lowest bit of its first byte.
	Places []byte `json:"places"`
}

// AddPut enters the answer to the i'th put.
func (a *Answer) AddPut(i int, ofPut Answer) {
	if ofPut.Refusal == "" {
		return
	}
	isAlike := func(r RefusedPuts) bool { return r.Refusal == ofPut.Refusal && r.Cause == ofPut.Cause }
	if len(a.Refused) >= maxRefusalTexts && !slices.ContainsFunc(a.Refused, isAlike) {
		ofPut.Refusal = "put it by itself to learn more"
	}
	if !slices.ContainsFunc(a.Refused, isAlike) {
		a.Refused = append(a.Refused, RefusedPuts{Refusal: ofPut.Refusal, Cause: ofPut.Cause})
	}
	refused := &a.Refused[slices.IndexFunc(a.Refused, isAlike)]
	for len(refused.Places) <= i/8 {
		refused.Places = append(refused.Places, 0)
	}
	refused.Places[i/8] |= 1 << (i % 8)
}

// OfPut returns the answer to the i'th put.
func (a *Answer) OfPut(i int) Answer {
	for _, refused := range a.Refused {
		if i/8 < len(refused.Places) && refused.Places[i/8]&(1<<(i%8)) != 0 {
			return Answer{Refusal: refused.Refusal, Cause: refused.Cause}
		}
	}
	return Answer{Refusal: a.Refusal, Cause: a.Cause}
}
