package chart_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/helm"
)

func load(t *testing.T, stream string) *config.Config {
	t.Helper()
	c, err := config.Options{SecretsMayBeAbsent: true}.Load(filepath.Join(mountedConfig(t, stream), "leadcron.yaml"))
	must(t, err)
	return c
}

func TestTextThatHelmWouldChangeIsRefused(t *testing.T) {
	for values, place := range map[string]string{
		"config: {jobs: {a: {env: {V: 1.10}}}}":          "env/V",
		"config: {jobs: {a: {env: {C: NO}}}}":            "env/C",
		"config: {tasks: {a: {command: [chmod, 0755]}}}": "command",
		"config: {jobs: {a: {env: {N: a}}}}":             "'false'",
		"config: {jobs: {007: {command: a}}}":            "'7'",
		"env: [{name: V, value: 1.10}]":                  "env/0/value",
		"config: {tasks: {a: {kubernetes: {spec: {template: {spec: {containers: [{args: [1.10]}]}}}}}}}": "args/0",
	} {
		// Before 3.19, Helm parts a place with dots, and has other quotes.
		_, err := helm.Run(t, "template", "billing", values+"\nimage: a")
		if err == nil || !strings.Contains(strings.NewReplacer(".", "/", `"`, "'").Replace(err.Error()), place) {
			t.Errorf("%s: got %v, want %q", values, err, place)
		}
	}
}

func TestQuotedTextAndConfigFileArriveAsWritten(t *testing.T) {
	const job = "jobs:\n  a: {at: 2030-01-31T09:00:00+09:00, not-after: 2030-02-01, command: a, env: %s}\n"
	for _, values := range []string{
		"config:\n  " + strings.Replace(fmt.Sprintf(job, "{V: '1.10', C: 'NO', M: '0755', T: 12:30}"), "\n", "\n  ", 1),
		"configFile: " + quote(t, fmt.Sprintf(job, "{V: 1.10, C: NO, M: 0755, T: 12:30}")),
		"configFile: " + quote(t, "\ufeff---\r\n"+strings.TrimSpace(fmt.Sprintf(job, "{V: 1.10, C: NO, M: 0755, T: 12:30}"))),
	} {
		equal(t, values, load(t, render(t, values)).Jobs["a"].Command.Env, map[string]string{"V": "1.10", "C": "NO", "M": "0755", "T": "12:30"})
	}
}

