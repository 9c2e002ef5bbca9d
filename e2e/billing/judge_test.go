//go:build linux

package billing_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// books is what the service has asked of leadcron, by its own account.
type books struct {
	period      time.Duration
	retryDelays []time.Duration
	// customers has each one's puts, oldest first.
	customers map[string][]version
	oneOffs   map[string]oneOff
	pauses    []pause
	// The invoices up to closed are owed. At retried, an operator started the failed work again.
	closed, retried time.Time
}

// version is a put of a customer. It took effect at some time from asked to returned.
type version struct {
	payload         string
	asked, returned time.Time
}

type oneOff struct {
	due     time.Time
	payload string
}

// pause is a time in which all customers, or only one, were certainly paused.
type pause struct {
	only        string
	from, until time.Time
}

// invoices returns those that are owed.
func (b books) invoices() (runs []run) {
	for name, versions := range b.customers {
		for tick := versions[0].returned.UTC().Truncate(b.period).Add(b.period); !tick.After(b.closed); tick = tick.Add(b.period) {
			runs = append(runs, run{name, tick})
		}
	}
	return runs
}

func (b books) oneOffRuns(prefix string) (runs []run) {
	for name, o := range b.oneOffs {
		if strings.HasPrefix(name, prefix) {
			runs = append(runs, run{name, o.due})
		}
	}
	return runs
}

// payloadsAt returns those that a customer may have had at a tick. Puts are dated to the millisecond.
func (b books) payloadsAt(r run) (payloads []string) {
	versions := b.customers[r.job]
	for i, v := range versions {
		wasReplaced := i+1 < len(versions) && versions[i+1].returned.Before(r.tick)
		if !wasReplaced && !r.tick.Before(v.asked.Truncate(time.Millisecond)) {
			payloads = append(payloads, v.payload)
		}
	}
	return payloads
}

// verdict collects what is wrong.
type verdict struct {
	books
	faults []string
}

func (v *verdict) fault(r run, format string, args ...any) {
	v.faults = append(v.faults, fmt.Sprintf("%s at %s ", r.job, r.tick.Format(time.TimeOnly))+fmt.Sprintf(format, args...))
}

// judge compares the provider's calls with the books.
func judge(b books, calls []call) (faults []string) {
	v := &verdict{books: b}
	// A call of a killed leader may be read after one of the next.
	calls = slices.Clone(calls)
	slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(a.term, b.term) })
	byRun := groupByRun(calls)
	for _, r := range slices.Concat(b.invoices(), b.oneOffRuns("")) {
		if !slices.ContainsFunc(byRun[r], isAccepted) {
			v.fault(r, "never succeeded, in %d calls", len(byRun[r]))
		}
	}
	ids := map[string]run{}
	for r, calls := range byRun {
		if other, isTaken := ids[calls[0].id]; isTaken {
			v.fault(r, "shares its ID with %v", other)
		}
		ids[calls[0].id] = r
		v.judgeRepeats(calls)
		if o, isOneOff := b.oneOffs[r.job]; isOneOff {
			v.judgeOneOff(o, calls)
		} else {
			v.judgeInvoice(calls)
		}
	}
	v.judgeOrder(calls)
	slices.Sort(v.faults)
	return v.faults
}

func isAccepted(c call) bool { return c.reply == accepted }

func groupByRun(calls []call) map[run][]call {
	byRun := map[run][]call{}
	for _, c := range calls {
		byRun[c.run] = append(byRun[c.run], c)
	}
	return byRun
}

// judgeRepeats takes the calls of one run. Only a later leader can be unaware of a success.
func (v *verdict) judgeRepeats(calls []call) {
	for i, c := range calls[1:] {
		before := calls[i]
		if c.id != before.id || c.payload != before.payload {
			v.fault(c.run, "changed from %s with %s to %s with %s", before.id, before.payload, c.id, c.payload)
		}
		if c.term == before.term && before.reply == accepted {
			v.fault(c.run, "was called again by the leader that it had succeeded under")
		}
		if c.attempt < before.attempt || c.attempt == before.attempt && c.term == before.term {
			v.fault(c.run, "had attempt %d after attempt %d", c.attempt, before.attempt)
		}
	}
}

func (v *verdict) judgeOneOff(o oneOff, calls []call) {
	first := calls[0]
	if !first.tick.Equal(o.due) || first.payload != o.payload {
		v.fault(first.run, "with %s was never put", first.payload)
	}
	if strings.HasPrefix(first.job, declinedPrefix) { // an operator's retry gives it new attempts
		calls = slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.at.After(v.retried) })
	}
	limit := len(v.retryDelays) + 1
	for i, c := range calls {
		if c.attempt > limit || i >= limit {
			v.fault(c.run, "exceeded its %d attempts: call %d was attempt %d", limit, i+1, c.attempt)
			return
		}
		if i == 0 {
			continue
		}
		before := calls[i-1]
		if c.attempt <= before.attempt {
			v.fault(c.run, "used no retry for its call after attempt %d", before.attempt)
			continue
		}
		// The provider may read a call late, but the wait for a retry begins only with its reply.
		isKnownFailure := before.reply == failed && c.term == before.term
		if wait := v.retryDelays[before.attempt-1]; isKnownFailure && c.at.Sub(before.at) < wait {
			v.fault(c.run, "was retried %v after attempt %d, not %v", c.at.Sub(before.at), before.attempt, wait)
		}
	}
}

