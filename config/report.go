package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// FieldError is one mistake in a config file.
type FieldError struct {
	File string
	// Line and Column count from 1. They are 0 for a fault of the whole file.
	Line, Column int
	// Field is the path of the key, such as "jobs.digest.timeout". It is empty
	// for a mistake that belongs to no key.
	Field string
	// Message says what is wrong. Its wording may change between releases.
	Message string
}

// Error has the form "file:line:column: field: message".
func (e *FieldError) Error() string {
	var b strings.Builder
	b.WriteString(e.File)
	if e.Line > 0 {
		fmt.Fprintf(&b, ":%d:%d", e.Line, e.Column)
	}
	if e.Field != "" {
		b.WriteString(": " + e.Field)
	}
	b.WriteString(": " + e.Message)
	return b.String()
}

const (
	maxErrors   = 1000
	maxWarnings = 20_000
)

// report collects a config's errors and warnings.
type report struct {
	// files are the main file and the included ones, in the order in which they were read.
	files            []string
	errors, warnings []*FieldError
	// seen keeps an anchor's mistake from being listed for each of its aliases.
	seen map[FieldError]bool
	// stopped says that reading has ended early, so what seems missing is not.
	stopped *FieldError
}

func (r *report) fail(e FieldError) {
	r.add(&r.errors, e)
	if len(r.errors) == maxErrors {
		r.stop(FieldError{File: r.files[0], Message: fmt.Sprintf("stopped after %d mistakes", maxErrors)})
	}
}

func (r *report) warn(e FieldError) {
	if len(r.warnings) == maxWarnings {
		e.Message = fmt.Sprintf("after %d warnings, this one and the rest are left out", maxWarnings)
	}
	if len(r.warnings) <= maxWarnings {
		r.add(&r.warnings, e)
	}
}

func (r *report) stop(e FieldError) {
	if r.stopped == nil {
		r.stopped = &e
	}
}

func (r *report) add(list *[]*FieldError, e FieldError) {
	id := FieldError{File: e.File, Line: e.Line, Column: e.Column, Message: e.Message}
	if r.stopped != nil || r.seen[id] {
		return
	}
	if r.seen == nil {
		r.seen = map[FieldError]bool{}
	}
	r.seen[id] = true
	*list = append(*list, &e)
}

func (r *report) err() error {
	var all []error
	for _, e := range r.inFileOrder(r.errors) {
		all = append(all, e)
	}
	if r.stopped != nil {
		all = append(all, r.stopped)
	}
	return errors.Join(all...)
}

func (r *report) warningTexts() []string {
	var texts []string
	for _, w := range r.inFileOrder(r.warnings) {
		texts = append(texts, w.Error())
	}
	return texts
}

func (r *report) inFileOrder(list []*FieldError) []*FieldError {
	rank := make(map[string]int, len(r.files))
	for i, file := range r.files {
		rank[file] = i
	}
	slices.SortStableFunc(list, func(a, b *FieldError) int {
		return cmp.Or(rank[a.File]-rank[b.File], a.Line-b.Line, a.Column-b.Column)
	})
	return list
}
