package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	changesPerSecond = 10
	changeBurst      = 50
	maxQueueing      = 5 * time.Second
	maxBody          = 64 << 10
	// changeTimeout includes the wait for a result, and is within the server's write timeout.
	changeTimeout = 20 * time.Second
)

// change bounds a route that writes to the ledger, and logs its use. A body is
// ignored, so that a webhook can call it. parameters are all that its query may have.
func (a *api) change(next route, parameters ...string) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := checkQuery(r.URL.RawQuery, parameters); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, maxBody)); errors.As(err, new(*http.MaxBytesError)) {
			return refuse(http.StatusRequestEntityTooLarge, "the body is above %d bytes, and none is needed", maxBody)
		} else if err != nil {
			return refuse(http.StatusBadRequest, "reading the body: %w", err)
		}
		return next.inTurn(w, r, a.changes)
	}
}

// inTurn answers a request once the limiter lets it through, and gives both together changeTimeout.
func (serve route) inTurn(w http.ResponseWriter, r *http.Request, limiter *rate.Limiter) error {
	ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
	defer cancel()
	queueing, cancel := context.WithTimeout(ctx, maxQueueing)
	defer cancel()
	if limiter.Wait(queueing) != nil {
		w.Header().Set("Retry-After", "5")
		return refuse(http.StatusTooManyRequests, "more than %v changes a second", limiter.Limit())
	}
	return serve(w, r.WithContext(ctx))
}

// checkQuery refuses a query of which any part would be ignored, since the change
// might then not be the one that the caller meant.
func checkQuery(raw string, known []string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return refuse(http.StatusBadRequest, "the query cannot be read: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return refuse(http.StatusBadRequest, "unknown parameter %.40q: this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
		if len(query[name]) > 1 {
			return refuse(http.StatusBadRequest, "parameter %q is given more than once", name)
		}
	}
	return nil
}

// changed comes before the answer, so that the caller's next read shows the change.
func (a *api) changed(r *http.Request, request string, args ...any) {
	a.expire()
	a.Log.Info("request recorded", append([]any{"request", request, "from", r.RemoteAddr}, args...)...)
}

func (a *api) expire() {
	for _, role := range a.Roles {
		role.Status.Expire()
	}
	a.histories.Expire()
	a.lists.Expire()
	a.pages.Expire()
}

// option reads a query parameter that is true or false. Its name alone is true.
func option(r *http.Request, name string) (bool, error) {
	query := r.URL.Query()
	set, err := strconv.ParseBool(cmp.Or(query.Get(name), "true"))
	if err != nil {
		return false, refuse(http.StatusBadRequest, "%s %.40q is not true or false", name, query.Get(name))
	}
	return set && query.Has(name), nil
}

func (a *api) trigger(w http.ResponseWriter, r *http.Request) error {
	wait, waitErr := option(r, "wait")
	queue, queueErr := option(r, "queue")
	// The job may move to another role before its run has ended.
	ofAnyRole, roleErr := a.controlOf(r.URL.Query().Get("role"))
	if err := cmp.Or(waitErr, queueErr, roleErr); err != nil {
		return err
	}
	job := r.PathValue("name")
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	var tick time.Time
	if query := r.URL.Query(); query.Has("tick") {
		tick, err = when.First(query.Get("tick"), a.jobZone(r.Context(), control, job))
	}
	if err != nil {
		return parameterError("tick", err)
	}
	id, err := control.TriggerWith(r.Context(), job, scheduler.TriggerOptions{Key: r.Header.Get("Idempotency-Key"), Tick: tick, Queue: queue})
	if err != nil {
		return err
	}
	a.changed(r, "trigger", "job", job, "id", id)
	if wait {
		// Without a result the trigger still stands, and an error would invite a second.
		if result, err := ofAnyRole.Wait(r.Context(), id); err == nil {
			a.expire()
			reply(w, http.StatusOK, result)
			return nil
		}
	}
	reply(w, http.StatusAccepted, apitype.Triggered{Job: job, ID: id, Tick: when.Exact(tick), Warning: a.leaderless(r.Context(), control)})
	return nil
}

func (a *api) pause(w http.ResponseWriter, r *http.Request) error {
	job := r.PathValue("name")
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	options, err := pauseOptionsIn(r, a.jobZone(r.Context(), control, job))
	if err != nil {
		return err
	}
	if err := control.PauseWith(r.Context(), job, options); err != nil {
		return err
	}
	a.changed(r, "pause", "job", job)
	reply(w, http.StatusOK, apitype.PauseState{Job: job, Paused: true, Until: when.Exact(options.Until), Warning: a.leaderless(r.Context(), control)})
	return nil
}

func (a *api) resume(w http.ResponseWriter, r *http.Request) error {
	rewind, rewindErr := option(r, "rewind")
	catchUp, catchUpErr := option(r, "catch-up")
	if err := cmp.Or(rewindErr, catchUpErr); err != nil {
		return err
	}
	if rewind && catchUp {
		return refuse(http.StatusBadRequest, "give either rewind or catch-up")
	}
	job := r.PathValue("name")
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	request := "resume"
	if rewind {
		request, err = "rewind", control.Rewind(r.Context(), job)
	} else {
		_, err = control.ResumeWhere(r.Context(), scheduler.Where{Job: job}, scheduler.ResumeOptions{CatchUp: catchUp})
	}
	if err != nil {
		return err
	}
	a.changed(r, request, "job", job)
	reply(w, http.StatusOK, apitype.PauseState{Job: job, Warning: a.leaderless(r.Context(), control)})
	return nil
}

// leaderless says so if nobody will act on a request yet.
func (a *api) leaderless(ctx context.Context, control *scheduler.Control) string {
	if role, err := a.findRole(control.Roles()[0]); err == nil && role.Candidate.IsLeader() {
		return ""
	}
	if role, err := control.Role(ctx); err != nil || role.Leader != "" && !role.Foreign {
		return ""
	}
	return "no leadcron replica leads; the request is recorded for the next that does"
}

func (a *api) forget(w http.ResponseWriter, r *http.Request) error {
	job := r.PathValue("name")
	control, err := a.controlOf(r.URL.Query().Get("role"))
	if err != nil {
		return err
	}
	if err := control.Forget(r.Context(), job); err != nil {
		return err
	}
	a.changed(r, "forget", "job", job)
	reply(w, http.StatusOK, apitype.Forgotten{Count: 1})
	return nil
}

func (a *api) forgetLost(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOf(r.PathValue("role"))
	if err != nil {
		return err
	}
	n, err := control.ForgetLost(r.Context())
	if err != nil {
		return err
	}
	a.changed(r, "forget-lost", "causes", n)
	reply(w, http.StatusOK, apitype.Forgotten{Count: n})
	return nil
}

func (a *api) forgetUnknown(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOf(r.PathValue("role"))
	if err != nil {
		return err
	}
	n, err := control.ForgetUnknown(r.Context())
	if err == nil || n > 0 {
		a.changed(r, "forget-unknown", "jobs", n)
	}
	if err == nil {
		reply(w, http.StatusOK, apitype.Forgotten{Count: n})
	}
	return err
}

func (a *api) yield(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOf(r.PathValue("role"))
	if err != nil {
		return err
	}
	asked, err := control.Yield(r.Context())
	if err != nil {
		return err
	}
	a.changed(r, "yield", "role", asked.Role, "term", asked.Term)
	reply(w, http.StatusAccepted, asked)
	return nil
}
