// Package secret masks secrets in text: those that a [Set] was told of, and the password
// of any URL. It finds a secret as it is, and as JSON, a URL's query or Base64 spell it.
package secret

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// mask stands in place of a secret.
	mask = "***"
	// MinLength is that of the shortest secret. Masking shorter ones would leave little text to read.
	MinLength = 4
	// minLineLength is that of the shortest line to mask, of a secret that has several.
	minLineLength = 8
	// maxPiece is the length of the pieces in which a longer secret is searched for.
	maxPiece = 256
	// Reach is how far from a byte the text can lie that makes it part of a secret.
	Reach = 4 << 10
	// maxRetired is how many secrets stay known that are no longer in use.
	maxRetired = 1000
)

// Set holds the secrets that a process knows. The zero Set and a nil one have none, and
// mask only the passwords of URLs. It is safe for concurrent use.
type Set struct {
	finder atomic.Pointer[finder]

	mu    sync.Mutex
	inUse map[string]bool
	// retired has the oldest first. A run that began before a rotation may still print them.
	retired []string
	// withheld has the names of the variables that no command inherits.
	withheld []string
}

// Use makes these the secrets in use. The earlier ones stay masked.
func (s *Set) Use(secrets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inUse := map[string]bool{}
	for _, text := range secrets {
		inUse[text] = true
	}
	for text := range s.inUse {
		s.retired = append(s.retired, text)
	}
	s.inUse = inUse
	s.retired = slices.DeleteFunc(s.retired, func(text string) bool { return inUse[text] })
	s.retired = s.retired[max(0, len(s.retired)-maxRetired):]

	var patterns []string
	for _, text := range slices.AppendSeq(slices.Clone(s.retired), maps.Keys(inUse)) {
		patterns = append(patterns, patternsOf(text)...)
	}
	s.finder.Store(newFinder(patterns))
}

// patternsOf returns the texts to search for. None has a line break, or is longer than maxPiece.
func patternsOf(text string) (patterns []string) {
	lines := strings.FieldsFunc(text, isLineEnd)
	shortest := MinLength
	if len(lines) > 1 {
		shortest = minLineLength
	}
	var spellings []string
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if len(line) >= shortest && !isBoolean(line) {
			spellings = append(spellings, spellingsOf(line)...)
		}
	}
	if len(spellings) > 0 {
		// The second is what "echo $SECRET | base64" prints.
		spellings = append(spellings, base64.RawStdEncoding.EncodeToString([]byte(text)), base64.RawStdEncoding.EncodeToString([]byte(text+"\n")))
	}
	for _, spelling := range spellings {
		for start := 0; start+maxPiece < len(spelling); start += maxPiece {
			patterns = append(patterns, spelling[start:start+maxPiece])
		}
		patterns = append(patterns, spelling[max(0, len(spelling)-maxPiece):])
	}
	return patterns
}

// spellingsOf returns a line as it is, and as quoted texts and URLs have it.
func spellingsOf(line string) []string {
	inJSON, _ := json.Marshal(line)       // a string always encodes
	inASCII := strconv.QuoteToASCII(line) // as Python writes JSON; PHP also escapes each '/'
	spellings := []string{line, url.QueryEscape(line), url.PathEscape(line)}
	for _, quoted := range []string{strconv.Quote(line), string(inJSON), inASCII, strings.ReplaceAll(inASCII, "/", `\/`)} {
		spellings = append(spellings, quoted[1:len(quoted)-1])
	}
	return slices.Compact(spellings)
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

// isBoolean tells the value of a switch, such as USE_TOKEN, from a secret.
func isBoolean(text string) bool {
	_, err := strconv.ParseBool(text)
	return err == nil
}

// Mask returns text with "***" in place of each secret.
func (s *Set) Mask(text string) string {
	found := s.find([]byte(text))
	if len(found) == 0 {
		return text
	}
	return string(replace([]byte(text), found, span{0, len(text)}))
}

// MaskPart returns text[start:end] with "***" in place of each secret, or part of one. The
// text around it serves to find those, so give [Reach] bytes of that on each side where there are any.
// The result may share text's memory.
func (s *Set) MaskPart(text []byte, start, end int) []byte {
	found := s.find(text)
	if len(found) == 0 {
		return text[start:end]
	}
	return replace(text, found, span{start, end})
}

// span is the bytes from start up to, but not including, end.
type span struct{ start, end int }

// find returns the places of the secrets in order, with those that touch joined.
func (s *Set) find(text []byte) []span {
	found := findPasswords(text)
	if s != nil {
		found = s.finder.Load().appendMatches(found, text)
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	joined := found[:0]
	for _, next := range found {
		if last := len(joined) - 1; last >= 0 && next.start <= joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// replace returns a copy of a part of text, with the mask in place of what was found.
func replace(text []byte, found []span, part span) []byte {
	masked := make([]byte, 0, part.end-part.start)
	copied := part.start
	for _, hidden := range found {
		if hidden.end <= part.start || hidden.start >= part.end {
			continue
		}
		masked = append(masked, text[copied:max(copied, hidden.start)]...)
		masked = append(masked, mask...)
		copied = min(hidden.end, part.end)
	}
	return append(masked, text[copied:part.end]...)
}
