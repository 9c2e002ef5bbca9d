package postgres

import (
	"errors"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	errSyntax = errors.New("the DSN is neither a postgres:// URL nor keyword=value pairs; " +
		"in a URL, percent-encode a password's special characters, and in pairs, put it in single quotes")
	settingName = regexp.MustCompile(`^[\w.]+$`)
)

// parseDSN keeps the DSN out of its errors: pgx masks only the passwords that
// it can recognise, and a mistyped DSN is where it cannot.
func parseDSN(dsn string) (*pgx.ConnConfig, error) {
	dsn = strings.TrimSpace(dsn) // a secret often ends in a newline
	if dsn == "" {
		return nil, errors.New("the DSN is empty")
	}
	if strings.HasPrefix(dsn, "jdbc:") {
		return nil, errors.New(`the DSN is a JDBC URL; remove "jdbc:" from its start`)
	}
	// This parser drops the pool_* settings of a DSN that a service shares with us.
	pooled, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, withoutDSN(err)
	}
	config := pooled.ConnConfig
	if misread(dsn, config) {
		return nil, errSyntax
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "leadcron"
	}
	if config.ValidateConnect == nil {
		// A standby's reads are stale.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return config, nil
}

func withoutDSN(err error) error {
	parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errSyntax
	}
	parse.ConnString = ""
	reason, ok := strings.CutPrefix(parse.Error(), "cannot parse ``: ")
	if !ok || strings.HasPrefix(reason, "failed to parse as") { // its details quote the DSN
		return errSyntax
	}
	return errors.New("the DSN is not valid: " + reason)
}

// misread says that the tail of an unescaped password has passed for a host,
// database or setting, which the errors of a connection would print.
func misread(dsn string, c *pgx.ConnConfig) bool {
	for name := range c.RuntimeParams {
		if !settingName.MatchString(name) {
			return true
		}
	}
	return strings.Contains(c.Host, "@") && !strings.HasPrefix(c.Host, "/") ||
		strings.Contains(c.Database, "@") && strings.Contains(dsn, "/"+c.Database)
}
