package manifests_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/manifests"
	"github.com/leadcron/leadcron/config"
)

// objects is a YAML stream as kubectl reads it, with no unknown field.
type objects struct {
	kinds, warnings []string
	account         corev1.ServiceAccount
	roles           []rbacv1.Role
	bindings        []rbacv1.RoleBinding
	configMap       corev1.ConfigMap
	deployment      appsv1.Deployment
	service         corev1.Service
	budget          policyv1.PodDisruptionBudget
}

func decode(t *testing.T, stream []byte) (o objects) {
	t.Helper()
	for doc := range bytes.SplitAfterSeq(stream, []byte("\n---\n")) {
		var head metav1.TypeMeta
		must(t, yaml.Unmarshal(doc, &head))
		o.kinds = append(o.kinds, head.Kind)
		switch head.Kind {
		case "Role":
			o.roles = append(o.roles, strict[rbacv1.Role](t, doc))
		case "RoleBinding":
			o.bindings = append(o.bindings, strict[rbacv1.RoleBinding](t, doc))
		case "ServiceAccount":
			o.account = strict[corev1.ServiceAccount](t, doc)
		case "ConfigMap":
			o.configMap = strict[corev1.ConfigMap](t, doc)
		case "Deployment":
			o.deployment = strict[appsv1.Deployment](t, doc)
		case "Service":
			o.service = strict[corev1.Service](t, doc)
		case "PodDisruptionBudget":
			o.budget = strict[policyv1.PodDisruptionBudget](t, doc)
		}
	}
	return o
}

func strict[T any](t *testing.T, doc []byte) (object T) {
	t.Helper()
	must(t, yaml.UnmarshalStrict(doc, &object))
	return object
}

func (o objects) pod() corev1.PodSpec { return o.deployment.Spec.Template.Spec }
func (o objects) config() string      { return o.configMap.Data["leadcron.yaml"] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// options fills in what a test does not care about.
func options(t *testing.T, o manifests.Options, text string) manifests.Options {
	o.Name, o.Image = cmp.Or(o.Name, "billing"), cmp.Or(o.Image, "example.com/leadcron:1")
	if text != "" {
		o.ConfigFile = filepath.Join(t.TempDir(), "my.yaml")
		must(t, os.WriteFile(o.ConfigFile, []byte(text), 0o600))
	}
	return o
}

func generate(t *testing.T, o manifests.Options, text string) objects {
	t.Helper()
	stream, embedded, err := manifests.Generate(options(t, o, text))
	must(t, err)
	if bytes.Contains(stream, []byte("hunter2")) {
		t.Fatalf("a secret is printed:\n%s", stream)
	}
	got := decode(t, stream)
	got.warnings = embedded.Warnings
	return got
}

func rights(role rbacv1.Role) (lines []string) {
	for _, r := range role.Rules {
		lines = append(lines, fmt.Sprint(r.APIGroups, r.Resources, r.ResourceNames, r.Verbs))
	}
	return lines
}

// wantWired checks that the objects refer to one another.
func wantWired(t *testing.T, o objects) {
	t.Helper()
	labels := o.deployment.Spec.Template.Labels
	equal(t, "the Deployment's selector", o.deployment.Spec.Selector.MatchLabels, labels)
	equal(t, "the Service's selector", o.service.Spec.Selector, labels)
	equal(t, "the budget's selector", o.budget.Spec.Selector.MatchLabels, labels)
	equal(t, "the Service's target", o.service.Spec.Ports[0].TargetPort.StrVal, o.pod().Containers[0].Ports[0].Name)
	equal(t, "the pods' account", o.pod().ServiceAccountName, o.account.Name)
	for i, b := range o.bindings {
		equal(t, "the bound role", b.Namespace+"/"+b.RoleRef.Name, o.roles[i].Namespace+"/"+o.roles[i].Name)
		equal(t, "the subjects", b.Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Name: o.account.Name, Namespace: o.account.Namespace}})
	}
}

func shardNames(lease string) (names []string) {
	for number := range strings.FieldsSeq("00 01 02 03 04 05 06 07 08 09 10 11 12 13 14 15") {
		names = append(names, lease+"-base-"+number)
	}
	return names
}

