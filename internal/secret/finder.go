package secret

import (
	"encoding/binary"
	"slices"
)

const (
	// gramLength is the size of a gram: a few bytes of text, read as one number.
	gramLength = MinLength
	// maxStride bounds the size of a finder.
	maxStride = 8
	hashBits  = 20
)

// finder searches for many patterns at once, in a time that hardly depends on their number.
// It reads only one gram in every stride bytes of the text. Wherever a pattern lies, one of
// its first stride grams is among those, so the finder has an index of just these.
type finder struct {
	stride int
	// filter has a bit for each hash, which is set for the grams in places.
	filter [1 << hashBits / 64]uint64
	places map[uint32][]place
}

// place is where a pattern has a gram.
type place struct {
	pattern string
	offset  int
}

// newFinder returns nil for no patterns. Each must have gramLength bytes or more.
func newFinder(patterns []string) *finder {
	if len(patterns) == 0 {
		return nil
	}
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	f := &finder{stride: maxStride, places: map[uint32][]place{}}
	for _, pattern := range patterns {
		f.stride = min(f.stride, len(pattern)-gramLength+1)
	}
	for _, pattern := range patterns {
		for offset := range f.stride {
			gram := binary.LittleEndian.Uint32([]byte(pattern[offset : offset+gramLength]))
			h := hash(gram)
			f.filter[h/64] |= 1 << (h % 64)
			f.places[gram] = append(f.places[gram], place{pattern, offset})
		}
	}
	return f
}

// hash is Knuth's multiplicative one.
func hash(gram uint32) uint32 { return gram * 2654435761 >> (32 - hashBits) }

// appendMatches adds each place in text where a pattern lies.
func (f *finder) appendMatches(found []span, text []byte) []span {
	if f == nil {
		return found
	}
	for at := f.nextCandidate(text, 0); at >= 0; at = f.nextCandidate(text, at+f.stride) {
		for _, p := range f.places[binary.LittleEndian.Uint32(text[at:])] {
			start := at - p.offset
			end := start + len(p.pattern)
			if start >= 0 && end <= len(text) && string(text[start:end]) == p.pattern {
				found = append(found, span{start, end})
			}
		}
	}
	return found
}

// nextCandidate strides through text to the next gram that passes the filter, or returns -1.
func (f *finder) nextCandidate(text []byte, at int) int {
	for stride := f.stride; at+gramLength <= len(text); at += stride {
		h := hash(binary.LittleEndian.Uint32(text[at : at+gramLength]))
		if f.filter[h/64]&(1<<(h%64)) != 0 {
			return at
		}
	}
	return -1
}
