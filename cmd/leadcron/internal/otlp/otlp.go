// Package otlp sends spans over OTLP/HTTP, as the standard OTEL_EXPORTER_OTLP_ variables say.
//
// OpenTelemetry's own otlptracehttp links gRPC and a template engine, which add 7 MiB to the
// resident memory of every daemon, also of one that exports nothing. So this package is the
// transport, and OpenTelemetry's otlptrace does the encoding.
package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/retryafter"
)

const (
	maxRetryPause = 5 * time.Second
	maxReply      = 64 << 10
)

// Client implements otlptrace.Client.
type Client struct {
	url     string
	headers http.Header
	timeout time.Duration
	gzip    bool
	http    *http.Client
}

// Start does nothing, since each upload connects as needed.
func (c *Client) Start(context.Context) error { return nil }

// Stop closes the idle connections.
func (c *Client) Stop(context.Context) error {
	c.http.CloseIdleConnections()
	return nil
}

// UploadTraces sends one batch. It tries again until the timeout if the receiver is busy or out of reach.
// If the receiver takes only some spans, or takes all with a warning, that is an error too, and none is sent again.
func (c *Client) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := c.encode(spans)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	backoff := retry.Backoff{Max: maxRetryPause}
	for {
		err := c.post(ctx, body)
		passing, mayPass := errors.AsType[passingFault](err)
		if !mayPass || !retry.Sleep(ctx, max(backoff.Next(), passing.retryAfter)) {
			return err
		}
	}
}

// encode uses TracesData, which has the fields of the service's request without its gRPC stubs.
func (c *Client) encode(spans []*tracepb.ResourceSpans) ([]byte, error) {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil || !c.gzip {
		return body, err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(body) // Close returns any error
	err = packer.Close()
	return packed.Bytes(), err
}

// passingFault is one after which the protocol asks for another try.
type passingFault struct {
	error
	retryAfter time.Duration
}

func (c *Client) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.headers.Clone()
	reply, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its URL may hold a secret
		return passingFault{error: fmt.Errorf("sending spans to %s: %w", request.URL.Host, failure.Err)}
	} else if err != nil {
		return err
	}
	defer reply.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(reply.Body, maxReply)) // the status counts, even if the body is cut off
	if reply.StatusCode/100 == 2 {
		if err := partialSuccess(answer); err != nil {
			return fmt.Errorf("sending spans to %s: %w", request.URL.Host, err)
		}
		return nil
	}
	refusal := fmt.Errorf("sending spans to %s: status %d %s", request.URL.Host, reply.StatusCode, http.StatusText(reply.StatusCode))
	switch reply.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return passingFault{refusal, retryafter.Wait(reply.Header, time.Now())}
	}
	return refusal
}
