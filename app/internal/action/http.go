package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/net/idna"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/cutoff"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/retryafter"
	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/scheduler"
)

// maxReply bounds a reply's headers, and what is read of a body whose status has failed the attempt.
const maxReply = 1 << 20

// failedReplyWait is how long the body of a reply is awaited whose status has failed the attempt already.
const failedReplyWait = 2 * time.Second

// transport only makes connections. Its RoundTrip must not be used: that sends a
// request again when a reused connection breaks, and without limit when an HTTP/2
// peer refuses the stream, which a proxy may do after the work has been done.
var transport = &http.Transport{
	Proxy:                  http.ProxyFromEnvironment,
	DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	TLSHandshakeTimeout:    10 * time.Second,
	ForceAttemptHTTP2:      true,
	DisableKeepAlives:      true,
	DisableCompression:     true,
	MaxResponseHeaderBytes: maxReply,
}

// checkpointHeader carries the checkpoint both ways.
const checkpointHeader = "Leadcron-Checkpoint"

// samePlacePause comes before a call whose checkpoint is that of the call before.
const samePlacePause = time.Second

// HTTP returns a job that sends r once, and fails unless the status is 2xx. A reply
// with status 202 and a checkpoint asks to be called again with that. resumes says
// that the next leader would go on from there, so that a handover need not wait.
// After status 429 or 503, a retry waits at least as long as Retry-After says.
//
// It follows no redirect, which could carry secrets elsewhere, turn a POST into
// a GET, or pass a login page off as success. Its errors name the method, host
// and status only, since any other part of request or reply may hold a secret.
func HTTP(r config.Request, resumes bool) func(context.Context, scheduler.Run) error {
	return func(ctx context.Context, run scheduler.Run) error {
		var draining <-chan struct{}
		if resumes {
			draining = scheduler.Draining(ctx)
		}
		for {
			checkpoint := strings.TrimSpace(string(scheduler.Checkpoint(ctx)))
			again, err := call(ctx, r, run, checkpoint)
			if err != nil || again.checkpoint == "" {
				return err
			}
			if again.checkpoint == checkpoint {
				again.pause = max(again.pause, samePlacePause)
			} else if err := scheduler.SaveCheckpoint(ctx, []byte(again.checkpoint)); err != nil {
				return err
			}
			if err := waitToCallAgain(ctx, again.pause, draining); err != nil {
				return err
			}
		}
	}
}

// callAgain is what a reply asks for. The zero value says that the work is done.
type callAgain struct {
	checkpoint string
	pause      time.Duration
}

func waitToCallAgain(ctx context.Context, pause time.Duration, draining <-chan struct{}) error {
	select {
	case <-time.After(pause):
	case <-draining:
	case <-ctx.Done():
	}
	select {
	case <-draining:
		return scheduler.ErrHandOver
	default:
		return ended(ctx)
	}
}

func call(ctx context.Context, r config.Request, run scheduler.Run, checkpoint string) (callAgain, error) {
	r.Body = cmp.Or(r.Body, run.Payload)
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return callAgain{}, errors.New("the request's method or URL is not valid")
	}
	req.Header.Set("Idempotency-Key", run.ID)
	if checkpoint != "" {
		req.Header.Set(checkpointHeader, checkpoint)
		// A service that repeats its reply for a known key must see a new key for each step.
		sum := sha256.Sum256([]byte(checkpoint))
		req.Header.Set("Idempotency-Key", fmt.Sprintf("%s+%x", run.ID, sum[:8]))
	}
	setHeaders(req, r, run)
	again, err := send(req, r)
	if err != nil {
		return callAgain{}, fmt.Errorf("%s %s://%s: %w", req.Method, req.URL.Scheme, req.URL.Host, err)
	}
	return again, nil
}

func setHeaders(req *http.Request, r config.Request, run scheduler.Run) {
	req.Header.Set("User-Agent", "leadcron")
	for _, variable := range run.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if name != "LEADCRON_PAYLOAD" { // a header cannot hold every text
			req.Header.Set(strings.ReplaceAll(name, "_", "-"), value)
		}
	}
	propagation.TraceContext{}.Inject(req.Context(), propagation.HeaderCarrier(req.Header))
	if json.Valid([]byte(r.Body)) {
		req.Header.Set("Content-Type", "application/json")
	}
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	for name, value := range r.Headers {
		req.Header.Set(name, value)
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
}

// send makes a connection, sends req on it once, and closes it.
func send(req *http.Request, r config.Request) (callAgain, error) {
	via, err := transportFor(r)
	if err != nil {
		return callAgain{}, err
	}
	conn, err := via.NewClientConn(req.Context(), req.URL.Scheme, address(req.URL))
	if err != nil {
		err = withoutQuotes(req.Context(), err)
		if isUnderWay := req.Header.Get(checkpointHeader) != ""; isUnderWay { // the service has gone between two steps
			err = cutoff.LostConnection(err)
		}
		return callAgain{}, err
	}
	defer conn.Close()
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return callAgain{}, cutoff.LostConnection(withoutQuotes(req.Context(), err))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		keepFailedReply(req.Context(), resp, conn)
	}
	if err := awaitSuccess(req.Context(), resp); err != nil || resp.StatusCode != http.StatusAccepted {
		return callAgain{}, err
	}
	return callAgain{resp.Header.Get(checkpointHeader), retryafter.Wait(resp.Header, time.Now())}, nil
}

// awaitSuccess reads a reply to its end, if its status is 2xx.
func awaitSuccess(ctx context.Context, resp *http.Response) error {
	status := strings.TrimSpace(fmt.Sprint("status ", resp.StatusCode, " ", http.StatusText(resp.StatusCode)))
	switch {
	case resp.StatusCode/100 == 3:
		return fmt.Errorf("%s: redirects are not followed, so give the final URL", status)
	case resp.StatusCode == http.StatusTooManyRequests, resp.StatusCode == http.StatusServiceUnavailable:
		return retry.NotBefore(retryafter.Wait(resp.Header, time.Now()), errors.New(status))
	case resp.StatusCode/100 != 2:
		return errors.New(status)
	}
	// However long the reply is, a service that is still sending is still at work.
	if _, err := io.Copy(runoutput.From(ctx), resp.Body); err != nil {
		return fmt.Errorf("%s, but the reply broke off: %w", status, cutoff.LostConnection(withoutQuotes(ctx, err)))
	}
	return nil
}

// keepFailedReply makes the run's output of as much of the body as comes soon.
func keepFailedReply(ctx context.Context, resp *http.Response, conn io.Closer) {
	output := runoutput.From(ctx)
	if output.Discards {
		return
	}
	giveUp := time.AfterFunc(failedReplyWait, func() { conn.Close() })
	defer giveUp.Stop()
	_, _ = io.Copy(output, io.LimitReader(resp.Body, maxReply)) // the status is the attempt's error
}

// address returns the host and port to connect to. An empty port stands for the scheme's.
func address(u *url.URL) string {
	host := u.Hostname()
	if ascii, err := idna.Lookup.ToASCII(host); err == nil { // it fails for IPv6, and for a name with '_'
		host = ascii
	}
	return net.JoinHostPort(host, u.Port())
}

// withoutQuotes drops what net/http quotes of a garbled reply, which may echo
// the request.
func withoutQuotes(ctx context.Context, err error) error {
	if err := ended(ctx); err != nil {
		return err
	}
	if before, _, found := strings.Cut(err.Error(), `"`); found {
		return errors.New(strings.TrimRight(before, ": "))
	}
	return err
}
