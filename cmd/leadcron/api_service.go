package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file gives each method of a service its route.

type query = map[string]string

func (s apiService) forRole(role string) (service, error) {
	if !slices.Contains(s.roles, role) {
		return nil, fmt.Errorf("%w %.80q: the roles are %q", scheduler.ErrUnknownRole, role, s.roles)
	}
	s.roles, s.role = []string{role}, role
	return s, nil
}

func (s apiService) forJob(ctx context.Context, job string) (service, error) {
	if len(s.roles) == 1 {
		return s, nil
	}
	status, err := s.JobStatus(ctx, job)
	if errors.Is(err, scheduler.ErrUnknownJob) {
		return s, nil // the request itself says so
	}
	if err != nil {
		return nil, err
	}
	return s.forRole(status.Role)
}

// aboutJob returns a request for one of a job's routes. parameters may be nil.
func (s apiService) aboutJob(method, job, route string, parameters query) apiRequest {
	r := apiRequest{method: method, path: []string{"jobs", job}, query: query{"role": s.role}}
	if route != "" {
		r.path = append(r.path, route)
	}
	maps.Copy(r.query, parameters)
	return r
}

// about returns a request for the route of the job that w names, or else for that of a selector.
func (s apiService) about(w scheduler.Where, route string, parameters query) apiRequest {
	if w.Job != "" {
		r := s.aboutJob(http.MethodPost, w.Job, route, parameters)
		r.query["id"] = w.Run
		return r
	}
	r := apiRequest{method: http.MethodPost, path: []string{route}, query: query{"role": s.role, "task": w.Task, "state": w.State}}
	maps.Copy(r.query, parameters)
	return r
}

// changeJobs sends a request that is about w, and returns how many jobs it has changed.
func (s apiService) changeJobs(ctx context.Context, w scheduler.Where, r apiRequest) (int, error) {
	answer, err := call[apitype.ChangedJobs](ctx, s, r)
	if err == nil && w.Job != "" { // that route's answer has no count
		return 1, nil
	}
	return answer.Jobs, err
}

// flag is the value of a parameter that is left out unless it is set.
func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// send is call for a request whose answer says nothing more.
func (s apiService) send(ctx context.Context, r apiRequest) error {
	_, err := call[struct{}](ctx, s, r)
	return err
}

func exact(t time.Time) string { return when.Exact(t.UTC()) }

func (s apiService) timeZone(ctx context.Context, _ *remote) (*time.Location, error) {
	answer, err := call[map[string]string](ctx, s, apiRequest{method: http.MethodGet, path: []string{"time-zone"}})
	if err != nil {
		return nil, err
	}
	return schedule.LoadZone(answer["zone"])
}

func (s apiService) StatusPage(ctx context.Context, q scheduler.StatusQuery) (scheduler.StatusPage, error) {
	return s.getStatus(ctx, query{
		"job": q.Job, "search": q.Search, "task": q.Task, "owner": q.Owner, "state": q.State, "after": q.After, "limit": number(q.Limit),
	})
}

// summaryPage has only jobs that the summary lists.
func (s apiService) summaryPage(ctx context.Context, after string, limit int) (scheduler.StatusPage, error) {
	return s.getStatus(ctx, query{"summary": "true", "after": after, "limit": number(limit)})
}

func (s apiService) getStatus(ctx context.Context, parameters query) (scheduler.StatusPage, error) {
	parameters["role"] = s.role
	page, err := call[scheduler.StatusPage](ctx, s, apiRequest{method: http.MethodGet, path: []string{"status"}, query: parameters})
	page.Roles = slices.DeleteFunc(page.Roles, func(r scheduler.RoleStatus) bool { return s.role != "" && r.Role != s.role })
	if err == nil && len(page.Roles) == 0 {
		err = fmt.Errorf("the answer of %s is not leadcron's: it names no role", s.base.Redacted())
	}
	return page, err
}

func (s apiService) Summary(ctx context.Context) (scheduler.Status, error) {
	page, err := s.summaryPage(ctx, "", 0)
	status := page.Status
	for err == nil && page.Next != "" {
		page, err = s.summaryPage(ctx, page.Next, 0)
		status.Jobs = append(status.Jobs, page.Jobs...)
	}
	return status, err
}

func (s apiService) Role(ctx context.Context) (scheduler.RoleStatus, error) {
	page, err := s.summaryPage(ctx, "", 1)
	if err != nil {
		return scheduler.RoleStatus{}, err
	}
	return page.Roles[0], nil
}

func (s apiService) JobStatus(ctx context.Context, job string) (scheduler.JobStatus, error) {
	return call[scheduler.JobStatus](ctx, s, s.aboutJob(http.MethodGet, job, "status", nil))
}

func (s apiService) HistoryPage(ctx context.Context, q scheduler.HistoryQuery) (scheduler.History, error) {
	return call[scheduler.History](ctx, s, apiRequest{method: http.MethodGet, path: []string{"history", "page"}, query: query{
		"role": s.role, "job": q.Job, "task": q.Task, "state": q.State, "outcome": string(q.Outcome),
		"since": exact(q.Since), "until": exact(q.Until), "limit": number(q.Limit), "after": q.After,
	}})
}

func (s apiService) Logs(ctx context.Context, job, id string) (scheduler.Logs, error) {
	return call[scheduler.Logs](ctx, s, s.aboutJob(http.MethodGet, job, "logs", query{"id": id}))
}

func (s apiService) TriggerWith(ctx context.Context, job string, o scheduler.TriggerOptions) (string, error) {
	r := s.aboutJob(http.MethodPost, job, "trigger", query{"tick": exact(o.Tick), "queue": flag(o.Queue)})
	r.key = o.Key
	answer, err := call[apitype.Triggered](ctx, s, r)
	return answer.ID, err
}

