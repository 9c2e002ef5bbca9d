// Package chart_test runs Helm on the chart, and compares it with leadcron manifests.
package chart_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/helm"
)

func TestMain(m *testing.M) {
	code := cluster.RunWith(m, cluster.Options{Controllers: true})
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// ofKind returns a stream's objects of a kind, by namespace and name.
func ofKind[T any](t *testing.T, stream, kind string) map[string]T {
	t.Helper()
	found := map[string]T{}
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(stream, -1) {
		var head metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal([]byte(document), &head))
		if head.Kind == kind {
			var object T
			must(t, yaml.Unmarshal([]byte(document), &object))
			found[head.Namespace+"/"+head.Name] = object
		}
	}
	return found
}

func render(t *testing.T, values string) string {
	t.Helper()
	stream, err := helm.Run(t, "template", "billing", "image: example.test/leadcron:1\n"+values, "--namespace", "shop")
	must(t, err)
	return stream
}

func quote(t *testing.T, text string) string {
	quoted, err := json.Marshal(text)
	must(t, err)
	return string(quoted)
}

func TestRightsAreThoseThatManifestsPrints(t *testing.T) {
	const spec = "spec: {template: {spec: {containers: [{name: a, image: a}]}}}"
	const onPostgres = `leader: {role: r, backend: postgres, dsn: "${DSN}"}`
	for name, c := range map[string]struct{ config, included string }{
		"defaults":          {config: "leader: {role: r}"},
		"lease":             {config: "leader: {role: r, backend: lease, lease-name: l}, shutdown-grace: 1h2m3s"},
		"another namespace": {config: "leader: {role: r, namespace: locks, config-map-name: shared}"},
		"roles":             {config: "leader: {role: r, roles: [a, b]}"},
		"one further role":  {config: "leader: {role: r, roles: a, lease-name: l}"},
		"postgres":          {config: onPostgres},
		"no election":       {config: "leader: {role: r, enabled: false}"},
		"other spellings":   {config: "leader: {role: r, enabled: 'No'}, keep-output: 0, tasks: {a: {kubernetes: {from-cron-job: z}}}"},
		"a backend's case":  {config: "leader: {role: r, backend: Lease}"},
		"Jobs":              {config: "leader: {role: r}, jobs: {a: {schedule: '@daily', kubernetes: {" + spec + "}}}"},
		"Jobs on postgres":  {config: onPostgres + ", keep-output: false, tasks: {a: {kubernetes: {from-cron-job: z}}, b: {kubernetes: {from-cron-job: z}}}"},
		"included Jobs": {
			config:   "leader: {role: r}, include: [more.yaml], tasks: {c: {kubernetes: {from-cron-job: c, namespace: batch}, keep-output: false}}",
			included: "tasks: {a: {kubernetes: {from-cron-job: b, namespace: batch}, keep-output: false}, b: {kubernetes: {" + spec + "}}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fromChart := render(t, fmt.Sprintf("config: {%s}\nfiles: {more.yaml: %s}", c.config, quote(t, c.included)))
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "more.yaml"), []byte(c.included), 0o600))
			path := daemon.WriteConfig(t, dir, "{"+c.config+"}")
			printed, err := exec.Command(daemon.Leadcron(t), "manifests", "--image", "a", "--name", "billing", "-n", "shop", "-c", path).Output()
			must(t, err)

			equal(t, "Roles", ofKind[rbacv1.Role](t, fromChart, "Role"), ofKind[rbacv1.Role](t, string(printed), "Role"))
			equal(t, "bindings", ofKind[rbacv1.RoleBinding](t, fromChart, "RoleBinding"), ofKind[rbacv1.RoleBinding](t, string(printed), "RoleBinding"))
			got, want := podOf(t, fromChart).Spec, podOf(t, string(printed)).Spec
			equal(t, "the token is mounted", *got.AutomountServiceAccountToken, *want.AutomountServiceAccountToken)
			equal(t, "the grace period", *got.TerminationGracePeriodSeconds, *want.TerminationGracePeriodSeconds)
		})
	}
}

func podOf(t *testing.T, stream string) corev1.PodTemplateSpec {
	return ofKind[appsv1.Deployment](t, stream, "Deployment")["shop/billing"].Spec.Template
}

// mountedConfig returns a directory with what the pods find in /etc/leadcron.
func mountedConfig(t *testing.T, stream string) string {
	return mount(t, podOf(t, stream).Spec.Volumes[0].ConfigMap, ofKind[corev1.ConfigMap](t, stream, "ConfigMap")["shop/billing"].Data)
}

// mount writes a ConfigMap's data to a new directory, as a kubelet would.
func mount(t *testing.T, volume *corev1.ConfigMapVolumeSource, data map[string]string) (dir string) {
	dir = t.TempDir()
	for _, item := range volume.Items {
		path, mode := filepath.Join(dir, item.Path), os.FileMode(0o644)
		if item.Mode != nil {
			mode = os.FileMode(*item.Mode)
		}
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(data[item.Key]), mode))
	}
	return dir
}

