//go:build unix

package postgres_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/internal/backend"
)

func TestSettingsThatPsqlTakesConnect(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	dsns := []string{
		server.DSN() + "&hostaddr=127.0.0.1",
		server.DSNAt(server.Addr(), server.Addr()) + "&hostaddr=127.0.0.1,127.0.0.1&sslmode=prefer",
		server.PgBouncer(t, 1) + "&keepalives=1&tcp_user_timeout=5000",
	}
	for _, settings := range []string{
		"keepalives=0", "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3", "tcp_user_timeout=5000",
		"gssencmode=disable", "gssencmode=prefer&gsslib=gssapi&gssdelegation=0", "sslcompression=0", "requiressl=0", "sslcrl=",
		"ssl_min_protocol_version=TLSv1.2&ssl_max_protocol_version=TLSv1.3", "load_balance_hosts=random",
		"fallback_application_name=billing", "client_encoding=auto", "replication=false",
	} {
		dsns = append(dsns, server.DSN()+"&"+settings)
	}
	for i, dsn := range dsns {
		if _, err := open(t, dsn, fmt.Sprint("role", i)).Ledger.Swap(t.Context(), backend.Missing, []byte("1")); err != nil {
			_, rest, _ := strings.Cut(dsn, "@")
			t.Errorf("%s: %v", rest, err)
		}
	}
}

func TestLeastVersionOfTLSIsHeeded(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	server.Set(t, "ssl_max_protocol_version", "TLSv1.2")
	cert, key := server.RequireCertificate(t)
	_, port, err := net.SplitHostPort(server.Addr())
	must(t, err)
	load := func(settings string) error {
		dsn := fmt.Sprintf("host=127.0.0.1 user=postgres port=%s sslmode=verify-full sslrootcert=%[2]s sslcert=%[2]s sslkey=%s %s", port, cert, key, settings)
		_, err := open(t, dsn, "world").Lock.Load(t.Context())
		return err
	}
	must(t, load("hostaddr=127.0.0.1 ssl_min_protocol_version=TLSv1.2"))
	wantError(t, load("ssl_min_protocol_version=TLSv1.3"), "protocol version")
}
