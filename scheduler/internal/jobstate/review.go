package jobstate

import (
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
)

// This file is how a leader comes to every resting job whose place may be wrong: those of a task
// whose policy has changed, and all after damage. It plans them a page at a time, between ticks.

// Review is how far that has got. It is a stored format.
type Review struct {
	// Tasks is in order. It is empty while all entries are counted anew.
	Tasks []string `json:"tasks,omitempty"`
	// After is the last job that is done.
	After string `json:"after,omitempty"`
}

// IsRecounting reports whether the tallies lack entries, since the ledger was damaged.
func (s *State) IsRecounting() bool { return s.Review != nil && len(s.Review.Tasks) == 0 }

// SetPolicies takes those of the leader's tasks, and keeps the map.
func (s *State) SetPolicies(policies map[string]Policy, now time.Time) {
	s.window.policies = policies
	for _, task := range slices.Sorted(maps.Keys(s.tallies)) {
		t := s.tallies[task]
		policy, hasTask := policies[task]
		if !hasTask || policy == t.Policy {
			continue
		}
		if t.Policy.Disabled && !policy.Disabled {
			t.EnabledAt = now.Truncate(time.Millisecond)
		}
		t.Policy = policy
		s.touchTally(t)
		s.beginReviewOf(task)
	}
}

func (s *State) beginReviewOf(task string) {
	switch {
	case s.IsRecounting():
		s.setReview(&Review{})
	case s.Review == nil:
		s.setReview(&Review{Tasks: []string{task}})
	default:
		tasks := slices.Sorted(slices.Values(slices.Concat(s.Review.Tasks, []string{task})))
		s.setReview(&Review{Tasks: slices.Compact(tasks)})
	}
}

func (s *State) setReview(review *Review) {
	s.Review = review
	s.roleChanged = true
}

// beginRecount follows damage. No resting entry is counted until it has been written again, in a new epoch.
func (s *State) beginRecount(now time.Time, mayBeOutdated bool) {
	s.Epoch = max(TimeOf(now), s.Epoch+1)
	if mayBeOutdated {
		s.DoubtedEpoch = s.Epoch
	}
	for _, t := range s.tallies { // any order: each is emptied alike
		clear(t.Classes)
		clear(t.outside)
		clear(t.Floors)
		s.touchTally(t)
	}
	s.setReview(&Review{})
	s.window.isOpen = true
}

// NextToReview returns the page that the review goes on with.
func (s *State) NextToReview(limit int) resting.Page {
	page := resting.Page{All: s.IsRecounting(), After: s.Review.After, Limit: limit}
	for _, shelved := range s.Outside() {
		if !shelved.Has(TraitSpent) && slices.Contains(s.Review.Tasks, shelved.Task) {
			page.Shelves = append(page.Shelves, shelved.Shelf)
		}
	}
	return page
}

// Reviewed moves the review past a page, once every job in the State has had its plan. end is empty
// for the last page. The write that stores this also has each of those jobs that is not where it belongs.
func (s *State) Reviewed(end string, leader Filer, limits Limits) {
	review, hasMany := s.Review, s.hasMany(limits)
	isDue := func(j *JobState) bool {
		isOnPage := j.filed != nil && j.name > review.After && (end == "" || j.name <= end)
		return isOnPage && (j.change != unchanged || !j.isInPlace(hasMany, leader.Outlook(j.name), leader.Now()))
	}
	for _, j := range s.jobsThat(isDue) {
		j.touchUrgently()
	}
	if end == "" {
		s.setReview(nil)
	} else {
		s.setReview(&Review{Tasks: review.Tasks, After: end})
	}
}

// EnabledAt returns when a job's task was last enabled, if the job rests and may hear of that late. It is otherwise zero.
func (s *State) EnabledAt(job string) time.Time {
	j := s.Jobs[job]
	if j == nil || !j.Disabled || j.filed == nil || s.tallies[j.task()] == nil {
		return time.Time{}
	}
	return s.tallies[j.task()].EnabledAt
}
