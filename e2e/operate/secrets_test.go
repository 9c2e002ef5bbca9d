package operate_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

// Each secret has the word "planted" in it. Each job prints its secrets and "evidence", and fails.
const plantedConfig = `
leader: %s
log: {level: debug}
http: {token: "${ACCESS}"}
include: more.yaml
on-failure: chat
tasks:
  chat: {http: {url: "${CHAT}"}, on-failure: none}
  stored: {command: 'echo evidence $P >&2; exit 1', env: {P: "${OF_A_TASK}"}}
x-once: &once {fixed-rate: 1d}
jobs:
  variable: {<<: *once, env: {P: "${IN_ENV}"}, retries: 1, retry-backoff: 1ms, command: 'echo evidence $P; printf %%s $P | base64; exit 1'}
  file: {<<: *once, env: {P: "${file:one-line}", Q: "${UNSET:${file:lines}}"}, command: 'echo "$Q"; echo evidence $P >&2; exit 1'}
  typed: {<<: *once, env: {DB_PASSWORD: planted-typed, URL: "redis://:planted-in-url@cache"}, command: 'u=${URL#*//:}; echo evidence $DB_PASSWORD ${u%%@*}; exit 1'}
  inherited: {<<: *once, command: 'env | grep plant; echo evidence; exit 1'}
  arguments: {<<: *once, command: [sh, -c, 'echo evidence "$$@"; exit 1', sh, "${AN_ARGUMENT}", "${file:argument}"]}
  program: {<<: *once, command: ["evidence-${A_PROGRAM}"]}
  cut: {<<: *once, env: {P: "${IN_ENV}"}, command: 'printf %%s "evidence ${P%%%%-*}"; sleep 0.3; echo "-${P#*-}"; exit 1'}
  raw: {<<: *once, env: {P: "${IN_ENV}"}, output: raw, command: 'echo evidence $P; echo $P >&2; exit 1'}
  unknown-url: {<<: *once, command: 'echo evidence mysql://app:plan""ted-unknown@db/x >&2; exit 1'}
  hangs: {<<: *once, env: {P: "${IN_ENV}"}, timeout: 3s, command: 'printf "evidence $P"; sleep 60'}
  request:
    <<: *once
    http:
      url: "http://me:planted-basic@%s/echo/${IN_PATH}?api_key=planted-query&q=${IN_QUERY}"
      headers: {X-Own: "${IN_HEADER}", X-Api-Key: planted-header, Cookie: "${file:cookie}"}
      body: '{"a": "${IN_BODY}", "password": "planted-json"}'
  webhook: {<<: *once, http: {url: "${WEBHOOK}"}}
`

var plantedFiles = map[string]string{
	"one-line": "planted-file\n", "lines": "planted-line-1\r\nplanted-line-2\r\n", "argument": "planted-argument-file", "cookie": "planted-cookie",
	"more.yaml": `jobs: {included: {fixed-rate: 1d, env: {P: "${INCLUDED}"}, command: 'echo evidence $P; exit 1'}}`,
}

var plantedJobs = []string{
	"variable", "file", "typed", "inherited", "arguments", "program", "cut", "raw", "unknown-url", "hangs", "request", "webhook", "included", "customer",
}

// outside is the services that a daemon sends to. It answers /echo with the request and a failure, and keeps any other's body.
type outside struct {
	*httptest.Server
	mu     sync.Mutex
	bodies map[string]string
}

func startOutside(t *testing.T) *outside {
	o := &outside{bodies: map[string]string{}}
	o.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/echo/") {
			request, _ := httputil.DumpRequest(r, true)
			_, password, _ := r.BasicAuth()
			http.Error(w, "evidence "+password+"\n"+string(request), http.StatusInternalServerError)
			return
		}
		body, _ := io.ReadAll(r.Body)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.bodies[r.URL.Path] += string(body)
	}))
	t.Cleanup(o.Close)
	return o
}

func (o *outside) got(path string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.bodies[path]
}

