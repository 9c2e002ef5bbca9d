package config

import (
	"cmp"

	"github.com/leadcron/leadcron/internal/defaults"
)

// This file reads the two ways to ask for retries: a count with a backoff, or a list of delays.

// backoffKeys declares the keys that retry-delays takes the place of.
func (j *Job) backoffKeys() []key {
	return []key{
		{
			name:    "retries",
			field:   pointer(&j.Retries, countKind, new(0)),
			meaning: "Further attempts after one that fails",
		},
		{
			name:    "retry-backoff",
			field:   pointer(&j.RetryBackoff, positiveKind("leave it out for "+defaults.RetryBackoff.String()), new(defaults.RetryBackoff)),
			meaning: "The wait before the first retry. It doubles each time, up to `retry-backoff-max`. Above 0",
		},
		{
			name:      "retry-backoff-max",
			field:     pointer(&j.RetryBackoffMax, positiveKind("leave it out for "+defaults.RetryBackoffMax.String()), nil),
			meaning:   "The longest wait before a retry, apart from its jitter. At least `retry-backoff`",
			otherwise: "`5m`, or `retry-backoff` if that is longer",
		},
	}
}

func (j *Job) retryKeys() []key {
	return append(j.backoffKeys(), key{
		name:    "retry-delays",
		field:   pointer(&j.RetryDelays, durationsKind, nil),
		meaning: "The wait before each retry, such as `[1h, 1d, 3d]`, in place of the three keys above",
	})
}

// readRetries lets an entry's own way win over one that a merge key brings.
func readRetries(s section, job *Job) {
	s.read(job.retryKeys())
	if job.RetryDelays != nil {
		chooseRetries(s, job)
	}
	if job.RetryBackoffMax == nil {
		return
	}
	first := job.RetryBackoff
	if job.HasAction() { // otherwise Go code may give the first wait
		first = cmp.Or(first, new(defaults.RetryBackoff))
	}
	if first != nil && *job.RetryBackoffMax < *first {
		s.get("retry-backoff-max").fail("it is below retry-backoff, which is %v: raise it, or lower retry-backoff", *first)
	}
}

// chooseRetries leaves a job that is given retry-delays with one way only.
func chooseRetries(s section, job *Job) {
	delaysAreMerged := s.given["retry-delays"].merged
	for _, k := range job.backoffKeys() {
		switch v := s.get(k.name); {
		case v.isBlank():
		case s.given[k.name].merged == delaysAreMerged:
			v.fail("a job takes retry-delays or %s, not both: retry-delays has one wait for each retry", k.name)
		case delaysAreMerged:
			job.Retries = cmp.Or(job.Retries, new(len(*job.RetryDelays)))
			job.RetryDelays = nil
			return
		}
	}
	job.clearBackoff()
}

func (j *Job) clearBackoff() { j.Retries, j.RetryBackoff, j.RetryBackoffMax = nil, nil, nil }

// completeRetries takes a job whose keys have their defaults, and leaves those that apply.
func (j *Job) completeRetries() {
	if j.RetryDelays != nil {
		j.clearBackoff()
		return
	}
	j.RetryBackoffMax = cmp.Or(j.RetryBackoffMax, new(max(*j.RetryBackoff, defaults.RetryBackoffMax)))
}
