package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/leadcron/leadcron/internal/pgdsn"
)

var settingName = regexp.MustCompile(`^[\w.]+$`)

// settings is what a DSN says, with the environment and the files that it names.
type settings struct {
	*pgconn.Config
	dsn string
	// schema is the config's leader.schema, or empty.
	schema string
	// addresses has the DSN's hostaddr, by host and port. Such a host is not looked up.
	addresses map[string][]string
}

// parseDSN reads the passfile and the certificates anew at each call. It keeps
// the DSN out of its errors: pgx masks only the passwords that it can
// recognise, and a mistyped DSN is where it cannot.
func parseDSN(dsn string) (*settings, error) {
	dsn = strings.TrimSpace(dsn) // a secret often ends in a newline
	given, err := pgdsn.Parse(dsn)
	if err != nil {
		return nil, err
	}
	if err := given.Check(); err != nil {
		return nil, err
	}
	// This parser drops the pool_* settings of a DSN that a service shares with us.
	pooled, err := pgxpool.ParseConfig(withHostOfAddress(dsn, given))
	if err != nil {
		return nil, withoutDSN(err)
	}
	config := &pooled.ConnConfig.Config
	if misread(dsn, config) {
		return nil, pgdsn.ErrSyntax
	}
	s := &settings{Config: config, dsn: dsn, schema: config.RuntimeParams[pgdsn.SchemaSetting]}
	delete(config.RuntimeParams, pgdsn.SchemaSetting)
	if err := s.applyLibpqSettings(); err != nil {
		return nil, err
	}
	return s, nil
}

// host is one entry of a DSN's list of hosts.
type host struct {
	name string
	port uint16
	// ways are tried in turn. With sslmode=prefer there are two, with TLS and without.
	ways []*pgconn.FallbackConfig
}

func (h host) String() string { return net.JoinHostPort(h.name, strconv.Itoa(int(h.port))) }

// ways returns those of all hosts, in the DSN's order.
func (s *settings) ways() []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: s.Host, Port: s.Port, TLSConfig: s.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, s.Fallbacks...)
}

// hosts returns the hosts in the DSN's order.
func (s *settings) hosts() []host {
	var hosts []host
	for _, way := range s.ways() {
		i := slices.IndexFunc(hosts, func(h host) bool { return h.name == way.Host && h.port == way.Port })
		if i < 0 {
			i = len(hosts)
			hosts = append(hosts, host{name: way.Host, port: way.Port})
		}
		hosts[i].ways = append(hosts[i].ways, way)
	}
	return hosts
}

// namesSearchPath reports whether the search path comes from the client, and
// so does not depend on the user.
func (s *settings) namesSearchPath() bool {
	return s.RuntimeParams["search_path"] != "" || strings.Contains(s.RuntimeParams["options"], "search_path")
}

// location says where the records are, and holds no secret.
func (s *settings) location(schema string) string {
	var hosts []string
	for _, h := range s.hosts() {
		name := h.String()
		if addresses := s.addresses[name]; addresses != nil {
			name += " (" + strings.Join(addresses, " ") + ")"
		}
		hosts = append(hosts, name)
	}
	// With no database named, the server takes the user's name.
	location := fmt.Sprintf("database %s at %s", cmp.Or(s.Database, s.User), strings.Join(hosts, ","))
	if schema := cmp.Or(schema, s.RuntimeParams["search_path"]); schema != "" {
		return "schema " + schema + " of " + location
	}
	return location
}

// samePlaceAs reports whether both name the same hosts, database and schema.
func (s *settings) samePlaceAs(other *settings) bool {
	return s.location(s.schema) == other.location(other.schema) &&
		s.namesSearchPath() == other.namesSearchPath() &&
		(!s.namesSearchPath() || s.RuntimeParams["options"] == other.RuntimeParams["options"])
}

func withoutDSN(err error) error {
	parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return pgdsn.ErrSyntax
	}
	parse.ConnString = ""
	reason, ok := strings.CutPrefix(parse.Error(), "cannot parse ``: ")
	if !ok || strings.HasPrefix(reason, "failed to parse as") { // its details quote the DSN
		return pgdsn.ErrSyntax
	}
	return errors.New("the DSN is not valid: " + reason)
}

// misread says that the tail of an unescaped password has passed for a host,
// database or setting, which the errors of a connection would print.
func misread(dsn string, c *pgconn.Config) bool {
	for name := range c.RuntimeParams {
		if !settingName.MatchString(name) {
			return true
		}
	}
	hosts := []string{c.Host}
	for _, fallback := range c.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	for _, name := range hosts {
		if strings.Contains(name, "@") && !strings.HasPrefix(name, "/") {
			return true
		}
	}
	return strings.Contains(c.Database, "@") && strings.Contains(dsn, "/"+c.Database)
}