func TestImportsOutputGoesInWithOneFlag(t *testing.T) {
	t.Setenv("LEADCRON_TOKEN", "from-the-secret")
	const cronJob = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {schedule: "@daily",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}`
	for name, c := range map[string]struct {
		flags, input, role string
		jobs               int
		createsJobs        bool
	}{
		"crontab": {"--format=crontab", "V=1.10\n0 3 * * * /srv/backup.sh\n0 4 * * * /srv/tidy.sh\n", "billing", 2, false},
		"CronJob": {"--format=yaml --as=kubernetes-job", cronJob, "billing", 1, true},
		"Spring":  {"--format=properties", "spring.cloud.kubernetes.leader.role=orders\n", "orders", 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			importer := exec.Command(daemon.Leadcron(t), strings.Fields("import - "+c.flags)...)
			importer.Stdin = strings.NewReader(c.input)
			imported, err := importer.Output()
			must(t, err)
			path := daemon.WriteConfig(t, t.TempDir(), string(imported))
			stream, err := helm.Run(t, "template", "billing", "image: a\nconfig: {time-zone: Asia/Tokyo}", "--namespace", "shop", "--set-file", "configFile="+path)
			must(t, err)

			got := load(t, stream)
			equal(t, "role, jobs, zone and token", fmt.Sprintln(got.Leader.Role, len(got.Jobs), got.TimeZone, got.HTTP.Token), fmt.Sprintln(c.role, c.jobs, "Asia/Tokyo from-the-secret"))
			rules := fmt.Sprint(ofKind[rbacv1.Role](t, stream, "Role")["shop/billing"].Rules)
			equal(t, "the right to the Lease", strings.Contains(rules, "[leaders-"+c.role+"]"), true)
			equal(t, "the right to Jobs", strings.Contains(rules, "[jobs]"), c.createsJobs)
		})
	}
}

func TestAConfigFileThatTheChartCannotCompleteIsRefused(t *testing.T) {
	for values, cause := range map[string]string{
		"configFile: 'log: {level: warn}'\nconfig: {log: {format: json}}": "log is in both",
		"configFile: 'leader: {backend: lease}'":                          "give it a role",
		`configFile: '{"jobs": {}}'`:                                      "cannot add",
		"configFile: 'a: ['":                                              "configFile: ",
		"configFile: leadcron.yaml":                                       "--set-file",
	} {
		if _, err := helm.Run(t, "template", "billing", values+"\nimage: a"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", values, err, cause)
		}
	}
}

func TestChartAndManifestsKeepTheSameSecretsOutOfTheConfigMap(t *testing.T) {
	const inSpec = "{kubernetes: {spec: {template: {spec: {automountServiceAccountToken: false, containers: [{name: a, image: a, env: [%s]}]}}}}}"
	for task, refused := range map[string]bool{
		`{http: {url: "http://a", headers: {authorization: Bearer hunter2}}}`:                   true,
		`{http: {url: "http://a", headers: {X-Api-Key: "${KEY:hunter2}"}}}`:                     true,
		`{http: {url: "https://me:hunter2@a/b"}}`:                                               true,
		`{command: [psql, "postgres://me:hunter2@db"]}`:                                         true,
		`{command: a, env: {<<: {PGPASSWORD: hunter2}}}`:                                        true,
		fmt.Sprintf(inSpec, "{name: API_TOKEN, value: hunter2}"):                                true,
		`{http: {url: "https://${U:me}:${P}@a:1/b@c", headers: {Authorization: "Basic ${B}"}}}`: false,
		`{command: 'psql postgres://me:$P@db; skopeo inspect docker://a:1@sha256:0'}`:           false,
		`{command: a, env: {PGPASSWORD: "${P}", TOKEN_URL: b, PASSWORD_FILE: c, SECRET: ""}}`:   false,
		fmt.Sprintf(inSpec, "{name: TOKEN, value: $(OTHER)}"):                                   false,
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			tasks := "tasks: {a: " + task + "}"
			path := daemon.WriteConfig(t, t.TempDir(), "leader: {role: r}\n"+tasks)
			printed, err := exec.Command(daemon.Leadcron(t), "manifests", "--image", "a", "-c", path).CombinedOutput()
			outputs := map[string]string{"manifests": fmt.Sprint(string(printed), err)}
			for _, values := range []string{"config: {" + tasks + "}", "configFile: " + quote(t, tasks), "files: {a.yaml: " + quote(t, tasks) + "}"} {
				stream, err := helm.Run(t, "template", "billing", values+"\nimage: a")
				outputs[values] = fmt.Sprint(stream, err)
			}
			for source, output := range outputs {
				if strings.Contains(output, "hunter2") || strings.Contains(output, "is spelled out") != refused || strings.Contains(output, "kind: Deployment") == refused {
					t.Errorf("%s, by %s: want refused to be %t, and got %.300s", task, source, refused, output)
				}
			}
		})
	}
}

// installed installs a release on a real server, with no check of its config, and returns its namespace.
func installed(t *testing.T, chart, release, values string) *cluster.Namespace {
	t.Helper()
	ns := cluster.Shared(t).Namespace(t)
	_, err := helm.RunOn(t, chart, "install", release, values, "--kubeconfig", ns.Kubeconfig(ns.Admin()), "--namespace", ns.Name, "--no-hooks")
	must(t, err)
	return ns
}

func roleIn(t *testing.T, ns *cluster.Namespace, configMap string) string {
	t.Helper()
	object, err := ns.Client.CoreV1().ConfigMaps(ns.Name).Get(t.Context(), configMap, metav1.GetOptions{})
	must(t, err)
	c, err := config.Parse("leadcron.yaml", []byte(object.Data["leadcron.yaml"]))
	must(t, err)
	return c.Leader.Role
}

func TestAReleaseMayHaveAnyNameThatHelmAllows(t *testing.T) {
	longest := strings.Repeat("1", 53)
	for release, name := range map[string]string{"billing.eu": "billing-eu", longest: "leadcron-" + longest} {
		equal(t, "the role", roleIn(t, installed(t, helm.Chart, release, "image: a"), name), release)
	}
}

func TestSubchartsHaveNamesAndRolesOfTheirOwn(t *testing.T) {
	parent := t.TempDir()
	must(t, os.CopyFS(filepath.Join(parent, "charts", "leadcron"), os.DirFS(helm.Chart)))
	must(t, os.Mkdir(filepath.Join(parent, "templates"), 0o755))
	must(t, os.WriteFile(filepath.Join(parent, "templates", "own.yaml"), []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}"), 0o600))
	must(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [
  {name: leadcron, version: "*", condition: leadcron.enabled}, {name: leadcron, version: "*", alias: nightJobs}]}`), 0o600))
	ns := installed(t, parent, "shop", "global: {a: b}\nleadcron: {enabled: true, image: a}\nnightJobs: {image: a}")

	selectors := map[string]bool{}
	for _, name := range []string{"shop-leadcron", "shop-nightjobs"} {
		equal(t, "the role", roleIn(t, ns, name), name)
		deployment, err := ns.Client.AppsV1().Deployments(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		selectors[metav1.FormatLabelSelector(deployment.Spec.Selector)] = true
	}
	equal(t, "different selectors", len(selectors), 2)
}

