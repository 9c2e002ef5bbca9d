//go:build linux

package billing_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The beginnings of the jobs' names.
const (
	customerPrefix = "customer-"
	chargePrefix   = "charge-"
	declinedPrefix = "declined-"
)

// reply is what the provider has made of a call.
type reply int

const (
	failed reply = iota
	accepted
	// held is a call that got no reply before its caller was stopped or killed.
	held
)

// call is one request that the provider has got.
type call struct {
	run
	id, payload   string
	attempt, term int
	at            time.Time
	reply         reply
}

// run names one by what its owner knows of it. The tick is in UTC.
type run struct {
	job  string
	tick time.Time
}

// provider is the service that all runs call. It is safe for concurrent use.
type provider struct {
	url    string
	outage time.Duration

	mu    sync.Mutex
	calls []call
	// firstCall is by job.
	firstCall map[string]time.Time
	paid      map[run]bool
	// declines says that the declined charges still fail.
	declines bool
	// holdsNext says that the next call is held. heldTerm is then that of all calls to hold.
	holdsNext bool
	heldTerm  int
}

func startProvider(t *testing.T, outage time.Duration) *provider {
	p := &provider{outage: outage, firstCall: map[string]time.Time{}, paid: map[run]bool{}, declines: true}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(r.Body)
		if err != nil {
			return // its caller has died in mid-request
		}
		c, err := parseCall(r.Header, string(payload))
		if err != nil {
			t.Errorf("a call has the headers %v: %v", r.Header, err)
		}
		switch p.receive(c) {
		case failed:
			http.Error(w, "try again later", http.StatusBadGateway)
		case held:
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func parseCall(h http.Header, payload string) (call, error) {
	tick, tickErr := time.Parse(time.RFC3339Nano, h.Get("Leadcron-Tick"))
	attempt, attemptErr := strconv.Atoi(h.Get("Leadcron-Attempt"))
	term, termErr := strconv.Atoi(h.Get("Leadcron-Term"))
	c := call{run: run{h.Get("Leadcron-Job"), tick.UTC()}, id: h.Get("Idempotency-Key"), payload: payload, attempt: attempt, term: term}
	return c, errors.Join(tickErr, attemptErr, termErr)
}

func (p *provider) receive(c call) reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.at = time.Now()
	if p.firstCall[c.job].IsZero() {
		p.firstCall[c.job] = c.at
	}
	if p.holdsNext {
		p.holdsNext, p.heldTerm = false, c.term
	}
	c.reply = p.decide(c)
	if c.reply == accepted {
		p.paid[c.run] = true
	}
	p.calls = append(p.calls, c)
	return c.reply
}

func (p *provider) decide(c call) reply {
	var fails bool
	switch {
	case c.term == p.heldTerm:
		return held
	case strings.HasPrefix(c.job, chargePrefix):
		fails = c.at.Sub(p.firstCall[c.job]) < p.outage
	case strings.HasPrefix(c.job, declinedPrefix):
		fails = p.declines
	default: // now and then, so that later invoices queue behind a retry
		fails = c.attempt == 1 && len(p.calls)%10 == 0
	}
	if fails {
		return failed
	}
	return accepted
}

// holdCalls leaves the next call unanswered, and all further ones of its term.
func (p *provider) holdCalls() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holdsNext = true
}

// holding returns the term whose calls are held, once there is such a call.
func (p *provider) holding() (term int, isHolding bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heldTerm, !p.holdsNext
}

func (p *provider) stopDeclining() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.declines = false
}

// unpaid counts those of the runs that have had no accepted call.
func (p *provider) unpaid(runs []run) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range runs {
		if !p.paid[r] {
			n++
		}
	}
	return n
}

// record returns all calls so far, oldest first.
func (p *provider) record() []call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}
