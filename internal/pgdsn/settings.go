package pgdsn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// This file knows the settings of libpq, which psql takes. pgx reads only some of
// them, and would send the others to the server, which then refuses the connection.

// A rule returns what is wrong with a setting's value, which is not empty.
type rule func(value string) error

var tlsVersions = map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}

// TLSVersion reads a value of ssl_min_protocol_version or ssl_max_protocol_version. It returns 0 for any other text.
func TLSVersion(value string) uint16 { return tlsVersions[strings.ToLower(value)] }

// besidePgx has the settings of libpq that pgx does not read.
var besidePgx = map[string]rule{
	// The backend carries these out.
	"hostaddr":                  ipAddresses,
	"keepalives":                wholeNumber,
	"keepalives_idle":           wholeNumber,
	"keepalives_interval":       wholeNumber,
	"keepalives_count":          wholeNumber,
	"ssl_min_protocol_version":  tlsVersion,
	"ssl_max_protocol_version":  tlsVersion,
	"fallback_application_name": anything,

	// These change nothing that matters: each request has a timeout of its own and goes to
	// the primary, and no connection uses GSSAPI or compression.
	"tcp_user_timeout":   wholeNumber,
	"load_balance_hosts": oneOf("disable", "random"),
	"gsslib":             anything,
	"gssdelegation":      anything,
	"sslcompression":     anything,

	// To ignore these would give less safety than was asked for, or another kind of connection.
	"gssencmode":          unsupportedBut("use sslmode for encryption", "disable", "prefer"),
	"requiressl":          unsupportedBut("write sslmode=require", "0"),
	"replication":         unsupportedBut("remove it", "0", "false", "no", "off"),
	"sslcrl":              unsupportedBut("no list of revoked certificates can be checked"),
	"sslcrldir":           unsupportedBut("no list of revoked certificates can be checked"),
	"sslkeylogfile":       unsupportedBut("remove it"),
	"requirepeer":         unsupportedBut("the server's user cannot be checked"),
	"scram_client_key":    unsupportedBut("give a password"),
	"scram_server_key":    unsupportedBut("give a password"),
	"oauth_issuer":        unsupportedBut("give a password or a certificate"),
	"oauth_client_id":     unsupportedBut("give a password or a certificate"),
	"oauth_client_secret": unsupportedBut("give a password or a certificate"),
	"oauth_scope":         unsupportedBut("give a password or a certificate"),
}

// inPgx has the settings that pgx reads. Those of its pool begin with "pool_".
var inPgx = map[string]rule{
	"sslmode":              oneOf("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
	"sslcertmode":          oneOf("disable", "allow", "require"),
	"channel_binding":      oneOf("disable", "prefer", "require"),
	"target_session_attrs": oneOf("any", "read-write", "read-only", "primary", "standby", "prefer-standby"),
	"connect_timeout":      wholeNumber,
	"ssl":                  unsupportedBut("write sslmode", "true"),

	"host": anything, "port": anything, "dbname": anything, "database": anything, "user": anything, "password": anything,
	"passfile": anything, "service": anything, "servicefile": anything, "require_auth": anything, "krbspn": anything, "krbsrvname": anything,
	"sslkey": anything, "sslcert": anything, "sslrootcert": anything, "sslpassword": anything, "sslsni": anything, "sslnegotiation": anything,
	"min_protocol_version": anything, "max_protocol_version": anything,
	"statement_cache_capacity": anything, "description_cache_capacity": anything, "default_query_exec_mode": anything,
}

// usualOfServer has settings that are sent to the server, and that it is known to take.
var usualOfServer = []string{
	"options", "application_name", "client_encoding", "search_path", "timezone", "datestyle", "synchronous_commit",
	"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "default_transaction_isolation",
}

// ErrHostaddr is for addresses that cannot be paired with the hosts.
var ErrHostaddr = errors.New("the DSN's hostaddr must have one address for each host, and no host may be a socket's directory")

// Check names each setting with which no connection could be made.
func (s Settings) Check() error {
	var errs []error
	if hosts, addresses := s["host"], s["hostaddr"]; hosts != "" && addresses != "" && strings.Count(hosts, ",") != strings.Count(addresses, ",") {
		errs = append(errs, ErrHostaddr)
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if check := ruleFor(name); check != nil && s[name] != "" {
			if err := check(s[name]); err != nil {
				errs = append(errs, fmt.Errorf("the DSN's %s %w", name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func ruleFor(name string) rule {
	if check := besidePgx[name]; check != nil {
		return check
	}
	return inPgx[name]
}

// Unknown names the settings that only the server can judge. It refuses the connection
// unless it has a parameter of that name. A name with a dot is always allowed.
func (s Settings) Unknown() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		isKnown := ruleFor(name) != nil || strings.HasPrefix(name, "pool_") || slices.Contains(usualOfServer, strings.ToLower(name))
		if !isKnown && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

// TakeForClient removes libpq's own settings from those that pgx would send to the server, and returns them.
func TakeForClient(forServer map[string]string) Settings {
	taken := Settings{}
	for name, value := range forServer {
		// libpq works out "auto" from the locale. The backend's text suits any encoding.
		if besidePgx[name] != nil || name == "client_encoding" && value == "auto" {
			taken[name] = value
			delete(forServer, name)
		}
	}
	return taken
}

func anything(string) error { return nil }

func wholeNumber(value string) error {
	if _, err := strconv.ParseInt(value, 10, 32); err != nil {
		return errors.New("is not a whole number")
	}
	return nil
}

// ipAddresses allows an empty one, which leaves that host to be looked up.
func ipAddresses(value string) error {
	for address := range strings.SplitSeq(value, ",") {
		if _, err := netip.ParseAddr(address); err != nil && address != "" {
			return errors.New("is not a list of IP addresses; a name belongs in host")
		}
	}
	return nil
}

func tlsVersion(value string) error {
	if TLSVersion(value) == 0 {
		return errors.New("is not one of TLSv1, TLSv1.1, TLSv1.2, TLSv1.3")
	}
	return nil
}

func oneOf(choices ...string) rule {
	return func(value string) error {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("is not one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

// unsupportedBut allows only the values that turn a feature off.
func unsupportedBut(advice string, harmless ...string) rule {
	return func(value string) error {
		if !slices.Contains(harmless, value) {
			return fmt.Errorf("asks for what leadcron does not support: %s", advice)
		}
		return nil
	}
}
