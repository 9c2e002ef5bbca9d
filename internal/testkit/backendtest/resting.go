package backendtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/testkit/restingtest"
)

// This file holds a backend's resting entries against the model of package restingtest, over seeded writes and reads.

// restingDice draws from few values, so that they often meet.
type restingDice struct{ *rand.Rand }

func oneOf[T any](d restingDice, values ...T) T { return values[d.IntN(len(values))] }

func (d restingDice) name() string { return oneOf(d, "a", "A", "b_", "b-") + fmt.Sprint(d.IntN(8)) }
func (d restingDice) lane() string { return oneOf(d, "t", "t/spent", "T") }
func (d restingDice) owner() string {
	return oneOf(d, "", "", "o", "O", `'); -- é日本🙂 %_ \ {entries} $1`)
}

func (d restingDice) shelf() resting.Shelf {
	return resting.Shelf{Task: oneOf(d, "t", "T", "t2"), Class: oneOf[resting.Class](d, 1, 3, 1<<40+1)}
}

func (d restingDice) time() resting.Time { return 1_900_000_000_000 + resting.Time(d.IntN(6)) }

func (d restingDice) span() resting.Span {
	after := resting.Wake{Lane: d.lane(), At: oneOf(d, 0, d.time()), Name: oneOf(d, "", d.name())}
	return resting.Span{After: after, Until: max(after.At, oneOf(d, d.time(), resting.Never-1)), Limit: 1 + d.IntN(6)}
}

// changes keeps wakes as a leader does, but now and then leaves one behind or loses one.
func (d restingDice) changes(before restingtest.Table, wakes map[string]resting.Wake, n int) backend.RowChanges {
	changes := backend.RowChanges{Entries: backend.Entries{}}
	var taken []string
	for range d.IntN(8) {
		name := d.name()
		if slices.Contains(taken, name) {
			continue
		}
		taken = append(taken, name)
		old, next := wakes[name], resting.Wake{}
		switch d.IntN(6) {
		case 0:
			changes.Entries[name] = nil
		case 1:
			changes.Entries[name] = []byte(awkward)
		default:
			filing := resting.Filing{Shelf: d.shelf(), Wake: oneOf(d, resting.NoWake, d.time(), d.time()), Epoch: d.time(), Sum: d.Uint32()}
			row := resting.Row{Name: name, Filing: filing, Owner: d.owner(), Value: fmt.Append(nil, n), Spec: []byte(awkward)}
			if len(before.Select(resting.Selection{Names: []string{name}}).Rows) > 0 && d.IntN(2) == 0 {
				row.Spec = nil
			}
			changes.Resting.Rows = append(changes.Resting.Rows, row)
			if row.Wake != resting.NoWake {
				next = resting.Wake{Lane: d.lane(), At: row.Wake, Name: name}
			}
		}
		if old.Name != "" && old != next && d.IntN(20) > 0 {
			changes.Resting.Removed = append(changes.Resting.Removed, old)
		}
		if next.Name != "" && d.IntN(10) > 0 {
			changes.Resting.Added = append(changes.Resting.Added, next)
		}
		wakes[name] = next
	}
	return changes
}

func (d restingDice) selection() resting.Selection {
	s := resting.Selection{Held: d.IntN(3) == 0, Names: []string{d.name(), d.name()}, Census: d.IntN(5) == 0}
	s.Page = resting.Page{
		All: d.IntN(5) == 0, Owner: d.owner(), Shelves: []resting.Shelf{d.shelf(), d.shelf()},
		Search: oneOf(d, "", "", "a", "_", "%"), After: oneOf(d, "", d.name()), Limit: d.IntN(6),
	}
	for range d.IntN(3) {
		s.Due = append(s.Due, d.span())
	}
	return s
}

// inOrder makes two reads of the same entries equal.
func inOrder(found resting.Found) resting.Found {
	slices.SortFunc(found.Rows, func(a, b resting.Row) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(found.Strays, func(a, b resting.Wake) int { return cmp.Or(cmp.Compare(a.Lane, b.Lane), a.Compare(b)) })
	return found
}

func restingEntriesAreFoundAsInTheModel(t *testing.T, p Place) {
	rows, version := p.prepared(t, role)
	other, otherVersion := p.prepared(t, role+"-2")
	d := restingDice{rand.New(rand.NewPCG(1, 2))}
	var model restingtest.Table
	wakes, otherWakes := map[string]resting.Wake{}, map[string]resting.Wake{}
	for n := 1; n <= 150; n++ {
		changes := d.changes(model, wakes, n)
		version, model = swapRows(t, rows, version, n, changes), model.With(changes.Entries, changes.Resting)
		otherVersion = swapRows(t, other, otherVersion, n, d.changes(restingtest.Table{}, otherWakes, n))

		selection, span := d.selection(), d.span()
		if n%3 == 0 { // the page has room for the wakes that were left behind, which a backend may count toward its limit
			selection.Page = resting.Page{Due: []resting.Span{span}, Limit: 100}
		}
		_, found, err := rows.Load(patient(t), selection)
		must(t, err)
		if want := inOrder(model.Select(selection)); !reflect.DeepEqual(inOrder(found), want) {
			t.Fatalf("after write %d, %+v finds\n%+v\nwant\n%+v", n, selection, found, want)
		}

		backlogs, err := rows.CountWakes(patient(t), []resting.Span{span})
		must(t, err)
		inSpan := model.WakesIn(span)
		if got := backlogs[0]; got.Count != min(len(inSpan), span.Limit) || len(inSpan) > 0 && got.First != inSpan[0] {
			t.Fatalf("after write %d, %+v has %+v; want those of %+v", n, span, got, inSpan)
		}
	}
}
