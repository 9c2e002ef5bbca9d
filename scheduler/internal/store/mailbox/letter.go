package mailbox

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// requestsOf reads letters.
func requestsOf(letters []backend.Letter) []jobstate.Request { return requestsAfter(nil, letters) }

// requestsAfter is requestsOf, but does not read again what an earlier listing has. A
// letter that is damaged becomes a request of no kind, which is refused.
func requestsAfter(earlier []jobstate.Request, letters []backend.Letter) []jobstate.Request {
	known := make(map[string]*jobstate.Request, len(earlier))
	for i := range earlier {
		known[earlier[i].ID] = &earlier[i]
	}
	requests := make([]jobstate.Request, len(letters))
	for i, l := range letters {
		if known[l.ID] != nil {
			requests[i] = *known[l.ID]
		} else if json.Unmarshal(l.Value, &requests[i]) != nil {
			requests[i] = jobstate.Request{}
		}
		requests[i].ID = l.ID
	}
	return requests
}

// JobsIn returns the jobs that letters have by name.
func JobsIn(letters []backend.Letter) (jobs []string) {
	for _, r := range requestsOf(letters) {
		jobs = append(jobs, r.Named()...)
	}
	return jobs
}

// applyVerdicts marks, in place, the requests that a verdict among them names.
func applyVerdicts(requests []jobstate.Request) {
	accepted := map[string]bool{}
	for _, r := range requests {
		maps.Copy(accepted, r.Verdicts)
	}
	for i := range requests {
		if isAccepted, found := accepted[requests[i].ID]; found {
			requests[i].Promised, requests[i].Withdrawn = isAccepted, !isAccepted
		}
	}
}

func lettersOf(requests []jobstate.Request) ([]backend.Letter, error) {
	letters := make([]backend.Letter, len(requests))
	for i, r := range requests {
		value, err := json.Marshal(r)
		if err != nil {
			return nil, err
		}
		letters[i] = backend.Letter{ID: r.ID, Value: value, Urgent: !r.IsPutOrDelete()}
	}
	return letters, nil
}

func hasID(requests []jobstate.Request, id string) bool {
	return slices.ContainsFunc(requests, func(r jobstate.Request) bool { return r.ID == id })
}
