package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// This file carries lists and numbers between Go and a statement, all as text.

// separator joins the values of a list in one argument. JSON cannot hold it unescaped.
const separator = "\x1e"

// list is an argument that a statement reads as a text[].
type list struct {
	text strings.Builder
	// invalid says that a value held the separator.
	invalid bool
}

func (l *list) add(value string) {
	l.invalid = l.invalid || strings.Contains(value, separator)
	l.begin(len(value))
	l.text.WriteString(value)
}

func (l *list) addBytes(value []byte) {
	l.invalid = l.invalid || bytes.IndexByte(value, separator[0]) >= 0
	l.begin(len(value))
	l.text.Write(value)
}

// begin makes room for a value. Grow doubles the buffer, where a write would enlarge it in many small steps.
func (l *list) begin(size int) {
	l.text.Grow(len(separator) + size)
	l.text.WriteString(separator)
}

func (l *list) isEmpty() bool { return l.text.Len() == 0 }

func listOf(values []string) *list {
	l := new(list)
	for _, value := range values {
		l.add(value)
	}
	return l
}

// arguments numbers the arguments of a statement that is put together from parts.
type arguments struct {
	values []string
	err    error
	plan   planKind
}

// text adds an argument, and returns its placeholder.
func (a *arguments) text(value string) string {
	a.values = append(a.values, value)
	return fmt.Sprint("$", len(a.values))
}

// list adds an argument, and returns an expression for it as a text[]. The separator
// comes before each value, so that a list of one empty value is not an empty list.
func (a *arguments) list(l *list) string {
	if l.invalid {
		a.err = errors.New("a name or a value holds the control character U+001E")
	}
	return "(string_to_array(" + a.text(l.text.String()) + ", chr(30)))[2:]"
}

// numbers is an argument that a statement reads as a bigint[].
type numbers struct{ text []byte }

func (n *numbers) add(value int64) {
	if len(n.text) > 0 {
		n.text = append(n.text, ',')
	}
	n.text = strconv.AppendInt(n.text, value, 10)
}

// numbers adds an argument, and returns an expression for it as a bigint[].
func (a *arguments) numbers(n *numbers) string { return a.text("{"+string(n.text)+"}") + "::bigint[]" }

// number adds an argument, and returns an expression for it as a bigint.
func (a *arguments) number(value int64) string {
	return a.text(strconv.FormatInt(value, 10)) + "::bigint"
}

// numberReader keeps the first error of the numbers in a result.
type numberReader struct{ err error }

// number reads NULL as 0.
func (r *numberReader) number(text []byte) int64 {
	if text == nil {
		return 0
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	r.err = cmp.Or(r.err, err)
	return n
}