const usualValues = `
fullnameOverride: cron
commonLabels: {team: money}
podLabels: {tier: batch, app.kubernetes.io/name: other}
priorityClassName: high
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
envFrom: [{configMapRef: {name: common}}]
env: [{name: A, valueFrom: {secretKeyRef: {name: later, key: a}}}]
extraVolumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: more, configMap: {name: later}}]
extraVolumeMounts: [{name: data, mountPath: /data}]
initContainers: [{name: prepare, image: b}]
extraContainers: [{name: proxy, image: c}]
serviceAccount: {create: false, name: existing}
networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
`

func TestTheUsualValuesOfAChartReachARealServer(t *testing.T) {
	ns := installed(t, helm.Chart, "billing", "image: a"+usualValues)
	get := metav1.GetOptions{}
	deployment, err := ns.Client.AppsV1().Deployments(ns.Name).Get(t.Context(), "cron", get)
	must(t, err)
	labels, pod := deployment.Spec.Template.Labels, deployment.Spec.Template.Spec
	equal(t, "labels", []string{deployment.Labels["team"], labels["team"], labels["tier"], labels["app.kubernetes.io/name"]}, []string{"money", "money", "batch", "leadcron"})
	equal(t, "placement", []string{pod.PriorityClassName, pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey, pod.TopologySpreadConstraints[0].TopologyKey},
		[]string{"high", "zone", "zone"})
	equal(t, "containers", []string{pod.InitContainers[0].Name, pod.Containers[0].Name, pod.Containers[1].Name}, []string{"prepare", "leadcron", "proxy"})
	equal(t, "volume, mount and variables", []string{pod.Volumes[2].PersistentVolumeClaim.ClaimName, pod.Containers[0].VolumeMounts[2].MountPath, pod.Containers[0].EnvFrom[1].ConfigMapRef.Name},
		[]string{"data", "/data", "common"})
	equal(t, "the variable may be absent", pod.Containers[0].Env[2].ValueFrom.SecretKeyRef.Optional, nil)
	equal(t, "the role", roleIn(t, ns, "cron"), "billing")

	binding, err := ns.Client.RbacV1().RoleBindings(ns.Name).Get(t.Context(), "cron", get)
	must(t, err)
	equal(t, "the account", []string{pod.ServiceAccountName, binding.Subjects[0].Name}, []string{"existing", "existing"})
	_, err = ns.Client.CoreV1().ServiceAccounts(ns.Name).Get(t.Context(), "existing", get)
	equal(t, "the account was made", err == nil, false)

	policy, err := ns.Client.NetworkingV1().NetworkPolicies(ns.Name).Get(t.Context(), "cron", get)
	must(t, err)
	equal(t, "the policy's pods", &policy.Spec.PodSelector, deployment.Spec.Selector)
	equal(t, "its directions", policy.Spec.PolicyTypes, []networkingv1.PolicyType{"Ingress", "Egress"})
	equal(t, "who may connect", policy.Spec.Ingress[0].From, []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}})
}

// A Deployment's selector cannot change, and a new role would start with an empty ledger.
func TestAReleaseKeepsItsSelectorAccountAndRole(t *testing.T) {
	stream := render(t, "serviceAccountAnnotations: {a: b}")
	equal(t, "the selector", ofKind[appsv1.Deployment](t, stream, "Deployment")["shop/billing"].Spec.Selector.MatchLabels,
		map[string]string{"app.kubernetes.io/name": "leadcron", "app.kubernetes.io/instance": "billing"})
	equal(t, "the annotations", ofKind[corev1.ServiceAccount](t, stream, "ServiceAccount")["shop/billing"].Annotations, map[string]string{"a": "b"})
	equal(t, "the role", load(t, stream).Leader.Role, "billing")
}
