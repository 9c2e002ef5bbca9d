package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/leadcron/leadcron/scheduler"
)

// This file makes the requests of --url.

const tokenVariable = "LEADCRON_TOKEN"

// apiService is a service that is reached through one replica.
type apiService struct {
	base  *url.URL
	token string
	// roles has the main one first. role is empty unless requests are for one of them alone.
	roles []string
	role  string
}

func newAPIService(address, token string) (apiService, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "" {
		return apiService{}, errors.New("--url must be a replica's address, such as http://localhost:8080")
	}
	base.Fragment = "" // as in a link to the status page
	return apiService{base: base, token: strings.TrimSpace(token)}, nil
}

// apiRequest is one call. path follows /api/v1.
type apiRequest struct {
	method string
	path   []string
	// query leaves out the values that are empty.
	query map[string]string
	key   string
	body  []byte
}

// noRedirects keeps a change from being sent again as a read, whose success would be taken for its own.
var noRedirects = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// call returns the answer's JSON as a T.
func call[T any](ctx context.Context, s apiService, r apiRequest) (answer T, _ error) {
	request, err := s.newRequest(ctx, r)
	if err != nil {
		return answer, err
	}
	response, err := noRedirects.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return answer, s.refusal(response)
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("the answer of %s is not leadcron's: %w", s.base.Redacted(), err)
	}
	return answer, nil
}

func (s apiService) newRequest(ctx context.Context, r apiRequest) (*http.Request, error) {
	target := s.base.JoinPath("api", "v1")
	for _, part := range r.path {
		if strings.Trim(part, ".") == "" { // it would lead to another route
			return nil, fmt.Errorf("%w %q", scheduler.ErrUnknownJob, part)
		}
		target = target.JoinPath(url.PathEscape(part))
	}
	query := url.Values{}
	for name, value := range r.query {
		if value != "" {
			query.Set(name, value)
		}
	}
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	if r.key != "" {
		request.Header.Set("Idempotency-Key", r.key)
	}
	return request, nil
}

// apiError has a replica's words, and matches the error that the backend would have given.
type apiError struct {
	text string
	kind error
}

func (e apiError) Error() string { return e.text }
func (e apiError) Unwrap() error { return e.kind }

func (s apiService) refusal(response *http.Response) error {
	var body struct {
		Error string `json:"error"`
	}
	switch err := json.NewDecoder(response.Body).Decode(&body); {
	case err != nil || body.Error == "":
		return fmt.Errorf("%s answers with status %d: it is not a leadcron replica, or one of an earlier release", s.base.Redacted(), response.StatusCode)
	case response.StatusCode == http.StatusUnauthorized && strings.Contains(body.Error, "http.anonymous"): // no token would help
		return usageError{fmt.Errorf("%s: %s", s.base.Redacted(), body.Error)}
	case response.StatusCode == http.StatusUnauthorized && s.token == "":
		return usageError{fmt.Errorf("%s wants its http.token: set %s", s.base.Redacted(), tokenVariable)}
	case response.StatusCode == http.StatusUnauthorized:
		return usageError{fmt.Errorf("%s is not the http.token of %s", tokenVariable, s.base.Redacted())}
	case response.StatusCode == http.StatusBadRequest:
		return apiError{body.Error, scheduler.ErrBadRequest}
	case strings.Contains(body.Error, scheduler.ErrUnknownJob.Error()):
		return apiError{body.Error, scheduler.ErrUnknownJob}
	case strings.Contains(body.Error, scheduler.ErrSkipped.Error()):
		return apiError{body.Error, scheduler.ErrSkipped}
	}
	return errors.New(body.Error)
}
