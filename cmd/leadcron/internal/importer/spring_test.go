package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

const prefix = "spring.cloud.kubernetes.leader."

func TestClassicSpringSettingsJoinTheSameConfigMap(t *testing.T) {
	got := mustImport(t, sample(t, "application.yml"), importer.Options{})
	equal(t, got.Leader.Backend, "configmap")
	equal(t, got.Leader.Role, "billing")
	equal(t, got.Leader.ConfigMapName, "leader")
	equal(t, got.Leader.UpdatePeriod, 30*time.Second)
	equal(t, got.Leader.CreateConfigMap, false)
	equal(t, got.Leader.Enabled, true)
	got.wantWarnings(`profile "local"`, "app.invoice-cron")
}

func TestSpringElectionSettingsJoinTheSameLease(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "live")
	got := mustImport(t, sample(t, "application.properties"), importer.Options{})
	equal(t, got.Leader.Backend, "lease")
	equal(t, got.Leader.LeaseName, "billing-lock")
	equal(t, got.Leader.Namespace, "live")
	equal(t, got.Leader.LeaseDuration, 30*time.Second)
	got.wantWarnings("publish-events is not carried over")

	got = mustImport(t, prefix+"election.enabled=on\n"+prefix+"election.useConfigMapAsLock=true", importer.Options{})
	equal(t, got.Leader.Namespace+"/"+got.Leader.LeaseName, "default/spring-k8s-leader-election-lock")
	got.wantWarnings("at the same time as a Spring pod")
}

func TestActiveProfilesApply(t *testing.T) {
	text := prefix + "role=base\nspring.profiles.active=${PROFILE:a}\n"
	text += "#---\nspring.config.activate.on-profile=a\n" + prefix + "role=a\n"
	text += "#---\nspring.config.activate.on-profile=b, c\n" + prefix + "role=b\n"
	text += "#---\nspring.profiles=kubernetes\n" + prefix + "namespace=pods"
	for profiles, want := range map[string]string{"": "a", "c": "b", "other": "base"} {
		got := mustImport(t, text, importer.Options{Profiles: strings.Fields(profiles)})
		equal(t, got.Leader.Role+" "+got.Leader.Namespace, want+" pods")
	}
}

func TestProfilesAreReadAsSpringReadsThem(t *testing.T) {
	for settings, want := range map[[2]string]string{
		{"active=a,b", "a & b"}:                           "on",
		{"active=a", "a & b"}:                             "off",
		{"active=b", "!a & (b | c)"}:                      "on",
		{"active=b", "!(a | b)"}:                          "off",
		{"active[0]=x\nspring.profiles.active[1]=a", "a"}: "on",
		{"include=a", "a"}:                                "on",
		{"active=${app.mode}\napp.mode=a", "a"}:           "on",
		{"group.kubernetes=a", "a"}:                       "on",
		{"group.other=a", "a"}:                            "off",
		{"active=prod-eu\nspring.profiles.group.prod-eu[0]=b\nspring.profiles.group.b=prod-eu,a", "a"}: "on",
	} {
		text := prefix + "role=off\nspring.profiles." + settings[0] + "\n#---\nspring.config.activate.on-profile=" + settings[1] + "\n" + prefix + "role=on"
		if got := mustImport(t, text, importer.Options{}).Leader.Role; got != want {
			t.Errorf("%q: got %s, want %s", settings, got, want)
		}
	}
	mustImport(t, "spring:\n  profiles.active: [@profile@]", importer.Options{}).wantWarnings("filled in by Maven", "no application name")
}

func TestFilesOfOneServiceOverrideEachOtherAsInSpring(t *testing.T) {
	files := []importer.File{
		{Name: "application-prod.yml", Data: []byte(prefix + "role: prod")},
		{Name: "application-dev.yml", Data: []byte(prefix + "role: dev")},
		{Name: "application.properties", Data: []byte(prefix + "role=base\n" + prefix + "namespace=properties")},
		{Name: "application.yml", Data: []byte(prefix + "namespace: yaml\nspring.profiles.active: prod")},
	}
	got := mustImportFiles(t, importer.Options{}, files...)
	equal(t, got.Leader.Role+" "+got.Leader.Namespace, "prod properties")
	got.wantWarnings(`application-dev.yml: left out, as the profile "dev"`)
	equal(t, mustImportFiles(t, importer.Options{Profiles: []string{"prod", "dev"}}, files...).Leader.Role, "dev")
	equal(t, mustImportFiles(t, importer.Options{}, files[1]).Leader.Role, "dev")

	files[0].Name = "other/application.yml"
	if _, err := importer.ImportFiles(files, importer.Options{}); err == nil || !strings.Contains(err.Error(), "two services") {
		t.Errorf("files of two directories: got %v", err)
	}
}

func TestRoleThatIsNoObjectNameKeepsSpringsKey(t *testing.T) {
	for text, want := range map[string]string{
		"role=Billing":            "billing Billing",
		"role=${UNSET:order_api}": "order-api order_api",
		"role=a.b":                "a.b ",
		"role=Order API\n" + prefix + "election.enabled=true": "order-api ",
	} {
		got := mustImport(t, prefix+text, importer.Options{}).Leader
		equal(t, got.Role+" "+got.SpringRole, want)
	}
}

func TestElectionsOwnNamespaceBeatsTheClients(t *testing.T) {
	got := mustImport(t, prefix+"namespace=own\nspring.cloud.kubernetes.client.namespace=clients", importer.Options{})
	equal(t, got.Leader.Namespace+" "+got.Leader.Role, "own leader")
	got.wantWarnings("Spring's default, leader")
}

func TestPlaceholdersBecomeVariables(t *testing.T) {
	result, err := importOne("in", []byte(prefix+"role=${app.leader-role}\n"+prefix+"update_period=${PERIOD:5000}"), importer.Options{})
	if want := "role: ${APP_LEADERROLE}\n  update-period: ${PERIOD:5000ms}\n"; err != nil || !strings.HasSuffix(string(result.Config), want) {
		t.Errorf("got %v\n%s", err, result.Config)
	}
}

func TestPlaceholderCalledFileStaysAVariable(t *testing.T) {
	equal(t, mustImport(t, prefix+"role=${file:billing}", importer.Options{}).Leader.Role, "billing")
}

func TestSpringMistakesAreNamed(t *testing.T) {
	bomb := "spring: &a0 {x: 1}\n"
	for i := range 12 {
		bomb += fmt.Sprintf("k%d: &a%d {a: *a%[1]d, b: *a%[1]d, c: *a%[1]d, d: *a%[1]d, e: *a%[1]d, f: *a%[1]d}\n", i, i+1)
	}
	wantErrors(t, map[string]string{
		prefix + "enabled=maybe":                      "not true or false",
		prefix + "role=My Role":                       "cannot be part of a ConfigMap's key",
		prefix + "role=@project.name@":                "target/classes",
		"spring.config.activate.on-profile=a & b | c": "not a profile expression",
		prefix + "update-period=soon":                 "not understood",
		prefix + "role=${a}\na=${b}\nb=${a}":          "refer to each other",
		"spring: &a {b: *a}":                          "nested too deeply",
		bomb:                                          "each use of an alias",
	})
}
