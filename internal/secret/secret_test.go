package secret

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func setOf(secrets ...string) *Set {
	s := &Set{}
	s.Use(secrets)
	return s
}

func TestASecretIsMaskedInEachOfItsSpellings(t *testing.T) {
	long := strings.Repeat("0123456789abcdefghi", 60)
	s := setOf(`p@ss "w<rd"`, "hunter2", "ter2-and-more", "-----BEGIN KEY-----\r\nMIIEvQIBADANBg\r\n}\r\n", long, "abc", "true")
	for text, want := range map[string]string{
		`is p@ss "w<rd".`:                 "is ***.",
		`{"p":"p@ss \"w\u003crd\""}`:      `{"p":"***"}`,
		`p="p@ss \"w<rd\""`:               `p="***"`,
		"?p=p%40ss+%22w%3Crd%22":          "?p=***",
		"hunter2hunter2 hunter2-and-more": "*** ***",
		"{\n  MIIEvQIBADANBg\n}":          "{\n  ***\n}",
		"<" + long + ">":                  "<***>",
		"abc is true, and hunter is not":  "abc is true, and hunter is not",

		base64.StdEncoding.EncodeToString([]byte("hunter2")):   "***==",
		base64.StdEncoding.EncodeToString([]byte("hunter2\n")): "***=",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%.80q: got %.80q, want %q", text, got, want)
		}
	}
}

