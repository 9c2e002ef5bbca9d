package faulty

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

// Transport is the process's way to another server, with the faults of its way to the backend.
// A reply's body may be a stream, which stands still while the process is frozen or cut off.
func (p *Process) Transport(server http.RoundTripper) http.RoundTripper { return transport{p, server} }

type transport struct {
	process *Process
	server  http.RoundTripper
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	reply, err := request(r.Context(), t.process, t.process.fate, func(context.Context) (*http.Response, error) {
		arrived := r.Clone(r.Context())
		arrived.Body = io.NopCloser(bytes.NewReader(body))
		return t.server.RoundTrip(arrived)
	})
	if err != nil {
		return nil, err
	}
	reply.Body = stream{reply.Body, t.process, r}
	return reply, nil
}

type stream struct {
	io.ReadCloser
	process *Process
	request *http.Request
}

func (s stream) Read(into []byte) (int, error) {
	n, err := s.ReadCloser.Read(into)
	if err := s.process.await(s.request.Context(), s.process.cut.is(false)); err != nil {
		return 0, err
	}
	return n, err
}