// Wait asks again each time that the replica has waited for as long as it will.
func (s apiService) Wait(ctx context.Context, id string) (result scheduler.Result, err error) {
	job, _, _ := strings.Cut(id, "@")
	for err == nil && result.Outcome == "" {
		result, err = call[scheduler.Result](ctx, s, s.aboutJob(http.MethodGet, job, "result", query{"id": id}))
	}
	return result, err
}

func (s apiService) Backfill(ctx context.Context, job string, from, to time.Time) (scheduler.BackfillStatus, error) {
	return call[scheduler.BackfillStatus](ctx, s, s.aboutJob(http.MethodPost, job, "backfill", query{"from": exact(from), "to": exact(to)}))
}

func (s apiService) Cancel(ctx context.Context, job, id string) (scheduler.Cancellation, error) {
	return call[scheduler.Cancellation](ctx, s, s.aboutJob(http.MethodPost, job, "cancel", query{"id": id}))
}

func (s apiService) PauseWith(ctx context.Context, job string, o scheduler.PauseOptions) error {
	return s.send(ctx, s.aboutJob(http.MethodPost, job, "pause", query{"until": exact(o.Until), "reason": o.Reason}))
}

func (s apiService) PauseWhere(ctx context.Context, w scheduler.Where, o scheduler.PauseOptions) (int, error) {
	return s.changeJobs(ctx, w, s.about(w, "pause", query{"until": exact(o.Until), "reason": o.Reason}))
}

func (s apiService) ResumeWhere(ctx context.Context, w scheduler.Where, o scheduler.ResumeOptions) (int, error) {
	return s.changeJobs(ctx, w, s.about(w, "resume", query{"catch-up": flag(o.CatchUp)}))
}

func (s apiService) Retry(ctx context.Context, w scheduler.Where) (int, error) {
	answer, err := call[apitype.ChangedRuns](ctx, s, s.about(w, "retry", nil))
	return answer.Runs, err
}

func (s apiService) Discard(ctx context.Context, w scheduler.Where) (int, error) {
	answer, err := call[apitype.ChangedRuns](ctx, s, s.about(w, "cancel", query{"failed": "true"}))
	return answer.Runs, err
}

func (s apiService) Rewind(ctx context.Context, job string) error {
	return s.send(ctx, s.aboutJob(http.MethodPost, job, "resume", query{"rewind": "true"}))
}

func (s apiService) Forget(ctx context.Context, job string) error {
	return s.send(ctx, s.aboutJob(http.MethodPost, job, "forget", nil))
}

func (s apiService) ForgetUnknown(ctx context.Context) (int, error) {
	return s.forgetInEachRole(ctx, "forget-unknown")
}

func (s apiService) ForgetLost(ctx context.Context) (int, error) {
	return s.forgetInEachRole(ctx, "forget-lost")
}

func (s apiService) forgetInEachRole(ctx context.Context, route string) (forgotten int, _ error) {
	var errs []error
	for _, role := range s.roles {
		answer, err := call[apitype.Forgotten](ctx, s, apiRequest{method: http.MethodPost, path: []string{"roles", role, route}})
		forgotten += answer.Count
		errs = append(errs, err)
	}
	return forgotten, errors.Join(errs...)
}

func (s apiService) Yield(ctx context.Context) (scheduler.RoleStatus, error) {
	return call[scheduler.RoleStatus](ctx, s, apiRequest{method: http.MethodPost, path: []string{"roles", s.roles[0], "yield"}})
}

// put leaves the job's zone to the replica, which has its task.
func (s apiService) put(ctx context.Context, given apitype.Job, _ *remote) (apitype.Stored, error) {
	for field, text := range map[string]string{"payload": given.Payload, "owner": given.Owner} {
		if !utf8.ValidString(text) { // JSON would change it
			return apitype.Stored{}, fmt.Errorf("%w: the %s is not UTF-8 text", scheduler.ErrBadSpec, field)
		}
	}
	body, _ := json.Marshal(given) // texts always encode
	return call[apitype.Stored](ctx, s, apiRequest{method: http.MethodPut, path: []string{"jobs", given.Name}, body: body})
}

func (s apiService) Get(ctx context.Context, name string) (scheduler.Spec, error) {
	stored, err := call[apitype.Job](ctx, s, s.aboutJob(http.MethodGet, name, "", nil))
	if err != nil {
		return scheduler.Spec{}, err
	}
	return stored.Spec(nil)
}

func (s apiService) List(ctx context.Context, q scheduler.ListQuery) (specs []scheduler.Spec, next string, _ error) {
	page, err := call[apitype.Page](ctx, s, apiRequest{
		method: http.MethodGet, path: []string{"jobs"},
		query: query{"role": s.role, "task": q.Task, "owner": q.Owner, "state": q.State, "limit": number(q.Limit), "after": q.After},
	})
	for _, stored := range page.Jobs {
		spec, unread := stored.Spec(nil)
		if unread != nil { // as with a zone that this machine lacks
			spec = scheduler.Spec{Name: stored.Name, Task: stored.Task, Role: stored.Role, Owner: stored.Owner, Payload: stored.Payload}
		}
		specs = append(specs, spec)
	}
	return specs, page.Next, err
}

func (s apiService) DeleteWhere(ctx context.Context, w scheduler.Where, o scheduler.DeleteOptions) (int, error) {
	r := s.about(w, "jobs", query{"after-due": flag(o.AfterDue)})
	if w.Job != "" {
		r.path = []string{"jobs", w.Job}
	}
	r.method = http.MethodDelete
	return s.changeJobs(ctx, w, r)
}
