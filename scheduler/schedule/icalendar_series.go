package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
)

// series is the latest revisions of the events that have one UID.
type series struct {
	// bases have no RECURRENCE-ID. There is one as a rule, none in an invitation to a
	// single occurrence, and several if a file gives different events the same UID and SEQUENCE.
	bases []*event
	// changes has the events that stand in for each occurrence.
	changes map[occurrenceID][]*event
}

func newSeries(revisions []*event) *series {
	s := &series{changes: map[occurrenceID][]*event{}}
	for _, e := range revisions {
		if e.replaces == nil {
			s.bases = withRevision(s.bases, e)
		}
	}
	for _, e := range revisions {
		if e.replaces != nil {
			id := s.idOf(*e.replaces)
			s.changes[id] = withRevision(s.changes[id], e)
		}
	}
	return s
}

// withRevision returns those of latest and e that have the highest SEQUENCE. All of latest have the same.
func withRevision(latest []*event, e *event) []*event {
	switch {
	case len(latest) == 0 || e.sequence > latest[0].sequence:
		return []*event{e}
	case e.sequence == latest[0].sequence:
		return append(latest, e)
	}
	return latest
}

func (s *series) idOf(m moment) occurrenceID {
	if len(s.bases) == 0 || s.bases[0].cancelled {
		return occurrenceID(m.instant().Unix())
	}
	return s.bases[0].idOf(m)
}

// occurrences returns the series' occurrences with their changes made, and whether
// it goes on taking time beyond repeatHorizon.
func (s *series) occurrences(work *expansion) (list []occurrence, endless bool, _ error) {
	plan, err := s.expandBases(work)
	if err != nil {
		return nil, false, err
	}
	// shifts are the changes with RANGE=THISANDFUTURE, in the order of their occurrences.
	var shifts []shift
	for _, id := range slices.Sorted(maps.Keys(s.changes)) {
		for _, change := range s.changes[id] {
			stands := s.stands(change, id, plan)
			if stands && !change.cancelled {
				list = append(list, change.occurrence)
			}
			if change.andFuture && (stands || plan.deleted[id]) {
				shifts = append(shifts, shift{id, change})
			}
		}
	}
	for _, o := range plan.occurrences {
		id := s.idOf(o.start)
		earlier := sort.Search(len(shifts), func(i int) bool { return shifts[i].from > id })
		switch {
		case s.changes[id] != nil:
		case earlier == 0:
			list = append(list, o)
		case !shifts[earlier-1].change.cancelled:
			list = append(list, s.shifted(o, shifts[earlier-1].change))
		}
	}
	isCutOff := len(shifts) > 0 && shifts[len(shifts)-1].change.cancelled
	return list, plan.endless && !isCutOff, nil
}

// basePlan is what the bases of a series say, before any change is made.
type basePlan struct {
	occurrences []occurrence
	// planned has the IDs of occurrences, and deleted those of the EXDATEs.
	planned, deleted map[occurrenceID]bool
	cancelled        bool
	endless          bool
}

func (s *series) expandBases(work *expansion) (basePlan, error) {
	plan := basePlan{planned: map[occurrenceID]bool{}, deleted: map[occurrenceID]bool{}, cancelled: true}
	for _, base := range s.bases {
		if base.cancelled {
			continue
		}
		occurrences, endless, err := work.expand(base)
		if err != nil {
			return plan, fmt.Errorf("%s: %w", base.label, err)
		}
		plan.occurrences = append(plan.occurrences, occurrences...)
		plan.cancelled = false
		plan.endless = plan.endless || endless && !base.isZero()
		for _, m := range base.omitted {
			plan.deleted[s.idOf(m)] = true
		}
	}
	if len(s.changes) > 0 {
		for _, o := range plan.occurrences {
			plan.planned[s.idOf(o.start)] = true
		}
	}
	return plan, nil
}

// stands reports whether a change still holds. One whose occurrence the series does
// not have is left over from an earlier revision, unless its SEQUENCE says otherwise.
func (s *series) stands(change *event, id occurrenceID, plan basePlan) bool {
	switch {
	case len(s.bases) == 0 || plan.planned[id]:
		return true
	case plan.cancelled || plan.deleted[id]:
		return change.sequence > s.bases[0].sequence
	}
	return change.sequence >= s.bases[0].sequence
}

// shift is a change that also applies to the occurrences after its own.
type shift struct {
	from   occurrenceID
	change *event
}

// shifted moves o as far, by the series' clocks, as change moved its own occurrence, and gives it that one's extent.
func (s *series) shifted(o occurrence, change *event) occurrence {
	base := s.bases[0]
	zone := cmp.Or(base.start.zone, o.start.zone)
	replaced := base.startAt(*change.replaces).in(zone)
	distance := o.start.in(zone).shown.Unix() - replaced.shown.Unix()
	return occurrence{change.start.in(zone).plus(distance), change.extent}
}