func TestDefaultsRunASampleUnderTheName(t *testing.T) {
	t.Setenv("LEADCRON_TOKEN", "hunter2")
	o := generate(t, manifests.Options{}, "")
	equal(t, "kinds", o.kinds, []string{"ServiceAccount", "Role", "RoleBinding", "ConfigMap", "Deployment", "Service", "PodDisruptionBudget"})
	equal(t, "warnings", o.warnings, nil)
	wantWired(t, o)
	equal(t, "rights", rights(o.roles[0]), []string{
		"[coordination.k8s.io] [leases] [leaders-billing] [get list watch update]",
		"[coordination.k8s.io] [leases] [] [create]",
		"[] [configmaps] [leaders leaders-billing-ledger leaders-billing-history leaders-billing-mailbox " + strings.Join(shardNames("leaders-billing"), " ") + "] [get list watch update]",
		"[] [configmaps] [] [create]",
		"[] [pods] [] [get list watch]",
		"[] [events] [] [create]",
	})

	c, err := config.Parse("leadcron.yaml", []byte(o.config()))
	must(t, err)
	container := o.pod().Containers[0]
	equal(t, "role, container, token and jobs", fmt.Sprint(c.Leader.Role, " ", c.Leader.Container, " ", c.HTTP.Token, " ", len(c.Jobs)), "billing "+container.Name+" hunter2 1")
	mount := container.VolumeMounts[0]
	equal(t, "the working directory", container.WorkingDir, mount.MountPath)
	equal(t, "the command", slices.Concat(container.Command, container.Args), []string{"leadcron", "run", "-c", mount.MountPath + "/leadcron.yaml", "--listen", ":8080"})
	equal(t, "the mount's subPath", mount.SubPath, "")
	equal(t, "the mounted ConfigMap", o.pod().Volumes[0].ConfigMap.Name, o.configMap.Name)
	equal(t, "the token's source", container.Env[2].ValueFrom.SecretKeyRef, &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: "billing"}, Key: "LEADCRON_TOKEN", Optional: new(true)})
	equal(t, "the probes", container.LivenessProbe.HTTPGet.Path+" "+container.ReadinessProbe.HTTPGet.Path, "/healthz /readyz")
}

func TestObjectsFollowTheConfig(t *testing.T) {
	o := generate(t, manifests.Options{}, "leader: {role: r, backend: lease, leaseName: l, container: main}\nshutdown-grace: 90.5s\n")
	equal(t, "the Lease", o.roles[0].Rules[0].ResourceNames, []string{"l"})
	equal(t, "the ConfigMaps", o.roles[0].Rules[2].ResourceNames, append([]string{"l-ledger", "l-history", "l-mailbox"}, shardNames("l")...))
	equal(t, "the container", o.pod().Containers[0].Name, "main")
	equal(t, "the grace period", *o.pod().TerminationGracePeriodSeconds, 111)
}

func TestAnyUserFixesNoUserButStillRefusesRoot(t *testing.T) {
	equal(t, "the default user", generate(t, manifests.Options{}, "").pod().SecurityContext.RunAsUser, new(int64(65532)))
	equal(t, "the pods' security", generate(t, manifests.Options{AnyUser: true}, "").pod().SecurityContext,
		&corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: "RuntimeDefault"}})
}

func TestElectionInAnotherNamespaceGetsARoleThere(t *testing.T) {
	const text = "leader: {role: r, namespace: locks}"
	o := generate(t, manifests.Options{Namespace: "apps"}, text)
	wantWired(t, o)
	equal(t, "namespaces", []string{o.deployment.Namespace, o.roles[0].Namespace, o.roles[1].Namespace}, []string{"apps", "apps", "locks"})
	whole := generate(t, manifests.Options{Namespace: "locks"}, text)
	equal(t, "rights", append(rights(o.roles[1]), rights(o.roles[0])...), rights(whole.roles[0]))
	equal(t, "rights beside the pods", len(o.roles[0].Rules), 2)
}

func TestRightToCreateJobsIsGivenOnlyWhereTheConfigNeedsIt(t *testing.T) {
	const elects = "leader: {role: r}\n"
	plain := generate(t, manifests.Options{Namespace: "apps"}, elects)
	o := generate(t, manifests.Options{Namespace: "apps"}, elects+"tasks: {export: {kubernetes: {from-cron-job: nightly, namespace: batch}}}")
	equal(t, "rights beside the pods", rights(o.roles[0]), rights(plain.roles[0]))
	equal(t, "there is a right to Jobs", strings.Contains(fmt.Sprint(rights(plain.roles[0])), "jobs"), false)
	equal(t, "the Jobs' namespace", o.roles[1].Namespace, "batch")
	equal(t, "rights there", rights(o.roles[1]), []string{
		"[batch] [jobs] [] [create get list watch patch delete]", "[] [pods] [] [list watch]", "[] [events] [] [list watch]", "[] [pods/log] [] [get]", "[batch] [cronjobs] [nightly] [get]",
	})
}

func TestPostgresGetsNoRightsAndItsDSNIsNotPrinted(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres://u:hunter2@db/db")
	o := generate(t, manifests.Options{}, "leader:\n  role: r\n  backend: postgres\n  dsn: ${DB:${DATABASE_URL:-}}\n")
	equal(t, "Roles and bindings", len(o.roles)+len(o.bindings), 0)
	equal(t, "the API token is mounted", *o.pod().AutomountServiceAccountToken, false)
	equal(t, "the variables' source", o.pod().Containers[0].EnvFrom[0].SecretRef.Name, "billing")
}

