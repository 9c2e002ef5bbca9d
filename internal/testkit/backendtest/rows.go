package backendtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
)

// This file checks the promises of [backend.Rows] and [backend.Mailbox].

var rowTests = []test{
	{"RowsAreWrittenWithTheHeadOrNotAtAll", rowsAreWrittenWithTheHead},
	{"RowsOfRolesAreKeptApart", rowsOfRolesAreKeptApart},
	{"RestingEntriesAreFoundAsInTheModel", restingEntriesAreFoundAsInTheModel},
	{"HistoryRowsAreFilteredAndExpire", historyRowsAreFilteredAndExpire},
	{"AnOutputRowReplacesOlderOnesAndIsNoResult", anOutputRowReplacesOlderOnes},
	{"LettersKeepTheirOrder", lettersKeepTheirOrder},
	{"LettersAreConsumedWithTheHeadOrNotAtAll", lettersAreConsumedWithTheHead},
	{"AFullMailboxTakesOnlyUrgentLetters", aFullMailboxTakesOnlyUrgentLetters},
}

// awkward is JSON that a careless statement would change.
const awkward = `{"z": 1.0, "a": "'); -- <é日本🙂> \u0000 \\x41 %s {records} $1 NULL",` + "\r\n\t" + `"a" : [ ],"task":"t"}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepared returns a replica's rows once the role has a head, as a leader's fence makes it.
func (p Place) prepared(t *testing.T, role string) (backend.Rows, backend.Version) {
	s := p.open(t, role)
	version := ledger.in(t, s).write(backend.Missing, 0)
	must(t, s.Rows.Prepare(patient(t)))
	return s.Rows, version
}

func swapRows(t *testing.T, rows backend.Rows, old backend.Version, n int, changes backend.RowChanges) backend.Version {
	t.Helper()
	version, err := rows.Swap(patient(t), old, ledger.value(n), &changes)
	must(t, err)
	return version
}

func wantEntries(t *testing.T, rows backend.Rows, only []string, head int, want map[string]string) {
	t.Helper()
	snapshot, found, err := rows.Load(patient(t), resting.Selection{Held: only == nil, Names: only})
	must(t, err)
	entries := found.Held
	if ledger.number(snapshot.Value) != head || !maps.EqualFunc(entries, want, func(a []byte, b string) bool { return string(a) == b }) {
		t.Fatalf("the head is %s and the entries are %q; want head %d and %q", snapshot.Value, entries, head, want)
	}
}

func rowsAreWrittenWithTheHead(t *testing.T, p Place) {
	a, first := p.prepared(t, role)
	other := p.open(t, role)
	b := other.Rows
	second := swapRows(t, a, first, 1, backend.RowChanges{Entries: backend.Entries{"": []byte("0"), "x": []byte("1"), "X": []byte(awkward)}})
	ledger.in(t, other).want(second, 1)
	wantEntries(t, b, nil, 1, map[string]string{"": "0", "x": "1", "X": awkward})
	wantEntries(t, b, []string{""}, 1, map[string]string{"": "0"})
	wantEntries(t, b, []string{"x", "absent"}, 1, map[string]string{"x": "1"})
	wantEntries(t, b, []string{}, 1, nil)

	late := &backend.RowChanges{Reset: true, Entries: backend.Entries{"x": []byte("9")}, History: []backend.HistoryRow{resultAt(0, "x", "failed")}}
	for _, old := range []backend.Version{first, backend.Missing} {
		if _, err := b.Swap(patient(t), old, ledger.value(9), late); !errors.Is(err, backend.ErrConflict) {
			t.Fatalf("Swap at %q: %v; want ErrConflict", old, err)
		}
	}
	wantEntries(t, a, nil, 1, map[string]string{"": "0", "x": "1", "X": awkward})
	wantHistory(t, a, backend.HistoryFilter{})

	third := swapRows(t, b, second, 2, backend.RowChanges{Entries: backend.Entries{"x": nil, "X": []byte("2"), "y": []byte("3"), "absent": nil}})
	wantEntries(t, a, nil, 2, map[string]string{"": "0", "X": "2", "y": "3"})
	fourth := swapRows(t, a, third, 3, backend.RowChanges{Reset: true, Entries: backend.Entries{"y": []byte("4"), "z": []byte("5")}})
	wantEntries(t, b, nil, 3, map[string]string{"y": "4", "z": "5"})
	swapRows(t, a, fourth, 4, backend.RowChanges{Reset: true})
	wantEntries(t, b, nil, 4, nil)
}

func lettersAreConsumedWithTheHead(t *testing.T, p Place) {
	rows, first := p.prepared(t, role)
	must(t, rows.Mailbox().Post(patient(t), []backend.Letter{{ID: "one", Value: []byte("{}")}, {ID: "two", Value: []byte("{}")}}))
	swapRows(t, rows, first, 1, backend.RowChanges{Consumed: []string{"one", "absent"}})
	if _, err := rows.Swap(patient(t), first, ledger.value(9), &backend.RowChanges{Consumed: []string{"two"}}); !errors.Is(err, backend.ErrConflict) {
		t.Fatalf("a late Swap: %v; want ErrConflict", err)
	}
	waiting, err := rows.Waiting(patient(t), []string{"one", "two", "absent"})
	if err != nil || !slices.Equal(waiting, []string{"two"}) {
		t.Errorf("Waiting gives %q, %v", waiting, err)
	}
}

func rowsOfRolesAreKeptApart(t *testing.T, p Place) {
	a, aVersion := p.prepared(t, role)
	b, bVersion := p.prepared(t, role+"-2")
	swapRows(t, a, aVersion, 1, backend.RowChanges{Entries: backend.Entries{"x": []byte("1")}, History: []backend.HistoryRow{resultAt(1, "x", "failed")}})
	must(t, a.Mailbox().Post(patient(t), []backend.Letter{{ID: "one", Value: []byte("{}")}}))
	wantEntries(t, b, nil, 0, nil)
	wantHistory(t, b, backend.HistoryFilter{})
	wantLetters(t, b.Mailbox())

	swapRows(t, b, bVersion, 2, backend.RowChanges{Reset: true})
	_, _, err := b.TrimHistory(patient(t), backend.HistoryTrim{Before: second(99), Limit: 10})
	must(t, err)
	must(t, b.Mailbox().Remove(patient(t), []string{"one"}))
	wantEntries(t, a, nil, 1, map[string]string{"x": "1"})
	wantHistory(t, a, backend.HistoryFilter{}, "x1")
	wantLetters(t, a.Mailbox(), "one")
}

func second(n int) time.Time { return time.Date(2030, time.March, 1, 12, 0, n, 123456000, time.UTC) }

func resultAt(n int, job, outcome string) backend.HistoryRow {
	return backend.HistoryRow{At: second(n).Add(999), Job: job, Outcome: outcome, Value: []byte(awkward)}
}

// wantHistory takes each result as its job and its second.
func wantHistory(t *testing.T, rows backend.Rows, filter backend.HistoryFilter, want ...string) {
	t.Helper()
	found, err := rows.History(patient(t), filter)
	must(t, err)
	var got []string
	for _, row := range found {
		got = append(got, fmt.Sprint(row.Job, row.At.Second()))
		if !row.At.Equal(second(row.At.Second())) || string(row.Value) != awkward {
			t.Errorf("a row has the time %v and the value %q", row.At, row.Value)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%+v finds %q; want %q", filter, got, want)
	}
}

func historyRowsAreFilteredAndExpire(t *testing.T, p Place) {
	rows, version := p.prepared(t, role)
	swapRows(t, rows, version, 1, backend.RowChanges{History: []backend.HistoryRow{
		resultAt(2, "B", "failed"), resultAt(1, "a", "succeeded"), resultAt(3, "a", "failed"), resultAt(2, "a", "succeeded"), resultAt(2, "c", "skipped"),
	}})
	wantHistory(t, rows, backend.HistoryFilter{}, "a3", "c2", "a2", "B2", "a1")
	wantHistory(t, rows, backend.HistoryFilter{Limit: 2}, "a3", "c2")
	wantHistory(t, rows, backend.HistoryFilter{Job: "a", Outcome: "succeeded"}, "a2", "a1")
	wantHistory(t, rows, backend.HistoryFilter{Since: second(2), Until: second(2)}, "c2", "a2", "B2")
	wantHistory(t, rows, backend.HistoryFilter{Until: second(2), UntilJob: "B"}, "B2", "a1")
	wantHistory(t, rows, backend.HistoryFilter{Jobs: []string{"B", "c", "d"}}, "c2", "B2")
	wantHistory(t, rows, backend.HistoryFilter{Job: "c", Task: "t"}, "c2")
	wantHistory(t, rows, backend.HistoryFilter{Task: "%"})
	must(t, rows.IndexHistory(patient(t)))

	wantTrimmed := func(trim backend.HistoryTrim, want int, wantNewest time.Time) {
		t.Helper()
		deleted, newest, err := rows.TrimHistory(patient(t), trim)
		if deleted != want || want > 0 && !newest.Equal(wantNewest) || err != nil {
			t.Fatalf("%+v deletes %d rows up to %v, %v; want %d", trim, deleted, newest, err, want)
		}
	}
	wantTrimmed(backend.HistoryTrim{From: second(2), Before: second(9), Spare: []string{"failed", "skipped"}, Limit: 9}, 1, second(2))
	wantHistory(t, rows, backend.HistoryFilter{}, "a3", "c2", "B2", "a1")
	for limit, want := range map[int]int{3: 3, 9: 4} {
		if n, err := rows.CountHistory(patient(t), limit); n != want || err != nil {
			t.Fatalf("CountHistory(%d) = %d, %v", limit, n, err)
		}
	}
	wantTrimmed(backend.HistoryTrim{Before: second(3), Limit: 1}, 1, second(1))
	wantTrimmed(backend.HistoryTrim{Before: second(3), Limit: 3}, 2, second(2))
	wantTrimmed(backend.HistoryTrim{Before: second(3), Limit: 3}, 0, time.Time{})
	wantHistory(t, rows, backend.HistoryFilter{}, "a3")
}

func anOutputRowReplacesOlderOnes(t *testing.T, p Place) {
	rows, _ := p.prepared(t, role)
	const output = backend.OutputRow
	must(t, rows.AddHistory(patient(t), []backend.HistoryRow{resultAt(1, "a", "failed")}))
	must(t, rows.AddHistory(patient(t), []backend.HistoryRow{resultAt(1, "a", output), resultAt(2, "b", output), resultAt(6, "c", output)}))
	must(t, rows.AddHistory(patient(t), []backend.HistoryRow{resultAt(3, "a", output), resultAt(4, "b", "failed"), resultAt(5, "c", output)}))
	wantHistory(t, rows, backend.HistoryFilter{}, "b4", "a1")
	wantHistory(t, rows, backend.HistoryFilter{Outcome: output}, "c6", "c5", "a3", "b2")
}

func idsOf(letters []backend.Letter) (ids []string) {
	for _, l := range letters {
		ids = append(ids, l.ID)
	}
	return ids
}

func wantLetters(t *testing.T, box backend.Mailbox, want ...string) []backend.Letter {
	t.Helper()
	letters, err := box.Load(patient(t))
	must(t, err)
	if !slices.Equal(idsOf(letters), want) {
		t.Fatalf("the mailbox has %q; want %q", idsOf(letters), want)
	}
	return letters
}

func lettersKeepTheirOrder(t *testing.T, p Place) {
	rows, _ := p.prepared(t, role)
	a, b := rows.Mailbox(), p.open(t, role).Rows.Mailbox()

	ctx, cancel := context.WithCancel(t.Context())
	reports, ended := make(chan []string), make(chan error, 1)
	go func() {
		ended <- b.Watch(ctx, func() bool { return true }, func(letters []backend.Letter) {
			select {
			case reports <- idsOf(letters):
			case <-ctx.Done():
			}
		})
	}()
	defer func() { _ = receive(t, ended, "the watch to end") }() // its error is the context's
	defer cancel()
	awaitReport := func(want ...string) {
		for !slices.Equal(receive(t, reports, fmt.Sprint("a report of ", want)), want) {
		}
	}
	awaitReport()

	must(t, a.Post(patient(t), []backend.Letter{{ID: "z", Value: []byte(awkward)}, {ID: "m", Value: []byte("{}")}}))
	must(t, b.Post(patient(t), []backend.Letter{{ID: "a", Value: []byte("{}")}}))
	if first := wantLetters(t, b, "z", "m", "a")[0]; string(first.Value) != awkward {
		t.Errorf("a letter reads %q", first.Value)
	}
	awaitReport("z", "m", "a")
	must(t, a.Remove(patient(t), []string{"m", "absent"}))
	wantLetters(t, b, "z", "a")
	awaitReport("z", "a")
}

func aFullMailboxTakesOnlyUrgentLetters(t *testing.T, p Place) {
	rows, _ := p.prepared(t, role)
	box := rows.Mailbox()
	letters := make([]backend.Letter, backend.MaxLetters+1)
	for i := range letters {
		letters[i] = backend.Letter{ID: fmt.Sprint("letter-", i), Value: []byte("{}")}
	}
	almostAll, lastTwo := letters[:len(letters)-2], letters[len(letters)-2:]
	must(t, box.Post(patient(t), almostAll))
	if err := box.Post(patient(t), lastTwo); !errors.Is(err, backend.ErrFull) {
		t.Fatalf("Post = %v; want ErrFull", err)
	}
	must(t, box.Post(patient(t), lastTwo[:1]))
	wantLetters(t, box, idsOf(letters[:backend.MaxLetters])...)
	letters[backend.MaxLetters].Urgent = true
	must(t, box.Post(patient(t), letters[backend.MaxLetters:]))
	wantLetters(t, box, idsOf(letters)...)
}
