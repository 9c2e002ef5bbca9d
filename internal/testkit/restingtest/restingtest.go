// Package restingtest is a model of a backend's tables of entries and wakes, for the simulations.
package restingtest

import (
	"maps"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/resting"
)

// Table is one role's entries and wakes. It never changes, and its zero value is empty.
type Table struct {
	held  map[string][]byte
	rows  map[string]resting.Row
	wakes map[resting.Wake]bool
}

func copyOf[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// WithoutEntries returns the wakes alone.
func (t Table) WithoutEntries() Table { return Table{wakes: t.wakes} }

// With returns the table after a write. A nil value of held deletes the entry.
func (t Table) With(held map[string][]byte, changes resting.Changes) Table {
	t = Table{copyOf(t.held), copyOf(t.rows), copyOf(t.wakes)}
	for name, entry := range held {
		delete(t.rows, name)
		delete(t.held, name)
		if entry != nil {
			t.held[name] = slices.Clone(entry)
		}
	}
	for _, row := range changes.Rows {
		old, rests := t.rows[row.Name]
		if row.Spec == nil && !rests {
			continue
		}
		if row.Spec == nil {
			row.Spec, row.Task, row.Owner = old.Spec, old.Task, old.Owner
		}
		delete(t.held, row.Name)
		t.rows[row.Name] = row
	}
	for _, wake := range changes.Removed {
		delete(t.wakes, wake)
	}
	for _, wake := range changes.Added {
		t.wakes[wake] = true
	}
	return t
}

// WakesIn returns, in order, all that a span has, whatever its limit.
func (t Table) WakesIn(span resting.Span) (wakes []resting.Wake) {
	for wake := range t.wakes {
		if wake.Lane == span.After.Lane && wake.Compare(span.After) > 0 && wake.At <= span.Until {
			wakes = append(wakes, wake)
		}
	}
	slices.SortFunc(wakes, resting.Wake.Compare)
	return wakes
}

// Select returns its rows in the same order each time.
func (t Table) Select(selection resting.Selection) resting.Found {
	found := resting.Found{Held: map[string][]byte{}}
	if selection.Held {
		maps.Copy(found.Held, t.held)
	}
	for _, name := range selection.Names {
		if entry, isHeld := t.held[name]; isHeld {
			found.Held[name] = entry
		}
	}
	var page []string
	if !selection.Page.PicksNothing() {
		page = t.namesOf(selection.Page)
	}
	if len(page) > 0 && len(page) == selection.Page.Limit {
		found.PageEnd = page[len(page)-1]
	}
	picked := slices.Concat(selection.Names, page)
	for _, span := range selection.Due {
		wakes, reached := t.read(span)
		found.Reached = append(found.Reached, reached)
		for _, wake := range wakes {
			picked = append(picked, wake.Name)
			if t.rows[wake.Name].Wake != wake.At {
				found.Strays = append(found.Strays, wake)
			}
		}
	}
	for _, name := range picked {
		if row, rests := t.rows[name]; rests {
			row.Owner = ""
			found.Rows = append(found.Rows, row)
		}
	}
	if selection.Census {
		found.Census = t.census()
	}
	return found
}

func (t Table) namesOf(page resting.Page) (names []string) {
	isDue := map[string]bool{}
	for _, span := range page.Due {
		for _, wake := range t.WakesIn(span) {
			isDue[wake.Name] = true
		}
	}
	for name, row := range t.rows {
		isPicked := page.All || page.Owner != "" && row.Owner == page.Owner || page.Owner == "" && (isDue[name] || slices.Contains(page.Shelves, row.Shelf))
		if isPicked && name > page.After && strings.Contains(strings.ToLower(name), page.Search) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names[:min(len(names), page.Limit)]
}

func (t Table) read(span resting.Span) (wakes []resting.Wake, reached resting.Wake) {
	wakes = t.WakesIn(span)
	if len(wakes) >= span.Limit {
		return wakes[:span.Limit], wakes[span.Limit-1]
	}
	reached = resting.Wake{Lane: span.After.Lane, At: resting.Never}
	if later := t.WakesIn(resting.Span{After: resting.Wake{Lane: reached.Lane, At: span.Until + 1}, Until: resting.Never}); len(later) > 0 {
		reached.At = later[0].At
	}
	return wakes, reached
}

func (t Table) census() (census resting.Census) {
	waking := 0
	for _, row := range t.rows {
		census.Rows++
		census.Sum += row.Sum
		if row.Wake != resting.NoWake {
			waking++
		}
	}
	census.WakesLacking = waking > len(t.wakes)
	return census
}
