package httpapi

import (
	"context"
	"net/http"
	"time"
)

const (
	// logsPerSecond paces the reads of output, each of which reaches the backend.
	logsPerSecond = 10
	logsBurst     = 50
	logsTimeout   = 20 * time.Second
)

func (a *api) logs(w http.ResponseWriter, r *http.Request) error {
	control, err := a.controlOf(r.URL.Query().Get("role"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), logsTimeout)
	defer cancel()
	if a.logReads.Wait(ctx) != nil {
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusTooManyRequests, "output is read at most %d times a second", logsPerSecond)
	}
	logs, err := control.Logs(ctx, r.PathValue("name"), r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	reply(w, http.StatusOK, logs)
	return nil
}
