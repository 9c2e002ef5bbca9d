package jsonext

import (
	"encoding/json"
	"slices"
)

// Verbatim is a value that never changes, with the JSON that it was stored as,
// so that a record which is written again and again encodes it only once.
type Verbatim[T any] struct {
	Value T
	JSON  []byte
}

// NewVerbatim encodes value. One that JSON cannot hold, such as a time beyond
// the year 9999, is stored as an empty object.
func NewVerbatim[T any](value T) Verbatim[T] {
	data, err := marshal(&value)
	if err != nil {
		data = []byte("{}")
	}
	return Verbatim[T]{value, data}
}

// MarshalJSON returns the JSON as it was.
func (v Verbatim[T]) MarshalJSON() ([]byte, error) { return v.JSON, nil }

// UnmarshalJSON keeps a copy of data.
func (v *Verbatim[T]) UnmarshalJSON(data []byte) error {
	v.JSON = slices.Clone(data)
	if own, ok := any(&v.Value).(json.Unmarshaler); ok {
		return own.UnmarshalJSON(data) // json.Unmarshal would first scan data twice
	}
	return json.Unmarshal(data, &v.Value)
}

// marshal is json.Marshal, without a second scan of what a value's own method returns.
func marshal(value any) ([]byte, error) {
	if own, ok := value.(json.Marshaler); ok {
		return own.MarshalJSON()
	}
	return json.Marshal(value)
}
