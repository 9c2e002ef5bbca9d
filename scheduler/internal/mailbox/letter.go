package mailbox

import (
	"cmp"
	"encoding/json"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// requestsOf reads letters. One that is damaged becomes a request of no kind, which is refused.
func requestsOf(letters []backend.Letter) []jobstate.Request {
	requests := make([]jobstate.Request, len(letters))
	for i, l := range letters {
		if json.Unmarshal(l.Value, &requests[i]) != nil {
			requests[i] = jobstate.Request{}
		}
		requests[i].ID = l.ID
	}
	return requests
}

// lettersOf is for requests that are posted in the given term.
func lettersOf(requests []jobstate.Request, term uint64) ([]backend.Letter, error) {
	letters := make([]backend.Letter, len(requests))
	for i, r := range requests {
		r.Term = cmp.Or(r.Term, term)
		value, err := json.Marshal(r)
		if err != nil {
			return nil, err
		}
		letters[i] = backend.Letter{ID: r.ID, Value: value}
	}
	return letters, nil
}

func sizeOf(letters []backend.Letter) (size int) {
	for _, l := range letters {
		size += len(l.Value)
	}
	return size
}