func TestThePasswordOfAnyURLIsMasked(t *testing.T) {
	for text, want := range map[string]string{
		"dial postgres://app:pw@db:5432/x failed":   "dial postgres://app:***@db:5432/x failed",
		"redis://:pw@cache":                         "redis://:***@cache",
		"https://me@example.com:p@ss@host/a@b":      "https://me@example.com:***@host/a@b",
		"amqp://u:a/b+c=@mq/v, amqp://u:x@y@mq":     "amqp://u:***@mq/v, amqp://u:***@mq",
		`["a://u:1@h","b://u:123456/7@h"]`:          `["a://u:***@h","b://u:***@h"]`,
		"jdbc:mysql://h/db,mongodb://u:pw@a,b/?x=1": "jdbc:mysql://h/db,mongodb://u:***@a,b/?x=1",

		"http://localhost:4873/@scope/pkg":    "",
		"docker://registry/app:1@sha256:beef": "",
		"http://[::1]:80/?to=me@example.com":  "",
		"ssh://git@host:22/repo":              "",
		"http://host:80 mail me@example.com":  "",
		"job@2030-01-01T06:00:00Z, a://u:@h":  "",
	} {
		if want == "" {
			want = text
		}
		if got := (*Set)(nil).Mask(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

// A small alphabet makes secrets overlap, and lie across every cut of the writes and of a long line.
func TestAStreamIsMaskedAsItsWholeTextWhereverItIsCut(t *testing.T) {
	for seed := range uint64(32) {
		dice := rand.New(rand.NewPCG(seed, 0))
		word := func(length int) string {
			text := make([]byte, length)
			for i := range text {
				text[i] = "xyz"[dice.IntN(3)]
			}
			return string(text)
		}
		secrets := []string{word(6 + dice.IntN(10)), word(12), word(700)}
		parts := append([]string{" a://u:PASSWORD@h ", word(50), word(3)}, secrets...)
		if seed%2 == 0 {
			parts = append(parts, "\n", "\r")
		}
		var whole strings.Builder
		for whole.Len() < 3*maxHeldBack {
			whole.WriteString(parts[dice.IntN(len(parts))])
		}

		s := setOf(secrets...)
		var out strings.Builder
		w := s.Writer(&out)
		for rest := []byte(whole.String()); len(rest) > 0; {
			n := min(len(rest), 1+dice.IntN(1<<(1+seed%16)))
			_, _ = w.Write(rest[:n])
			rest = rest[n:]
		}
		w.Flush()

		for _, text := range append(secrets, "PASSWORD") {
			if strings.Contains(out.String(), text) {
				t.Fatalf("seed %d: %.40s shows", seed, text)
			}
		}
		// A secret that lies across the cut of a long line gets a mask on each side.
		if strings.ReplaceAll(out.String(), mask, "") != strings.ReplaceAll(s.Mask(whole.String()), mask, "") {
			t.Fatalf("seed %d: the stream differs from the whole text, masked", seed)
		}
	}
}

func TestARotatedSecretStaysMaskedWithinABound(t *testing.T) {
	s := setOf("constant", "oldest")
	many := []string{"constant"}
	for i := range maxRetired {
		many = append(many, fmt.Sprintf("key-%04d", i))
	}
	s.Use(many)
	s.Use([]string{"constant", "newest"})
	if got := s.Mask("constant oldest key-0000 key-0999 newest"); got != "*** oldest *** *** ***" {
		t.Errorf("got %s", got)
	}
}

func TestSecretsAreFoundByWhereTheyStand(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        []string
	}{
		{"DSN", "postgres://u:p%40ss@h/db?sslpassword=other&sslmode=require", []string{"other", "p%40ss", "p@ss"}},
		{"DSN", `host=h password = 'it\'s one' user=u`, []string{"it's one", `it\'s one`}},
		{"BODY", `{"user": "me", "api_key": "k-123"}`, []string{"k-123"}},
		{"Authorization", "Bearer abcd", []string{"Bearer abcd", "abcd"}},
		{"PGPASSWORD", "abcd", []string{"abcd"}},
		{"AWS_SECRET_ACCESS_KEY", "abcd", []string{"abcd"}},
		{"VAULT_SECRET_ID", "abcd", []string{"abcd"}},
		{"SLACK_WEBHOOK_URL", "https://chat.example/T1/abcd", []string{"https://chat.example/T1/abcd"}},
		{"SORT_KEY", "name", nil},
		{"PASSWORD_FILE", "/run/secrets/db", nil},
		{"PWD", "/srv/app", nil},
		{"KEYBOARD", "de-latin1", nil},
	} {
		if got := slices.Compact(slices.Sorted(slices.Values(InSetting(c.name, c.value)))); !slices.Equal(got, c.want) {
			t.Errorf("%s=%s: got %q", c.name, c.value, got)
		}
	}
}

func TestEachPartOfALogsLineIsMaskedButForNames(t *testing.T) {
	record := slog.Record{Message: "got hunter2"}
	record.Add("job", "hunter2", "text", "hunter2", "err", errors.New("bad hunter2"), "data", []byte("hunter2"), "count", 7,
		slog.Group("login", "as", struct{ Password string }{"hunter2"}))
	var line bytes.Buffer
	if err := slog.NewTextHandler(&line, nil).Handle(t.Context(), setOf("hunter2").MaskRecord(record)); err != nil {
		t.Fatal(err)
	}
	if want := `level=INFO msg="got ***" job=hunter2 text=*** err="bad ***" data=*** count=7 login.as={Password:***}` + "\n"; line.String() != want {
		t.Errorf("got %s", &line)
	}
}

func TestASecretIsFoundWithoutWhatSurroundsIt(t *testing.T) {
	for _, text := range []string{
		`curl "https://h/run?token=s3cret-1"`,
		`curl 'https://h/run?api_key=s3cret-1'`,
		`tool --url=https://h/run?token=s3cret-1`,
		`OPTS="-Xmx1g -Ddb.password=s3cret-1" tool`,
		`{"callback": "https://h/run?token=s3cret-1"}`,
		`{"privateKey": "s3cret-1"}`,
		`api-key=s3cret-1,team=billing`,
		`Authorization=Bearer s3cret-1`,
		`curl -H "Authorization: Bearer s3cret-1" https://h`,
		`wget --header='X-Api-Key: s3cret-1' https://h`,
		`Authorization: Basic s3cret-1`,
	} {
		if got := setOf(Within(text)...).Mask(`{"Bearer":"s3cret-1"}`); got != `{"Bearer":"***"}` {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestOnlyTextsAndNumbersOfJSONAreSecrets(t *testing.T) {
	body := `{"page_token": null, "use_token": true, "max_tokens": 2000, "credentials": {"password": 471100}}`
	want := `{"page_token": null, "use_token": true, "max_tokens": 2000, "credentials": {"password": ***}}`
	if got := setOf(Within(body)...).Mask(body); got != want {
		t.Errorf("got %s", got)
	}
}

func TestASettingAboutASecretIsNone(t *testing.T) {
	for _, variable := range []string{
		"GOOGLE_APPLICATION_CREDENTIALS=/var/run/gcp/key.json", "CREDENTIALS_DIRECTORY=/run/credentials/leadcron.service",
		"TOKEN_TTL=3600", "TOKEN_TYPE=Bearer", "TOKEN_ENDPOINT=https://login.example/oauth", "SECRET_NAMESPACE=default", "MAX_TOKENS=2000",
		// Kubernetes sets these for a Service called token-api.
		"TOKEN_API_SERVICE_HOST=10.0.0.7", "TOKEN_API_SERVICE_PORT=8080", "TOKEN_API_SERVICE_PORT_HTTP=8080",
		"TOKEN_API_PORT_8080_TCP=tcp://10.0.0.7:8080", "TOKEN_API_PORT_8080_TCP_ADDR=10.0.0.7",
	} {
		if got := InEnvironment([]string{variable}); got != nil {
			t.Errorf("%s: got %q", variable, got)
		}
	}
}

func TestASecretIsMaskedAsOtherLanguagesQuoteItInJSON(t *testing.T) {
	s := setOf("wJalr/K7MDENG", "pässwort/1")
	for _, text := range []string{`wJalr\/K7MDENG`, `p\u00e4sswort/1`, `p\u00e4sswort\/1`} {
		if got := s.Mask(text); got != mask {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestATokenThatIsAWordWithholdsNoPathThatHasIt(t *testing.T) {
	environ := []string{"HOME=/home/leadcron", "TOKEN=leadcron", "HEADER=Bearer leadcron"}
	if got := VariablesWithToken(environ, "leadcron", nil); !slices.Equal(got, []string{"TOKEN", "HEADER"}) {
		t.Errorf("got %q", got)
	}
}
