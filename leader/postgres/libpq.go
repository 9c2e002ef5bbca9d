package postgres

import (
	"cmp"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/pgdsn"
)

// This file makes a DSN mean what it does to psql, where pgx differs.

// passwordFor returns a host's own entry in the passfile. pgx reads only that of the
// first host, which stays the password of any host that has none.
func (s *settings) passwordFor(h host) string {
	if h.name == s.Host && h.port == s.Port {
		return s.Password
	}
	alone, err := pgconn.ParseConfig(pgdsn.With(pgdsn.With(s.dsn, "host", h.name), "port", strconv.Itoa(int(h.port))))
	if err != nil {
		return s.Password // a file has changed since the DSN was read, and the next try reports it
	}
	return cmp.Or(alone.Password, s.Password)
}

// withHostOfAddress lets hostaddr stand for the host if nothing names one. pgx would
// otherwise take a local socket, and set up no TLS.
func withHostOfAddress(dsn string, given pgdsn.Settings) string {
	if cmp.Or(given["host"], os.Getenv("PGHOST"), given["service"], os.Getenv("PGSERVICE")) != "" {
		return dsn
	}
	return pgdsn.With(dsn, "host", given["hostaddr"])
}

// applyLibpqSettings takes them out of those for the server. They may come from a service file too.
func (s *settings) applyLibpqSettings() error {
	libpq := pgdsn.TakeForClient(s.RuntimeParams)
	if err := libpq.Check(); err != nil {
		return err
	}
	s.RuntimeParams["application_name"] = cmp.Or(s.RuntimeParams["application_name"], libpq["fallback_application_name"], "leadcron")
	s.DialFunc = dialerOf(libpq, s.ConnectTimeout).DialContext
	for _, way := range s.ways() {
		if way.TLSConfig != nil {
			way.TLSConfig.MinVersion = pgdsn.TLSVersion(libpq["ssl_min_protocol_version"])
			way.TLSConfig.MaxVersion = pgdsn.TLSVersion(libpq["ssl_max_protocol_version"])
		}
	}
	if libpq["hostaddr"] == "" {
		return nil
	}
	return s.pairAddresses(strings.Split(libpq["hostaddr"], ","))
}

// dialerOf leaves the keep-alive settings that are not given, or are 0, to Go's defaults.
func dialerOf(libpq pgdsn.Settings, timeout time.Duration) *net.Dialer {
	number := func(name string) int {
		n, _ := strconv.Atoi(libpq[name]) // it is checked, or empty
		return max(n, 0)
	}
	if libpq["keepalives"] == "0" {
		return &net.Dialer{Timeout: timeout, KeepAlive: -1}
	}
	return &net.Dialer{Timeout: timeout, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   true,
		Idle:     time.Duration(number("keepalives_idle")) * time.Second,
		Interval: time.Duration(number("keepalives_interval")) * time.Second,
		Count:    number("keepalives_count"),
	}}
}

// pairAddresses gives each host its address, in the DSN's order.
func (s *settings) pairAddresses(addresses []string) error {
	ways, waysOfHost := s.ways(), 1
	if len(ways) > 1 && (ways[0].TLSConfig == nil) != (ways[1].TLSConfig == nil) {
		waysOfHost = 2 // with TLS and without
	}
	if len(ways) != waysOfHost*len(addresses) {
		return pgdsn.ErrHostaddr
	}
	s.addresses = map[string][]string{}
	for i, address := range addresses {
		way := ways[i*waysOfHost]
		if network, _ := pgconn.NetworkAddress(way.Host, way.Port); network == "unix" {
			return pgdsn.ErrHostaddr
		}
		if name := (host{name: way.Host, port: way.Port}).String(); address != "" {
			s.addresses[name] = append(s.addresses[name], address)
		}
	}
	return nil
}