func TestThePodsGetTheConfigItsFilesAndScriptsAsText(t *testing.T) {
	const command = "echo '{{ .Release.Name }}'\n---\n: \"a\""
	stream := render(t, `
config:
  include: [jobs.d/*.yaml]
  jobs: {digest: {schedule: "@daily", retries: 3, command: `+quote(t, command)+`}}
files: {jobs.d/a.yaml: "jobs: {report: {schedule: '@hourly', command: ./bin/report.sh}}"}
scripts: {bin/report.sh: "\ufeff#!/bin/sh\r\n"}`)
	dir := mountedConfig(t, stream)
	c, err := config.Load(filepath.Join(dir, "leadcron.yaml"))
	must(t, err)
	equal(t, "role and jobs", fmt.Sprint(c.Leader.Role, " ", len(c.Jobs)), "billing 2")
	equal(t, "the command", c.Jobs["digest"].Command.Args[2], command)
	must(t, exec.Command(filepath.Join(dir, "bin/report.sh")).Run())
}

func TestOnlyAChangeThatNeedsARestartReplacesThePods(t *testing.T) {
	before := podOf(t, render(t, ""))
	equal(t, "the pods with a new job", podOf(t, render(t, "config: {jobs: {a: {schedule: '@daily', command: a}}}")), before)
	if reflect.DeepEqual(podOf(t, render(t, "config: {log: {level: debug}}")), before) {
		t.Error("a new log level leaves the pods as they are")
	}
}

// A reload refuses a file that has lost all its jobs, unless it says so.
func TestAConfigWithNoJobsSaysSo(t *testing.T) {
	text := ofKind[corev1.ConfigMap](t, render(t, ""), "ConfigMap")["shop/billing"].Data["leadcron.yaml"]
	equal(t, "jobs: {} is in "+text, strings.Contains(text, "\njobs: {}\n"), true)
}

func TestWrongValuesAreRefusedWithTheirCause(t *testing.T) {
	for values, cause := range map[string]string{
		"replica: 3":                                   "replica",
		"config: {jobs: {a: {shedule: x}}}":            "shedule",
		"config: {leader: {backend: file}}":            "pods do not share the file backend",
		"config: {http: {token: hunter2}}":             "config.http.token is spelled out",
		"config: {leader: {leaseName: l}}":             "write lease-name for leaseName",
		"config: {leader: {role: '${ROLE}'}}":          "role in the config holds a variable",
		"config: {leader: {config-map-name: billing}}": "cannot hold the config too",
		"config: {shutdown-grace: PT1M}":               "such as 1m30s",
		"scripts: {leadcron.yaml: a}":                  "rename one",
		"scripts: {../a: a}":                           "../a",
		"files: {a.yaml: 'a: ['}":                      "files: a.yaml",
		"image: ''":                                    "image is required",
	} {
		if !strings.HasPrefix(values, "image") {
			values += "\nimage: a"
		}
		if _, err := helm.Run(t, "template", "billing", values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", values, err, cause)
		}
	}
}

func TestMonitoringHasTheShippedRulesAndDashboard(t *testing.T) {
	type resource struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              json.RawMessage
	}
	equal(t, "by default", strings.Contains(render(t, ""), "monitoring.coreos.com"), false)
	stream := render(t, "serviceMonitor: {enabled: true, labels: {release: main}}\nprometheusRule: {enabled: true, allNamespaces: true}\ndashboard: {enabled: true}")

	rules, err := os.ReadFile("../../deploy/alerts.yaml")
	must(t, err)
	rules, err = yaml.ToJSON(rules)
	must(t, err)
	equal(t, "the rules", string(ofKind[resource](t, stream, "PrometheusRule")["shop/billing"].Spec), string(rules))
	dashboard, err := os.ReadFile("../../deploy/dashboard.json")
	must(t, err)
	equal(t, "the dashboard", ofKind[corev1.ConfigMap](t, stream, "ConfigMap")["shop/billing-dashboard"].Data["leadcron.json"], string(dashboard))

	monitor, service := ofKind[resource](t, stream, "ServiceMonitor")["shop/billing"], ofKind[corev1.Service](t, stream, "Service")["shop/billing"]
	var scrape struct {
		Selector  metav1.LabelSelector
		Endpoints []struct{ Port string }
	}
	must(t, json.Unmarshal(monitor.Spec, &scrape))
	equal(t, "the selected labels", scrape.Selector.MatchLabels, service.Labels)
	equal(t, "the port", scrape.Endpoints[0].Port, service.Spec.Ports[0].Name)
	equal(t, "the added label", monitor.Labels["release"], "main")
}

func TestARealServerTakesTheChartAndPutsItsRenewalsInWorkloadLow(t *testing.T) {
	ns := cluster.Shared(t).Namespace(t)
	const values = "image: a\nmountedSecrets: [webhook]\nconfig: {tasks: {a: {kubernetes: {from-cron-job: a}}}}"
	notes, err := helm.Run(t, "install", "billing", values, "--kubeconfig", ns.Kubeconfig(ns.Admin()), "--namespace", ns.Name, "--no-hooks")
	must(t, err)
	for _, want := range []string{"can thereby read every Secret", "create secret generic billing --from-literal=LEADCRON_TOKEN=", "port-forward service/billing 8080"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}

	level, err := ns.Client.FlowcontrolV1().PriorityLevelConfigurations().Get(t.Context(), "workload-low", metav1.GetOptions{})
	must(t, err)
	client, err := rest.HTTPClientFor(ns.Token("billing"))
	must(t, err)
	url := "https://" + ns.Addr() + "/apis/coordination.k8s.io/v1/namespaces/" + ns.Name + "/leases/leaders-billing"
	renewal, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url, nil)
	must(t, err)
	response, err := client.Do(renewal)
	must(t, err)
	defer response.Body.Close()
	equal(t, "the priority level", response.Header.Get("X-Kubernetes-PF-PriorityLevel-UID"), string(level.UID))
}
