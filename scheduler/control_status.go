package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// This file has the three reads of the status: all jobs, their totals, and a page.

const (
	// maxStatusJobs is the most resting jobs that [Control.Status] reads in a role.
	maxStatusJobs = 100_000
	// maxMatching is how many jobs [StatusPage.Matching] counts in a large role, where its totals cannot tell.
	maxMatching = 1000
)

// Status reads the lock and every job. [Status.Page] filters and counts the jobs. For a role with over
// 100,000 stored jobs it gives what [Control.Summary] does; [Control.StatusPage] has the jobs of any role.
//
// Of several roles, one that cannot be read has a [RoleStatus.Error], and Status fails only if none can be.
func (c *Control) Status(ctx context.Context) (Status, error) {
	status, _, err := c.readRoles(ctx, (*roleClient).readAll)
	status.Omitted = slices.DeleteFunc(status.Omitted, func(o OmittedJobs) bool { return len(o.Counts) == 0 })
	return status, err
}

// Summary is [Control.Status] at a cost that does not grow with the stored jobs. On PostgreSQL, a role with over
// 1,000 of those has most of them counted in [Status.Omitted], and not listed. It lists every other job.
func (c *Control) Summary(ctx context.Context) (Status, error) {
	status, _, err := c.readRoles(ctx, (*roleClient).readHeld)
	return status, err
}

// StatusPage is [Status.Page] of all jobs, however many are stored. It reads the jobs of the page and the totals,
// unless q has a Search: that goes through the names until the page is full.
func (c *Control) StatusPage(ctx context.Context, q StatusQuery) (StatusPage, error) {
	summary, replies, err := c.readRoles(ctx, (*roleClient).readHeld)
	if err != nil {
		return StatusPage{}, err
	}
	page, err := summary.Page(q)
	if err != nil || len(page.Omitted) == 0 {
		return page, err
	}
	replies = slices.DeleteFunc(replies, func(r reply[roleRead]) bool {
		return r.err != nil || q.Role != "" && q.Role != r.client.backend.Role
	})

	found := Status{Roles: summary.Roles}
	if q.goesByName() {
		matching := StatusQuery{Job: q.Job, Search: q.Search, Task: q.Task, Owner: q.Owner, Limit: maxMatching}
		found.Jobs, err = c.firstJobs(ctx, replies, matching)
		counted, _ := found.Page(q) // the query has passed above
		page.Matching = counted.Matching
	}
	if err == nil && (!q.goesByName() || len(found.Jobs) >= maxMatching) {
		q.Limit = q.pageSize()
		further := q
		further.Limit++ // one more shows that a further page follows
		found.Jobs, err = c.firstJobs(ctx, replies, further)
	}
	listed, _ := found.Page(q)
	page.Jobs, page.Next = listed.Jobs, listed.Next
	return page, err
}

// firstJobs returns, in order of name, up to q's Limit of each role's jobs that q picks.
func (c *Control) firstJobs(ctx context.Context, roles []reply[roleRead], q StatusQuery) (jobs []JobStatus, _ error) {
	p, err := newPick(q)
	if err != nil {
		return nil, err
	}
	for _, r := range roles {
		end := len(jobs) + q.Limit
		err := r.client.eachPicked(ctx, r.value.view, p, func(job picked) bool {
			jobs = append(jobs, job.status)
			return len(jobs) < end
		})
		if err != nil {
			return nil, c.errorIn(r.client, err)
		}
	}
	slices.SortStableFunc(jobs, byName)
	return jobs, nil
}

func byName(a, b JobStatus) int { return cmp.Compare(a.Name, b.Name) }

// roleRead is a role's status, and the entries that it describes.
type roleRead struct {
	status Status
	view   mailbox.View
}

func (c *roleClient) readHeld(ctx context.Context) (mailbox.View, error) {
	return c.store.Get(ctx, nil)
}

// readAll reads only the held entries if the others are too many.
func (c *roleClient) readAll(ctx context.Context) (mailbox.View, error) {
	held, err := c.readHeld(ctx)
	if err != nil {
		return held, err
	}
	outside := 0
	for _, shelved := range held.State.Outside() {
		if !shelved.Has(jobstate.TraitSpent) {
			outside += shelved.Jobs
		}
	}
	if outside > maxStatusJobs {
		return held, nil
	}
	all, _ := newPick(StatusQuery{Limit: 2 * maxStatusJobs}) // the query is a good one
	return c.readPage(ctx, held, all)
}

// readRoles puts together the status of the entries that read gives for each role.
func (c *Control) readRoles(ctx context.Context, read func(*roleClient, context.Context) (mailbox.View, error)) (Status, []reply[roleRead], error) {
	if deadline, bounded := ctx.Deadline(); bounded && c.hasSeveralRoles() { // time is left to show the roles that have answered
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*9/10)
		defer cancel()
	}
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) (r roleRead, err error) {
		r.view, err = read(client, ctx)
		if err == nil {
			r.status, err = client.statusOf(ctx, r.view)
		}
		return r, err
	}, nil)
	if !slices.ContainsFunc(replies, func(r reply[roleRead]) bool { return r.err == nil }) {
		return Status{}, nil, replies[0].err
	}
	if !c.hasSeveralRoles() {
		return replies[0].value.status, replies, nil
	}
	all := Status{Jobs: []JobStatus{}}
	for _, r := range replies {
		status := r.value.status
		if r.err != nil {
			status = Status{Roles: []RoleStatus{{Role: r.client.backend.Role, Backend: r.client.backend.Kind, Error: errors.Unwrap(r.err).Error()}}}
		}
		all.Roles = append(all.Roles, status.Roles...)
		all.Jobs = append(all.Jobs, status.Jobs...)
		all.Omitted = append(all.Omitted, status.Omitted...)
		all.Groups = append(all.Groups, status.Groups...)
		all.Pauses = append(all.Pauses, status.Pauses...)
	}
	slices.SortStableFunc(all.Jobs, byName)
	slices.SortStableFunc(all.Groups, func(a, b GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all, replies, nil
}
