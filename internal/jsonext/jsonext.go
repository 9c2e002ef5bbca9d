// Package jsonext puts JSON together from parts that are encoded already.
package jsonext

// Member is a part of an object that is encoded already.
type Member struct {
	// Key is a quoted name and a colon.
	Key string
	// Value is empty for a member that is left out.
	Value []byte
}

// Append returns an object from json.Marshal with members added, where encoding/json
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

// Join returns one object with the members of two. It overwrites the first, and the second must have a member.
func Join(first, second []byte) []byte {
	if string(first) == "{}" {
		return second
	}
	first[len(first)-1] = ','
	return append(first, second[1:]...)
}
