// Package schema_test checks the editors' schema with a real validator.
package schema_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/config"
)

// validator returns a function that checks YAML text against the schema.
func validator(t *testing.T) func(text string) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../docs/leadcron.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return schema.Validate(document)
	}
}

func TestExamplesMatchTheSchema(t *testing.T) {
	paths := []string{"../../config/testdata/full.yaml"}
	err := filepath.WalkDir("../../examples", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == "leadcron.yaml" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Log(paths)
	validate := validator(t)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := validate(string(text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func job(keys string) string { return "jobs: {a: {" + keys + "}}" }

func wantVerdict(t *testing.T, good bool, texts ...string) {
	t.Helper()
	validate := validator(t)
	for _, text := range texts {
		if err := validate(text); (err == nil) != good {
			t.Errorf("%s: the schema says %v", text, err)
		}
		if _, err := config.Parse("leadcron.yaml", []byte(text)); (err == nil) != good {
			t.Errorf("%s: leadcron says %v", text, err)
		}
	}
}

func TestSchemaAcceptsWhatLeadcronDoes(t *testing.T) {
	wantVerdict(t, true,
		"", "leader:\nhttp:\njobs:\n", "jobs:\n  in-go:\n",
		"timeZone: UTC\nshutdown_grace: 5s",
		"leader: {backend: ConfigMap, role: 7, leaseDuration: PT1M, create_config_map: no, enabled: 1}",
		`leader: {backend: "${SCHEMA_UNSET:file}", enabled: "${SCHEMA_UNSET:-true}", identity: ""}`,
		"x-base: &base {retries: 2}\n"+job("<<: *base, x-owner: me"),
		job(`retries: "${SCHEMA_UNSET:3}", timeout: "${SCHEMA_UNSET:5}s", overlap: QUEUE`),
		job(`timeout: 0, jitter: "0", retries: "3", catch-up: null`),
		job("timeout: 1h30m, jitter: 250ms, catchUpWindow: 1d12h, retry_backoff: 1.5s"),
		job("timeout: P1DT2H, jitter: pt0.5s, catch-up-window: P2W, fixed-rate: 5 m"),
		job("schedule: '-', command: [sleep, 1], env: {N: 1.10, ON: true, EMPTY: ''}"),
		job("command: true"),
		job("http: {url: http://h, method: put, headers: {X-N: 1}, body: '{}'}"),
	)
}

func TestSchemaRefusesWhatLeadcronDoes(t *testing.T) {
	wantVerdict(t, false,
		"[a]", "job: {}", "jobs: [a]", "jobs: {a: ./run.sh}", "shutdownGrace: 10",
		"leader: {backend: etcd}", "leader: {enabled: maybe}", "leader: {enabled: 2}",
		"leader: {lease_duration: 15}", "leader: {listen: ':80'}", "http: {port: 80}",
		job("timeout: 600"), job(`timeout: "600"`), job("timeout: -1s"), job("timeout: P1M"), job("timeout: soon"),
		job("retries: -1"), job("retries: 1.5"), job("overlap: never"), job("onInterrupt: repeat"),
		job("cron: '@daily'"), job("schedule: [1]"),
		job("command: []"), job("command: [[a]]"), job("command: {a: b}"),
		job("command: x, env: [A=b]"), job("command: x, env: {A: [b]}"),
		job("http: http://h"), job("http: {method: GET}"), job("http: {url: http://h, method: SEND}"),
		job("http: {url: http://h, body: {a: b}}"),
	)
}
