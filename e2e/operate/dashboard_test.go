package operate_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/conda"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const prometheusVersion = "2.34.0"

// prometheus is a running server.
type prometheus struct {
	t   *testing.T
	url string
}

// startPrometheus scrapes the targets three times over, as services that differ only in their namespace or name.
func startPrometheus(t *testing.T, binary string, targets []string) prometheus {
	dir := t.TempDir()
	config := fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: billing
    static_configs:
      - {targets: ["%s"], labels: {namespace: shop}}
      - {targets: ["%[1]s"], labels: {namespace: staging}}
  - job_name: invoices
    static_configs: [{targets: ["%[1]s"], labels: {namespace: shop}}]
`, strings.Join(targets, `", "`))
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	address := freeAddress(t)
	server := daemon.Command{Name: "prometheus", Path: binary, Dir: dir, Args: []string{"--web.listen-address", address, "--log.format", "json"}}.Start(t)
	server.Await(t, "Server is ready")
	return prometheus{t, "http://" + address}
}

// freeAddress is for a server that does not say which port it was given.
func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

type series struct {
	Metric map[string]string
	// Value has a time and a number as text.
	Value [2]any
}

// query fails the test if the server refuses it. It leaves out series that are not a number, which Grafana does not draw.
func (p prometheus) query(expression string) []series {
	p.t.Helper()
	reply, err := http.PostForm(p.url+"/api/v1/query", url.Values{"query": {expression}})
	must(p.t, err)
	defer reply.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []series }
	}
	must(p.t, json.NewDecoder(reply.Body).Decode(&answer))
	if reply.StatusCode != http.StatusOK {
		p.t.Fatalf("%s: %s", expression, answer.Error)
	}
	return slices.DeleteFunc(answer.Data.Result, func(s series) bool { return s.Value[1] == "NaN" })
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
	Panels []struct {
		Type, Title string
		Datasource  struct{ UID string }
		Targets     []struct{ Expr, LegendFormat string }
	}
}

// The service has something for each panel: two roles, a failing job, a stuck one, a full group and a stored job.
const dashboardConfig = `
leader: {backend: file, role: billing, roles: [reports], retry-period: 500ms}
http: {listen: "127.0.0.1:0"}
shutdown-grace: 1s
groups:
  database: {max-concurrent: 1}
tasks:
  report: {command: "true"}
jobs:
  sync: {schedule: "* * * * * *", command: "true"}
  export: {schedule: "* * * * * *", command: "false", role: reports, delivery: at-least-once}
  hung: {schedule: "* * * * * *", command: "sleep 1000", stuck-after: 1s, group: database}
  also-hung: {schedule: "* * * * * *", command: "sleep 1000", stuck-after: 1s, group: database}
`

var (
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
)

func TestEachQueryOfTheDashboardGivesSeries(t *testing.T) {
	t.Parallel()
	binary := conda.Program(t, "prometheus", "prometheus", prometheusVersion)
	var board dashboard
	must(t, json.Unmarshal([]byte(read(t, "../../deploy/dashboard.json")), &board))

	config := daemon.WriteConfig(t, t.TempDir(), dashboardConfig)
	var targets []string
	for _, identity := range []string{"a", "b"} {
		replica := daemon.Start(t, config, identity)
		t.Cleanup(func() { replica.Stop(t) })
		targets = append(targets, replica.Await(t, `"listening"`).Str("address"))
	}
	must(t, run(filepath.Dir(config), daemon.Leadcron(t), "put", "tenant-7", "--task", "report", "--schedule", "@every 1s"))
	server := startPrometheus(t, binary, targets)
	for _, sign := range []string{
		`min(count_over_time(leadcron_term[1m])) >= 5 and count(up == 1) == 6`, `count(leadcron_job_stuck == 1) == 6`,
		`increase(leadcron_runs_total{job_name="sync"}[1m]) > 0`, `increase(leadcron_runs_total{job_name="export"}[1m]) > 0`,
	} {
		daemon.Eventually(t, sign, func() bool {
			time.Sleep(200 * time.Millisecond)
			return len(server.query(sign)) > 0
		})
	}

	// Grafana puts in a variable's allValue, or else the values that the reader has picked among those of its query.
	all := []string{"$__rate_interval", "1m"}
	picked := slices.Clone(all)
	picks := map[string][]string{"namespace": {"shop"}, "service": {"billing"}, "role": {"billing", "reports"}, "job": {"sync", "export", "hung", "also-hung", "task:report"}}
	for _, variable := range board.Templating.List {
		if variable.Type == "datasource" {
			continue
		}
		parts := labelValues.FindStringSubmatch(strings.NewReplacer(picked...).Replace(variable.Query))
		if parts == nil {
			t.Fatalf("the variable %s has the query %q", variable.Name, variable.Query)
		}
		offered := server.query(parts[1])
		for _, pick := range picks[variable.Name] {
			if !slices.ContainsFunc(offered, func(s series) bool { return s.Metric[parts[2]] == pick }) {
				t.Errorf("the variable %s does not offer %q", variable.Name, pick)
			}
		}
		all = append(all, "$"+variable.Name, variable.AllValue)
		picked = append(picked, "$"+variable.Name, "("+strings.Join(picks[variable.Name], "|")+")")
	}

	values := map[string]any{}
	for _, panel := range board.Panels {
		if panel.Type != "row" && (panel.Datasource.UID != "${datasource}" || len(panel.Targets) == 0) {
			t.Errorf("%s has %d queries of the data source %q", panel.Title, len(panel.Targets), panel.Datasource.UID)
		}
		for _, target := range panel.Targets {
			for _, variables := range [][]string{all, picked} {
				expression := strings.NewReplacer(variables...).Replace(target.Expr)
				found := server.query(expression)
				if len(found) == 0 {
					t.Errorf("%s: no series for %s", panel.Title, expression)
					continue
				}
				values[panel.Title] = found[0].Value[1]
				wantServicesApart(t, panel.Title, target.LegendFormat, found)
				for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
					if found[0].Metric[label[1]] == "" {
						t.Errorf("%s: the legend has %s, and the series is %v", panel.Title, label[0], found[0].Metric)
					}
				}
			}
		}
	}
	// Both replicas report the ledger's jobs, and each must count once.
	for title, want := range map[string]string{"Jobs that need attention": "2", "Roles with no leader": "0"} {
		if values[title] != want {
			t.Errorf("%s is %v, want %s", title, values[title], want)
		}
	}
}

// wantServicesApart requires that a series about a role, a replica, a job, a task or a group is one service's, and says whose.
func wantServicesApart(t *testing.T, title, legend string, found []series) {
	t.Helper()
	shown := map[string]bool{}
	for _, s := range found {
		m := s.Metric
		if m["role"]+m["instance"]+m["job_name"]+m["task"]+m["group"] != "" && (m["namespace"] == "" || m["job"] == "") {
			t.Errorf("%s: the series %v merges services", title, m)
		}
		name := legendLabel.ReplaceAllStringFunc(legend, func(label string) string { return m[strings.Trim(label, "{}")] })
		if shown[name] {
			t.Errorf("%s: two series are called %q", title, name)
		}
		shown[name] = true
	}
}
