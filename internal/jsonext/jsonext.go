// Package jsonext carries the JSON fields that a later release added through this
// release's reads and writes.
package jsonext

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// Fields holds the members of an object that its struct has no field for.
type Fields map[string]json.RawMessage

var known sync.Map // reflect.Type to []string

// Unmarshal fills in the struct v from a JSON object, and returns the rest.
func Unmarshal[T any](data []byte, v *T) (Fields, error) {
	if unmarshalKnown(data, v) {
		return nil, nil
	}
	if err := json.Unmarshal(data, v); err != nil {
		return nil, err
	}
	var rest Fields
	if err := json.Unmarshal(data, &rest); err != nil {
		return nil, err
	}
	for _, name := range names(reflect.TypeFor[T]()) {
		delete(rest, name)
	}
	if len(rest) == 0 {
		return nil, nil
	}
	return rest, nil
}

// unmarshalKnown reads the usual object, which has no rest, in one pass. It reports
// whether data was one.
func unmarshalKnown[T any](data []byte, v *T) bool {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	return err == nil && decoder.InputOffset() == int64(len(data))
}

// Marshal returns the struct v as a JSON object, with rest added.
func Marshal[T any](v *T, rest Fields) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil || len(rest) == 0 {
		return data, err
	}
	more, err := json.Marshal(rest)
	if err != nil {
		return nil, err
	}
	return Join(data, more), nil
}

// Join returns one object with the members of two. It overwrites the first, and the second must have a member.
func Join(first, second []byte) []byte {
	if string(first) == "{}" {
		return second
	}
	first[len(first)-1] = ','
	return append(first, second[1:]...)
}

// Member is a part of an object that is encoded already.
type Member struct {
	// Key is a quoted name and a colon.
	Key string
	// Value is empty for a member that is left out.
	Value []byte
}

// Append returns an object from Marshal with members added, where encoding/json
// would scan each of them again.
func Append(object []byte, members ...Member) []byte {
	size := len(object)
	for _, m := range members {
		size += len(m.Key) + len(m.Value) + 1
	}
	joined := append(make([]byte, 0, size), object[:len(object)-1]...)
	for _, m := range members {
		if len(m.Value) == 0 {
			continue
		}
		if len(joined) > 1 {
			joined = append(joined, ',')
		}
		joined = append(joined, m.Key...)
		joined = append(joined, m.Value...)
	}
	return append(joined, '}')
}

func names(t reflect.Type) []string {
	if list, ok := known.Load(t); ok {
		return list.([]string)
	}
	var list []string
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			list = append(list, name)
		}
	}
	known.Store(t, list)
	return list
}