// plantAndFail lets a daemon fail each of the planted jobs, and searches all places but the backend and Events.
// whileRunning is called once the jobs have failed.
func plantAndFail(t *testing.T, leader string, flags, env []string, whileRunning func()) {
	const token = "planted-token"
	out, dir := startOutside(t), t.TempDir()
	for name, text := range plantedFiles {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	config := daemon.WriteConfig(t, dir, fmt.Sprintf(plantedConfig, leader, out.Listener.Addr()))
	command := daemon.Run(t, config, "a", append(flags, "--listen", "127.0.0.1:0")...)
	command.Env = append(env, "ACCESS="+token, "CHAT="+out.URL+"/chat", "WEBHOOK="+out.URL+"/echo/hooks/planted-webhook",
		"OTEL_EXPORTER_OTLP_ENDPOINT="+out.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-api-key=planted-otlp", "STRIPE_API_KEY=planted-inherited")
	for _, name := range []string{"OF_A_TASK", "IN_ENV", "AN_ARGUMENT", "A_PROGRAM", "IN_PATH", "IN_QUERY", "IN_HEADER", "IN_BODY", "INCLUDED"} {
		command.Env = append(command.Env, name+"=planted-"+strings.ToLower(name))
	}
	p := command.Start(t)
	r := replica{p, t, "http://" + p.Await(t, `"listening"`).Str("address")}
	p.Await(t, "run failed")
	put := daemon.Command{Name: "put", Path: daemon.Leadcron(t), Env: []string{"LEADCRON_TOKEN=" + token},
		Args: []string{"put", "customer", "--task", "stored", "--schedule", "@fixed-rate 1d", "--url", r.url}}
	if status := put.Start(t).Wait(t); status != 0 {
		t.Fatalf("the put ended with %d", status)
	}

	for _, job := range plantedJobs {
		daemon.Eventually(t, "the notification for "+job, func() bool { return strings.Contains(out.got("/chat"), `"job":"`+job+`"`) })
	}
	daemon.Eventually(t, "the history to have all failures", func() bool {
		return strings.Count(r.call("GET /api/v1/history?limit=1000", token, 200), `"error"`) >= len(plantedJobs)
	})
	for _, job := range plantedJobs {
		answers := r.call("GET /api/v1/jobs/"+job+"/logs", token, 200) + r.call("GET /api/v1/jobs/"+job+"/detail", token, 200)
		wantNoSecret(t, "the API, for "+job, answers, "evidence", "***")
	}
	wantNoSecret(t, "the status", r.call("GET /api/v1/status", token, 200), "evidence")
	wantNoSecret(t, "the history", r.call("GET /api/v1/history/page?limit=1000", token, 200), "evidence")
	wantNoSecret(t, "the stored jobs", r.call("GET /api/v1/jobs", token, 200), "customer")
	wantNoSecret(t, "the metrics", r.call("GET /metrics", "", 200), "failed")
	whileRunning()
	p.Stop(t) // which sends the spans, and writes the history
	wantNoSecret(t, "the log", p.Tail(1_000_000), "evidence", "attempt failed")
	wantNoSecret(t, "the spans", out.got("/v1/traces"), "evidence")
	wantNoSecret(t, "the notifications", out.got("/chat"), "evidence")
}

// planted also matches the Base64 of a secret, and of the request's user and password.
var planted = regexp.MustCompile(`(?s).{0,80}(planted|cGxhbnRl|bWU6cGxh).{0,40}`)

// wantNoSecret also requires some texts, which show that the right place was searched.
func wantNoSecret(t *testing.T, place, text string, required ...string) {
	t.Helper()
	if found := planted.FindString(text); found != "" {
		t.Errorf("a secret is in %s: %q", place, found)
	}
	for _, want := range required {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %s: %.500q", want, place, text)
		}
	}
}

var (
	inHex    = regexp.MustCompile(`\\x([0-9a-f]+)`)
	inBase64 = regexp.MustCompile(`H4sI[A-Za-z0-9+/]+=*`) // which is how gzip begins
)

// unpacked adds to a backend's content what that holds in hexadecimal, or compressed.
func unpacked(t *testing.T, content string) string {
	for _, match := range inHex.FindAllStringSubmatch(content, -1) {
		data, _ := hex.DecodeString(match[1]) // it returns as much as it could read
		content += string(data)
	}
	for _, match := range inBase64.FindAllString(content, -1) {
		data, err := base64.StdEncoding.DecodeString(match)
		must(t, err)
		packed, err := gzip.NewReader(bytes.NewReader(data))
		must(t, err)
		data, err = io.ReadAll(packed)
		must(t, err)
		content += string(data)
	}
	return content
}

func TestNoPlantedSecretLeavesADaemonOnKubernetes(t *testing.T) {
	s := deploy(t, "leader: {role: billing}", nil)
	plantAndFail(t, "{role: billing}", []string{"--kubeconfig", s.kubeconfig}, nil, func() { s.awaitEvent("leaders-billing", "RunFailed") })

	records, err := s.Client.CoreV1().ConfigMaps(s.Name).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var content strings.Builder
	for _, record := range records.Items {
		fmt.Fprintf(&content, "%s %s %s\n", record.Annotations, record.Data, record.BinaryData)
	}
	wantNoSecret(t, "the ConfigMaps", unpacked(t, content.String()), "evidence", "X-Api-Key: ***")

	events, err := s.Client.CoreV1().Events(s.Name).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	text, err := json.Marshal(events)
	must(t, err)
	wantNoSecret(t, "the Events", string(text), "RunFailed")
	if bytes.Contains(text, []byte("evidence")) {
		t.Errorf("an Event has output: %s", text)
	}
}

func TestNoPlantedSecretLeavesADaemonOnPostgreSQL(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	server.Exec(t, "CREATE ROLE billing SUPERUSER LOGIN PASSWORD 'planted/dsn'")
	dsn := regexp.MustCompile(`//[^@]*@`).ReplaceAllLiteralString(server.DSN(), "//billing:planted%2Fdsn@")
	plantAndFail(t, `{role: billing, backend: postgres, dsn: "${DATABASE}"}`, nil, []string{"DATABASE=" + dsn}, func() {})
	wantNoSecret(t, "the database", unpacked(t, server.Dump(t)), "evidence", "X-Api-Key: ***")
}
