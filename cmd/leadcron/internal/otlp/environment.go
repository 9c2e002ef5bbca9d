package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10 * time.Second

	forTraces     = "OTEL_EXPORTER_OTLP_TRACES_"
	forAllSignals = "OTEL_EXPORTER_OTLP_"
)

// Environment looks up a variable, as [os.Getenv] does.
type Environment func(name string) string

// setting prefers the variable for traces to the one for all signals.
func (env Environment) setting(name string) string {
	return cmp.Or(strings.TrimSpace(env(forTraces+name)), strings.TrimSpace(env(forAllSignals+name)))
}

// AsksForExport reports whether an endpoint or an exporter is named, and not turned off.
func (env Environment) AsksForExport() bool {
	exporter := strings.TrimSpace(env("OTEL_TRACES_EXPORTER"))
	if isOneOf(env("OTEL_SDK_DISABLED"), "true") || isOneOf(exporter, "none") {
		return false
	}
	return exporter != "" || env.setting("ENDPOINT") != ""
}

// WithoutBadValues returns an environment in which each unknown choice and each timeout that is no
// number is unset, and a warning for each. OpenTelemetry's specification asks for that.
func (env Environment) WithoutBadValues() (_ Environment, warnings []error) {
	ignored := map[string]bool{}
	check := func(name, want string, isGood func(string) bool) {
		if value := strings.TrimSpace(env(name)); value != "" && !isGood(value) {
			ignored[name] = true
			warnings = append(warnings, fmt.Errorf("%s is %.40q: want %s", name, value, want))
		}
	}
	check("OTEL_SDK_DISABLED", "true or false", func(v string) bool { return isOneOf(v, "true", "false") })
	check("OTEL_TRACES_EXPORTER", "otlp or none", func(v string) bool { return isOneOf(v, "otlp", "none") })
	for _, prefix := range []string{forTraces, forAllSignals} {
		// NewClient refuses grpc: its endpoint is no place to send HTTP requests to.
		check(prefix+"PROTOCOL", "http/protobuf", func(v string) bool { return isOneOf(v, "http/protobuf", "grpc") })
		check(prefix+"COMPRESSION", "gzip or none", func(v string) bool { return isOneOf(v, "gzip", "none") })
		check(prefix+"TIMEOUT", "a number of milliseconds", func(v string) bool {
			_, err := parseTimeout(v)
			return err == nil
		})
	}
	return func(name string) string {
		if ignored[name] {
			return ""
		}
		return env(name)
	}, warnings
}

// isOneOf compares in any case.
func isOneOf(value string, choices ...string) bool {
	return slices.Contains(choices, strings.ToLower(strings.TrimSpace(value)))
}

// NewClient names each variable without which no span could arrive, if it is wrong.
// It repeats no header or URL, and contacts nothing.
func (env Environment) NewClient() (*Client, error) {
	address, addressErr := env.url()
	headers, headersErr := env.headers()
	secure, tlsErr := env.tls()
	if err := errors.Join(env.checkProtocol(), addressErr, headersErr, tlsErr); err != nil {
		return nil, err
	}
	c := &Client{url: address, headers: headers, timeout: env.timeout(), gzip: isOneOf(env.setting("COMPRESSION"), "gzip")}
	c.headers.Set("Content-Type", "application/x-protobuf")
	if c.gzip {
		c.headers.Set("Content-Encoding", "gzip")
	}
	c.http = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		// A redirect could carry the headers' secrets elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

func (env Environment) checkProtocol() error {
	if isOneOf(env.setting("PROTOCOL"), "grpc") {
		return errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc: want http/protobuf, which receivers serve on port 4318")
	}
	return nil
}

// url takes the endpoint for traces as it is, and adds the traces' path to the one for all signals.
func (env Environment) url() (string, error) {
	endpoint, err := url.Parse(cmp.Or(env.setting("ENDPOINT"), defaultEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not a URL such as http://collector:4318")
	}
	if strings.TrimSpace(env(forTraces+"ENDPOINT")) == "" {
		endpoint = endpoint.JoinPath("v1", "traces")
	}
	return endpoint.String(), nil
}

func (env Environment) headers() (http.Header, error) {
	headers := http.Header{"User-Agent": {"leadcron"}}
	for pair := range strings.SplitSeq(env.setting("HEADERS"), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS is not a list such as name=value,other=with%20space")
		}
		headers.Set(name, value)
	}
	return headers, nil
}

func (env Environment) timeout() time.Duration {
	timeout, err := parseTimeout(env.setting("TIMEOUT"))
	if err != nil {
		return defaultTimeout
	}
	return timeout
}

// parseTimeout reads milliseconds, where 0 means no limit.
func parseTimeout(text string) (time.Duration, error) {
	millis, err := strconv.ParseUint(text, 10, 31)
	return time.Duration(cmp.Or(millis, math.MaxInt32)) * time.Millisecond, err
}

func (env Environment) tls() (*tls.Config, error) {
	config := &tls.Config{}
	if path := env.setting("CERTIFICATE"); path != "" {
		authorities, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %s has no certificate in PEM", path)
		}
	}
	if certificate, key := env.setting("CLIENT_CERTIFICATE"), env.setting("CLIENT_KEY"); certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
