package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10 * time.Second
)

// Environment looks up a variable, as [os.Getenv] does.
type Environment func(name string) string

// setting prefers the variable for traces to the one for all signals.
func (env Environment) setting(name string) string {
	return strings.TrimSpace(cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_"+name), env("OTEL_EXPORTER_OTLP_"+name)))
}

// AsksForExport reports whether an endpoint or an exporter is named, and not turned off.
func (env Environment) AsksForExport() bool {
	exporter := env("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(env("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(exporter, "none") {
		return false
	}
	return exporter != "" || env.setting("ENDPOINT") != ""
}

// NewClient names each variable that is wrong. It repeats no header or URL, and contacts nothing.
func (env Environment) NewClient() (*Client, error) {
	address, addressErr := env.url()
	headers, headersErr := env.headers()
	timeout, timeoutErr := env.timeout()
	secure, tlsErr := env.tls()
	if err := errors.Join(env.checkChoices(), addressErr, headersErr, timeoutErr, tlsErr); err != nil {
		return nil, err
	}
	c := &Client{url: address, headers: headers, timeout: timeout, gzip: env.setting("COMPRESSION") == "gzip"}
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

func (env Environment) checkChoices() error {
	var errs []error
	if exporter := env("OTEL_TRACES_EXPORTER"); exporter != "" && !strings.EqualFold(exporter, "otlp") {
		errs = append(errs, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q: want otlp or none", exporter))
	}
	if protocol := env.setting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		errs = append(errs, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q: want http/protobuf, which receivers serve on port 4318", protocol))
	}
	if compression := env.setting("COMPRESSION"); compression != "" && compression != "gzip" && compression != "none" {
		errs = append(errs, fmt.Errorf("OTEL_EXPORTER_OTLP_COMPRESSION is %.40q: want gzip or none", compression))
	}
	return errors.Join(errs...)
}

// url takes the endpoint for traces as it is, and adds the traces' path to the one for all signals.
func (env Environment) url() (string, error) {
	endpoint, err := url.Parse(cmp.Or(env.setting("ENDPOINT"), defaultEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not a URL such as http://collector:4318")
	}
	if env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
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

func (env Environment) timeout() (time.Duration, error) {
	text := env.setting("TIMEOUT")
	millis, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("OTEL_EXPORTER_OTLP_TIMEOUT is %.40q: want a number of milliseconds", text)
	}
	return cmp.Or(time.Duration(millis)*time.Millisecond, defaultTimeout), nil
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
