package pgdsn

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheckNamesTheSettingAndNeverItsValue(t *testing.T) {
	for dsn, want := range map[string]string{
		"host=a gssencmode=require":               "gssencmode",
		"postgres://a/db?sslcrl=hunter2":          "sslcrl",
		"postgres://a/db?keepalives_idle=hunter2": "keepalives_idle is not a whole number",
		"hostaddr=hunter2":                        "hostaddr is not a list of IP addresses",
		"postgres://a,b/db?hostaddr=127.0.0.1":    "one address for each host",
		"ssl_min_protocol_version=hunter2":        "ssl_min_protocol_version",
		"requiressl=1":                            "write sslmode=require",
		"postgres://a/db?ssl=false":               "write sslmode",
		"sslmode=hunter2":                         "sslmode is not one of",
	} {
		s, err := Parse(dsn)
		if err == nil {
			err = s.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v; want an error with %q", dsn, err, want)
		}
	}
}

func TestUnknownHasOnlyWhatNoClientReadsAndTheServerMayLack(t *testing.T) {
	s, err := Parse("postgres://u:p@a/db?sslmode=require&keepalives=1&pool_max_conns=4&TimeZone=UTC&app.tenant=1&sslmod=require&pgbouncer=true")
	if got := fmt.Sprint(s.Unknown()); err != nil || s.Check() != nil || got != "[pgbouncer sslmod]" {
		t.Errorf("got %s, %v, %v", got, err, s.Check())
	}
}