func TestWhatCannotWorkIsRefusedWithoutItsSecrets(t *testing.T) {
	const role = "leader: {role: r}\n"
	for _, c := range []struct {
		options    manifests.Options
		text, want string
	}{
		{manifests.Options{Name: "1st"}, "", `name "1st"`},
		{manifests.Options{Name: "a\nkind: Secret"}, "", "is not valid"},
		{manifests.Options{Namespace: "A"}, "", `namespace "A"`},
		{manifests.Options{Image: "a\nb: c"}, "", `image "a\nb: c"`},
		{manifests.Options{Name: "leaders"}, "", "another --name"},
		{manifests.Options{ConfigFile: "absent.yaml"}, "", "absent.yaml"},
		{text: "jobs: {}", want: "leader.role must be given"},
		{text: "leader: {backend: file}", want: "do not share the file backend"},
		{text: "leader: {role: r, namespace: locks}", want: "--namespace"},
		{text: role + "jbos: {}", want: "my.yaml:2:1"},
		{text: "leader:\n  role: ${NOT_SET_HERE}", want: "NOT_SET_HERE is not set"},
		{text: role + "#" + strings.Repeat("x", 1<<20), want: "1 MiB"},
		{text: role + "http: {token: hunter2}", want: "my.yaml:2:15: token is spelled out"},
		{text: role + "HTTP:\n  Token: ${T:hunter2}", want: "Token is spelled out"},
		{text: role + "http:\n  token: ${T:${U:-hunter2}}", want: "spelled out"},
		{text: role + "http:\n  token: $${hunter2}", want: "spelled out"},
		{text: role + "x-t: &t hunter2\nhttp: {token: *t}", want: "spelled out"},
		{text: role + "x-h: &h {token: hunter2}\nhttp: {<<: *h, token: ''}", want: "spelled out"},
		{text: "---\n---\nleader: {role: r, backend: postgres, dsn: 'postgres://u:hunter2@db'}", want: "dsn is spelled out"},
		{text: role + "jobs: {a: {schedule: '-', http: {url: 'http://a', headers: {Authorization: Bearer hunter2}}}}", want: "Authorization is spelled out"},
	} {
		stream, _, err := manifests.Generate(options(t, c.options, c.text))
		if stream != nil || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v, %.100q: %v; want an error with %q and no secret", c.options, c.text, err, c.want)
		}
	}
}

func TestWhatMayDifferInThePodsIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		"leader:\n  role: ${SOME_ROLE:r}":                 "my.yaml:2:9: role holds a variable",
		"leader: {role: r, identity: me}":                 "identity is the same in every pod",
		"leader: {role: r}\n#" + strings.Repeat("x", 3e5): "--server-side",
	} {
		if got := generate(t, manifests.Options{}, text).warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%.50q: %q; want one warning with %q", text, got, want)
		}
	}
}

func TestSecretFromAFileIsAllowedWithAWarningToMountIt(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(secret, []byte("hunter2\n"), 0o600))
	got := generate(t, manifests.Options{}, "leader: {role: billing}\nhttp:\n  token: ${file:"+secret+"}")
	if !strings.Contains(strings.Join(got.warnings, "\n"), "add a volume") {
		t.Errorf("got %q", got.warnings)
	}
}

func TestConfigIsEmbeddedAsItIsWritten(t *testing.T) {
	const clean = `# mine
leader: {role: r}
jobs:
  a:
    schedule: "-"
    http: {url: "http://a", headers: {Authorization: "Bearer ${API_TOKEN:}"}}
`
	windows := "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")
	equal(t, "a file from Windows", generate(t, manifests.Options{}, windows).config(), clean)

	pieces := []string{"\n", "\n\n", "  \n", "# é🙂\n", "  # a: b \n", "#\t|\n", "# {{ .X }} %s $(A) '\"\\\n"}
	random := rand.New(rand.NewPCG(1, 2))
	noise := func() (s string) {
		for range random.IntN(3) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 60 {
		text := noise() + []string{"", "---\n"}[random.IntN(2)] + noise() + clean + noise()
		equal(t, "the config", generate(t, manifests.Options{}, text).config(), text)
	}
}

func TestNamesThatYAMLWouldConvertStayText(t *testing.T) {
	for _, name := range []string{"no", "y", "null", "true", "on"} {
		o := generate(t, manifests.Options{Name: name, Namespace: "1e3", Image: "*a:{b}#"}, "")
		equal(t, "names", []string{o.service.Name, o.service.Namespace, o.pod().Containers[0].Image}, []string{name, "1e3", "*a:{b}#"})
		equal(t, "the Lease", o.roles[0].Rules[0].ResourceNames, []string{"leaders-" + name})
	}
}

func TestExampleHasTheRightsThatTheGeneratorGives(t *testing.T) {
	const dir = "../../../../examples/leader-election/deploy"
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return data
	}
	var kustomization struct{ Resources []string }
	must(t, yaml.Unmarshal(read("kustomization.yaml"), &kustomization))
	var files [][]byte
	for _, name := range kustomization.Resources {
		files = append(files, read(name))
	}
	example := decode(t, bytes.Join(files, []byte("---\n")))
	wantWired(t, example)
	want := generate(t, manifests.Options{}, "leader: {role: world, config-map-name: leader}")
	equal(t, "rules", example.roles[0].Rules, want.roles[0].Rules)
	equal(t, "bindings", len(example.bindings), 1)
}