func (v *verdict) judgeInvoice(calls []call) {
	first, last := calls[0], calls[len(calls)-1]
	if !first.tick.Equal(first.tick.Truncate(v.period)) || first.at.Before(first.tick) {
		v.fault(first.run, "was not due")
	}
	if payloads := v.payloadsAt(first.run); !slices.Contains(payloads, first.payload) {
		v.fault(first.run, "has the payload %s, not one of %q", first.payload, payloads)
	}
	if last.attempt > invoiceRetries+1 {
		v.fault(last.run, "exceeded its %d attempts", invoiceRetries+1)
	}
	for _, p := range v.pauses {
		if (p.only == "" || p.only == first.job) && first.tick.After(p.from) && first.at.Before(p.until) {
			v.fault(first.run, "ran during a pause")
		}
	}
}

// judgeOrder requires that a customer's invoice begins only when the one before has succeeded.
func (v *verdict) judgeOrder(calls []call) {
	latest := map[string]call{}
	for _, c := range calls {
		before, found := latest[c.job]
		if found && !c.tick.Equal(before.tick) && (c.tick.Before(before.tick) || before.reply != accepted) {
			v.fault(c.run, "ran out of turn, after a call for %s", before.tick.Format(time.TimeOnly))
		}
		latest[c.job] = c
	}
}

// summary gives the figures of a trial.
func summary(b books, calls []call) string {
	replies, terms := map[reply]int{}, map[int]bool{}
	for _, c := range calls {
		replies[c.reply]++
		terms[c.term] = true
	}
	var repeats, mostAttempts, edits int
	for r, calls := range groupByRun(calls) {
		if strings.HasPrefix(r.job, chargePrefix) {
			mostAttempts = max(mostAttempts, calls[len(calls)-1].attempt)
		}
		repeats += max(len(slices.DeleteFunc(calls, func(c call) bool { return !isAccepted(c) }))-1, 0)
	}
	for _, versions := range b.customers {
		edits += len(versions) - 1
	}
	return fmt.Sprintf("%d invoices and %d one-offs, through %d terms, %d edits and %d pauses: of %d calls, %d failed, %d were cut off and %d repeated a success; a charge took at most %d of its %d attempts",
		len(b.invoices()), len(b.oneOffs), len(terms), edits, len(b.pauses), len(calls), replies[failed], replies[held], repeats, mostAttempts, len(b.retryDelays)+1)
}

func TestJudgeFindsEachKindOfFault(t *testing.T) {
	at := func(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }
	const customer, charge = customerPrefix + "0", chargePrefix + "0"
	b := books{
		period: 5 * time.Second, retryDelays: []time.Duration{2 * time.Second, 2 * time.Second},
		customers: map[string][]version{customer: {{"old", at(1), at(2)}, {"new", at(7), at(8)}}},
		oneOffs:   map[string]oneOff{charge: {at(0), "cents"}},
		pauses:    []pause{{from: at(9), until: at(11)}},
		closed:    at(12),
	}
	const firstInvoice, secondInvoice, firstTry, secondTry, thirdTry = 0, 1, 2, 3, 4
	sound := []call{
		firstInvoice:  {run{customer, at(5)}, "i5", "old", 1, 1, at(8), accepted},
		secondInvoice: {run{customer, at(10)}, "i10", "new", 1, 1, at(11), accepted},
		firstTry:      {run{charge, at(0)}, "c", "cents", 1, 1, at(1), failed},
		secondTry:     {run{charge, at(0)}, "c", "cents", 2, 1, at(3), held},
		thirdTry:      {run{charge, at(0)}, "c", "cents", 3, 2, at(14), accepted},
	}
	if faults := judge(b, sound); len(faults) > 0 {
		t.Fatalf("a sound record has the faults %q", faults)
	}
	for _, c := range []struct {
		want  string
		index int
		spoil func(*call)
	}{
		{"never succeeded", secondInvoice, func(c *call) { c.tick, c.at = at(15), at(15) }},
		{"never succeeded", thirdTry, func(c *call) { c.reply = failed }},
		{"shares its ID", secondInvoice, func(c *call) { c.id = "i5" }},
		{"changed from", thirdTry, func(c *call) { c.id = "d" }},
		{"changed from", thirdTry, func(c *call) { c.payload = "" }},
		{"called again", firstTry, func(c *call) { c.reply = accepted }},
		{"had attempt 1 after attempt 2", thirdTry, func(c *call) { c.attempt = 1 }},
		{"was never put", firstTry, func(c *call) { c.tick = at(1) }},
		{"exceeded its 3 attempts", thirdTry, func(c *call) { c.attempt = 4 }},
		{"exceeded its 3 attempts", firstInvoice, func(c *call) { c.attempt = 4 }},
		{"used no retry", thirdTry, func(c *call) { c.attempt = 2 }},
		{"was retried 1s after", secondTry, func(c *call) { c.at = at(2) }},
		{"was not due", firstInvoice, func(c *call) { c.at = at(4) }},
		{"has the payload new", firstInvoice, func(c *call) { c.payload = "new" }},
		{"has the payload old", secondInvoice, func(c *call) { c.payload = "old" }},
		{"during a pause", secondInvoice, func(c *call) { c.at = at(10) }},
		{"out of turn", firstInvoice, func(c *call) { c.term = 2 }},
		{"out of turn", firstInvoice, func(c *call) { c.reply = failed }},
	} {
		calls := slices.Clone(sound)
		c.spoil(&calls[c.index])
		if faults := judge(b, calls); !strings.Contains(strings.Join(faults, "\n"), c.want) {
			t.Errorf("with %+v, the faults are %q; want %q", calls[c.index], faults, c.want)
		}
	}
}
