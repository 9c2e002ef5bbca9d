package apitype

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/leadcron/leadcron/scheduler"
)

// This file puts many jobs at once.

// The limits for the body of a request that puts many jobs.
const (
	MaxBatchJobs  = 5000
	MaxBatchBytes = 8 << 20
)

// StoredMany is the answer to a put of many jobs.
type StoredMany struct {
	Stored int `json:"stored"`
	// Refused is in order of Index.
	Refused []Refusal `json:"refused"`
}

// Refusal says why a job is not stored. Index is its place among those that were given, from 0.
type Refusal struct {
	Index int    `json:"index"`
	Error string `json:"error"`
}

// Batch is jobs that are read, and have yet to be put.
type Batch struct {
	specs []scheduler.Spec
	// indexes has the place of each spec among the jobs that were given.
	indexes []int
	unread  []Refusal
}

// ReadBatch reads the JSON of each job by itself, so that a bad one stops no other.
func ReadBatch(jobs []json.RawMessage, specOf func(Job) (scheduler.Spec, error)) Batch {
	b := Batch{specs: make([]scheduler.Spec, 0, len(jobs))}
	for i, text := range jobs {
		var spec scheduler.Spec
		job, err := decodeJob(text)
		if err == nil {
			spec, err = specOf(job)
		}
		if err != nil {
			b.unread = append(b.unread, Refusal{i, err.Error()})
			continue
		}
		b.specs = append(b.specs, spec)
		b.indexes = append(b.indexes, i)
	}
	return b
}

// decodeJob takes what the put of one job takes.
func decodeJob(text json.RawMessage) (Job, error) {
	if !bytes.HasPrefix(text, []byte("{")) {
		return Job{}, errors.New(`want a JSON object such as {"name": "report-42", "task": "report", "schedule": "0 6 * * *"}`)
	}
	if !utf8.Valid(text) { // the decoder would change it
		return Job{}, errors.New("it is not UTF-8 text")
	}
	var given Stored
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&given)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		wanted := "a string"
		if mismatch.Type.Kind() == reflect.Slice {
			wanted = "an array of strings"
		}
		return Job{}, fmt.Errorf("the field %q has a JSON %s in place of %s", strings.TrimPrefix(mismatch.Field, "Job."), mismatch.Value, wanted)
	}
	return given.Job, err
}

// Put stores the jobs. After an error some may be stored, and the call is safe to repeat.
func (b Batch) Put(ctx context.Context, control *scheduler.Control, o scheduler.PutManyOptions) (StoredMany, error) {
	stored, err := control.PutManyWith(ctx, b.specs, o)
	refused, hasRefusals := errors.AsType[scheduler.RefusedPuts](err)
	switch {
	case err != nil && !hasRefusals:
		return StoredMany{}, err
	case stored+len(refused) < len(b.specs): // it must not match the error of a single job
		return StoredMany{}, errors.New(err.Error())
	}
	answer := StoredMany{Stored: stored, Refused: append([]Refusal{}, b.unread...)}
	for _, put := range refused {
		answer.Refused = append(answer.Refused, Refusal{b.indexes[put.Index], put.Err.Error()})
	}
	slices.SortFunc(answer.Refused, func(a, b Refusal) int { return a.Index - b.Index })
	return answer, nil
}
