package postgres

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leadcron/leadcron/internal/pgdsn"
)

// No test here connects, or looks up a name.

func TestHostaddrIsDialledAndTheHostIsVerified(t *testing.T) {
	t.Setenv("PGHOST", "")
	for dsn, want := range map[string]string{
		"hostaddr=127.0.0.2 sslmode=verify-full":                                 "[127.0.0.2 as 127.0.0.2]",
		"postgres://u@:1/db?hostaddr=::1&sslmode=verify-full":                    "[::1 as ::1]",
		"postgres:///db?hostaddr=127.0.0.2,127.0.0.3&port=1,2&sslmode=prefer":    "[127.0.0.2 as  127.0.0.3 as ]",
		"host=a,b hostaddr=127.0.0.2,127.0.0.3 sslmode=verify-full":              "[127.0.0.2 as a 127.0.0.3 as b]",
		"postgres://a,a/db?hostaddr=127.0.0.2,127.0.0.3&sslmode=prefer":          "[127.0.0.2 as a 127.0.0.3 as a]",
		"postgres://a,b/db?hostaddr=,127.0.0.3&sslmode=verify-full&keepalives=1": "[looked-up as a 127.0.0.3 as b]",
	} {
		s, err := parseDSN(dsn)
		if err != nil {
			t.Errorf("%s: %v", dsn, err)
			continue
		}
		s.LookupFunc = func(context.Context, string) ([]string, error) { return []string{"looked-up"}, nil }
		var got []string
		for _, h := range s.hosts() {
			if network, _ := pgconn.NetworkAddress(h.name, h.port); network == "unix" {
				t.Fatalf("%s leads to a local socket", dsn)
			}
			for _, found := range new(dialer).try(t.Context(), s, target{host: h}).ips {
				got = append(got, found.ip+" as "+h.ways[0].TLSConfig.ServerName)
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s leads to %v; want %s", dsn, got, want)
		}
	}
}

func TestRotatedDSNMayNotChangeItsHostaddr(t *testing.T) {
	first, err := parseDSN("host=a hostaddr=127.0.0.2")
	if err != nil {
		t.Fatal(err)
	}
	if err := new(dialer).setDSN("host=a hostaddr=127.0.0.3", first); err == nil {
		t.Error("another server was accepted")
	}
}

func TestKeepaliveSettingsReachTheDialer(t *testing.T) {
	d := dialerOf(pgdsn.Settings{"keepalives_idle": "30", "keepalives_interval": "5", "keepalives_count": "2"}, time.Minute)
	if want := (net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 5 * time.Second, Count: 2}); d.KeepAliveConfig != want || d.Timeout != time.Minute {
		t.Errorf("the dialer is %+v", d)
	}
	if d := dialerOf(pgdsn.Settings{"keepalives": "0"}, 0); d.KeepAlive >= 0 || d.KeepAliveConfig.Enable {
		t.Errorf("with keepalives=0 the dialer is %+v", d)
	}
}

func TestSettingThatCannotBeHonouredIsNamedWhereverItIsGiven(t *testing.T) {
	services := filepath.Join(t.TempDir(), "services")
	if err := os.WriteFile(services, []byte("[strict]\nhost=127.0.0.1\ngssencmode=require\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for dsn, want := range map[string]string{
		"host=127.0.0.1 sslcrl=hunter2":                            "sslcrl",
		"host=/tmp hostaddr=127.0.0.1 sslmode=require":             "hostaddr",
		"service=strict servicefile=" + filepath.ToSlash(services): "gssencmode",
	} {
		if _, err := New(dsn, "world"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v; want an error that names %s", dsn, err, want)
		}
	}
}

// The config is checked without pgx, and must not refuse what the backend would take.
func FuzzParseTakesWhatPgxTakes(f *testing.F) {
	for _, dsn := range []string{
		"a=1 b = 'x y' c=\\'z d=", `a='\'' b=x'y c='1'd=2 e=\`, "a= b=2", "a=''\tb=\\ ", "a=1\vb=2",
		"postgres://u:p?x@127.0.0.1/db?a=1+2&b=%20&", "postgresql://127.0.0.1?a= 1 ", "postgres://[::1]:1/?", "postgres://",
	} {
		f.Add(dsn)
	}
	f.Fuzz(func(t *testing.T, dsn string) {
		dsn = strings.TrimSpace(dsn)
		// These keys name no file for pgx to read.
		config, err := pgconn.ParseConfigWithOptions(dsn, pgconn.ParseConfigOptions{
			ConnStringAllowedKeys: []string{"a", "b", "c", "d", "e", "host", "port", "user", "password", "dbname"},
		})
		if err != nil || dsn == "" {
			t.Skip()
		}
		got, err := pgdsn.Parse(dsn)
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			if err != nil || got[name] != config.RuntimeParams[name] {
				t.Fatalf("%q has %q, %v; pgx reads %q", dsn, got, err, config.RuntimeParams)
			}
		}
	})
}
