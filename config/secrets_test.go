package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSecretsAreWhatWasFilledInOrIsNamedAsOne(t *testing.T) {
	for name, value := range map[string]string{
		"A": "from-a-variable", "PORT": "8080", "API_HOST": "billing.internal", "HOME": "/home/app", "PIN_TOKEN": "4711",
		"ZONE": "Europe/Berlin", "TAG": "v1.22.333", "DSN": "postgres://app:of-the-dsn@db/billing",
	} {
		t.Setenv(name, value)
	}
	c, err := Parse("leadcron.yaml", []byte(`
leader: {backend: postgres, role: r, dsn: "${DSN}"}
time-zone: ${ZONE}
jobs:
  a: {schedule: "-", command: [tool, "${HOME}/x", "${PORT}"], env: {P: "x${A}", N: "${PIN_TOKEN}", MODE: production, DB_PASSWORD: typed-in}}
  b: {schedule: "-", command: 'TOKEN=$(cat token) tool', env: {D: "${UNSET:a-default}"}}
  c: {schedule: "-", http: {url: "https://${API_HOST}:${PORT}/sync"}}
  d: {schedule: "-", kubernetes: {spec: {template: {spec: {containers: [{name: c, image: "app:${TAG}"}]}}}}}
`))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := c.Secrets(), []string{"4711", "from-a-variable", "of-the-dsn", "typed-in"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func jobWithVariable(value string) []byte {
	return []byte(`jobs: {j: {schedule: "-", kubernetes: {spec: {template: {spec: {containers: [{name: c, image: i, env: [{name: V, value: '` + value + `'}]}]}}}}}}`)
}

func TestAFilesTextIsRefusedInAJobsSpec(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pw"), []byte("hunter2"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, value := range []string{"${file:pw}", "${UNSET:${file:pw}}", "${file:absent}"} {
		_, err := Options{SecretsMayBeAbsent: true}.Parse(filepath.Join(dir, "leadcron.yaml"), jobWithVariable(value))
		if err == nil || !strings.Contains(err.Error(), "env.0.value") || !strings.Contains(err.Error(), "secretKeyRef") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

// The kubelet makes one dollar sign of two, and fills in each $(NAME) that is left.
func TestAContainersVariableIsEscapedForTheKubelet(t *testing.T) {
	t.Setenv("V", "a$$b$(HOME)$")
	for written, want := range map[string]string{
		"${V}":           "a$$$$b$$(HOME)$$",
		"$(OTHER)/x":     "$(OTHER)/x",
		"$$(OTHER) $$$$": "$$(OTHER) $$$$",
		"$${V}":          "${V}",
		"${UNSET:5$$}":   "5$$",
	} {
		c, err := Parse("leadcron.yaml", jobWithVariable(written))
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Jobs["j"].Kubernetes.Spec.Template.Spec.Containers[0].Env[0].Value; got != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

func TestTheWholePasswordOfADSNIsASecret(t *testing.T) {
	c := mustParse(t, `leader: {backend: postgres, role: r, dsn: 'host=db password=a&b;c\ d"e'}`)
	if got := c.Secrets(); !slices.Contains(got, `a&b;c d"e`) {
		t.Errorf("got %q", got)
	}
}

func TestASecretThatIsTypedIntoACommandIsKnownAndRedacted(t *testing.T) {
	c := mustParse(t, `
jobs:
  a: {schedule: "-", command: 'PGPASSWORD=s3cret-1 TOKEN=$T pg_dump postgres://app:s3cret-2@db/x'}
  b: {schedule: "-", kubernetes: {spec: {template: {spec: {containers: [{name: c, image: i, command: [tool, --token=s3cret-3], args: [--password=s3cret-4]}]}}}}}
`)
	shown, err := c.RedactedJSON()
	if err != nil || strings.Contains(string(shown), "s3cret") || !strings.Contains(string(shown), "PGPASSWORD=*** TOKEN=$T pg_dump postgres://app:***@db/x") {
		t.Errorf("got %s, %v", shown, err)
	}
	if got, want := c.Secrets(), []string{"s3cret-1", "s3cret-2", "s3cret-3", "s3cret-4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAURLUnderTheWrongKeyKeepsItsPasswordOutOfTheError(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres://app:"+strings.Repeat("s3cret", 20)+"@db/billing")
	for _, text := range []string{`leader: {backend: "${DATABASE_URL}"}`, `http: {listen: "${DATABASE_URL}"}`} {
		_, err := Parse("leadcron.yaml", []byte(text))
		if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "postgres://app:***@db/billing") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
