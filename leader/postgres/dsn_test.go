package postgres

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/pgdsn"
)

// The tests that need a server are in the e2e module.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBadDSNIsExplainedWithoutItsPassword(t *testing.T) {
	for dsn, want := range map[string]string{
		" \n":                                    "is empty",
		"postgres://u:hunter2@127.0.0.1:port/db": "invalid port",
		"postgres://u:hunter2@127.0.0.1/db?sslmode=maybe":        "sslmode",
		"postgres://u:hunter2%zz@127.0.0.1/db":                   "percent-encode",
		"postgres://u:a@hunter2@127.0.0.1/db":                    "percent-encode",
		"postgres://u:1/hunter2@127.0.0.1/db":                    "percent-encode",
		"postgres://u:hunter2/a@127.0.0.1/db":                    "invalid port",
		"postgres:/u:hunter2@127.0.0.1/db":                       "postgres://",
		"postgres://u:a@b,hunter2@127.0.0.1/db":                  "percent-encode",
		"mysql://u:hunter2@127.0.0.1/db?tls=true":                "postgres://",
		"jdbc:postgresql://127.0.0.1/db?user=u&password=hunter2": "JDBC",
		"host=127.0.0.1 password = hunter2 port=x":               "invalid port",
		"host=127.0.0.1 password='hunter2":                       "single quotes",
		"password=a hunter2 host=127.0.0.1":                      "single quotes",
	} {
		_, err := New(dsn, "world")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v; want an error with %q and no password", dsn, err, want)
		}
	}
}

func TestDSNsInTheirUsualFormsMeanTheSame(t *testing.T) {
	for _, dsn := range []string{
		"postgres://me%40corp:p%40ss@127.0.0.1/db%40x",
		"postgresql://me%40corp:p%40ss@127.0.0.1/db%40x\r\n",
		"postgres://127.0.0.1/db%40x?user=me@corp&password=p@ss&pool_max_conns=50",
		"host=127.0.0.1 user=me@corp password='p@ss' dbname=db@x\n",
	} {
		c, err := parseDSN(dsn)
		if err != nil {
			t.Errorf("%q: %v", dsn, err)
		} else if c.Host != "127.0.0.1" || c.User != "me@corp" || c.Password != "p@ss" || c.Database != "db@x" || c.RuntimeParams["pool_max_conns"] != "" {
			t.Errorf("%q: host %q, user %q, password %q, database %q, settings %v", dsn, c.Host, c.User, c.Password, c.Database, c.RuntimeParams)
		}
	}
}

func TestBadRoleIsRefused(t *testing.T) {
	if _, err := New("postgres://127.0.0.1/db", "a'b"); err == nil || !strings.Contains(err.Error(), `role "a'b"`) {
		t.Fatalf("got %v; want an error that names the role", err)
	}
}

func TestSchemaTravelsInADSNOfAnyForm(t *testing.T) {
	const schema = `it's a \ "b"+c&d=e%`
	for dsn, password := range map[string]string{
		"postgres://u:p@127.0.0.1":                     "p",
		"postgres://u:p?q@127.0.0.1/db\n":              "p?q",
		"postgres://u:p@127.0.0.1/db?":                 "p",
		"postgres://u:p@127.0.0.1/db?sslmode=disable&": "p",
		"postgresql://127.0.0.1/db?password=p@q":       "p@q",
		"postgres://127.0.0.1?password=p/q":            "p/q",
		"host=127.0.0.1 password=p dbname=":            "p",
	} {
		s, err := parseDSN(pgdsn.WithSchema(dsn, schema))
		if err != nil {
			t.Errorf("%q: %v", dsn, err)
		} else if s.schema != schema || s.Host != "127.0.0.1" || s.Password != password || s.RuntimeParams[pgdsn.SchemaSetting] != "" {
			t.Errorf("%q: schema %q, host %q, password %q, settings %v", dsn, s.schema, s.Host, s.Password, s.RuntimeParams)
		}
	}
}

func TestBadSchemaIsRefused(t *testing.T) {
	const dsn = "postgres://127.0.0.1/db"
	for _, test := range []struct{ option, config, want string }{
		{option: strings.Repeat("s", 64), want: "63 bytes"},
		{option: "a\x00b", want: "one line"},
		{option: "a", config: "b", want: `leader.schema is "b"`},
	} {
		_, err := Options{Schema: test.option}.New(pgdsn.WithSchema(dsn, test.config), "world")
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestLocationNamesThePlaceAndNoSecret(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://u:hunter2@127.0.0.1:1/db":                        "database db at 127.0.0.1:1",
		"host=127.0.0.1 port=1 user=v password=hunter2 dbname=db":    "database db at 127.0.0.1:1",
		"postgres://u:hunter2@127.0.0.1:1,[::1]:2/db":                "database db at 127.0.0.1:1,[::1]:2",
		"postgres://u:hunter2@127.0.0.1:1/db?search_path=a":          "schema a of database db at 127.0.0.1:1",
		pgdsn.WithSchema("postgres://u:hunter2@127.0.0.1:1/db", "b"): "schema b of database db at 127.0.0.1:1",
	} {
		b, err := New(dsn, "world")
		if err != nil {
			t.Fatal(err)
		}
		if got := backend.Unwrap(b).Location; got != want {
			t.Errorf("%q is at %q; want %q", dsn, got, want)
		}
	}
}
