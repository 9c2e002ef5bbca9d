package importer_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

// cronJob is a manifest with more of its spec, and its container, in flow style.
func cronJob(spec, container string) string {
	return fmt.Sprintf("kind: CronJob\nmetadata: {name: a}\nspec: {%s, jobTemplate: {spec: {template: {spec: {containers: [%s]}}}}}\n", spec, container)
}

const daily = `schedule: "@daily"`

func TestCronJobKeepsItsMeaning(t *testing.T) {
	t.Setenv("PASSWORD", "s3")
	got := mustImport(t, sample(t, "cronjobs.yaml"), importer.Options{})
	equal(t, len(got.Jobs), 2)
	job := got.job("report")
	equal(t, job.Schedule.String(), "TZ=Europe/Berlin 30 2 * * MON-FRI")
	equal(t, strings.Join(job.Command.Args, "|"), "/bin/sh|-c|echo \"north ${PORT} $(date)\"\n./report\n")
	equal(t, fmt.Sprint(job.Command.Env), "map[PASSWORD:s3 PORT:8080 REGION:north]")
	equal(t, job.Overlap, "skip")
	equal(t, *job.CatchUpWindow, 10*time.Minute)
	equal(t, *job.Timeout, 5*time.Minute)
	equal(t, *job.Retries, 2)
	got.wantWarnings("example.com/report:1.4", "PASSWORD came from the key password of the Secret db", "serviceAccountName", `ServiceAccount "reporter"`, "when the clocks change")
}

func TestCronJobDefaultsAreThoseOfKubernetes(t *testing.T) {
	job := mustImport(t, cronJob(daily+", suspend: true", "{command: [run]}"), importer.Options{}).job("a")
	equal(t, job.Overlap, "allow")
	equal(t, *job.Retries, 6)
	equal(t, *job.Enabled, false)
}

func TestCronJobWithoutACommandIsDisabled(t *testing.T) {
	t.Setenv("PASSWORD", "s3")
	got := mustImport(t, sample(t, "cronjobs.yaml"), importer.Options{})
	equal(t, *got.job("sweep").Enabled, false)
	got.wantWarnings(`["--older-than" "7d"]`)

	job := mustImport(t, cronJob(daily, "{args: [/bin/sh, -c, date]}"), importer.Options{}).job("a")
	equal(t, job.Enabled, nil)
	equal(t, strings.Join(job.Command.Args, " "), "/bin/sh -c date")
}

func TestVariableReferencesExpandAsInAPod(t *testing.T) {
	t.Setenv("SECRET", "s3")
	job := mustImport(t, cronJob(daily, `{
		command: [echo, "$(B)", "$$(A)", "$(NONE)", "$$$A${A}", "$(SECRET)", "", " x\n y"],
		env: [{name: A, value: "$1"}, {name: B, value: "$(A)$(C)"}, {name: C, value: c}, {name: SECRET, valueFrom: {fieldRef: {}}}]}`), importer.Options{}).job("a")
	equal(t, strings.Join(job.Command.Args, "|"), "echo|$1$(C)|$(A)|$(NONE)|$$A${A}|s3|| x\n y")
}

func TestNothingInACronJobIsDroppedInSilence(t *testing.T) {
	one := cronJob(daily+", timezone: Europe/Rome", "{command: [run], volumeMounts: [{name: v}]}, {name: proxy}")
	got := mustImport(t, one+"---\n"+one, importer.Options{})
	got.job("a-2")
	got.wantWarnings(`timezone, volumeMounts, the container "proxy"`, "it is renamed", `it repeats the job "a"`)
}

func TestServerDefaultsAreNotReported(t *testing.T) {
	got := mustImport(t, sample(t, "exported.yaml"), importer.Options{})
	equal(t, got.names(), "sweep")
	got.wantWarnings(`job "sweep": not carried over: serviceAccountName`)
	got.wantNoWarning("serviceAccount,", "Policy", "HistoryLimit", "scheduler", "termination", "securityContext", "resources", "labels")

	changed := strings.NewReplacer("ClusterFirst", "None", "Seconds: 30", "Seconds: 90", "Limit: 1", "Limit: 9").Replace(sample(t, "exported.yaml"))
	mustImport(t, changed, importer.Options{}).wantWarnings("dnsPolicy, serviceAccountName, terminationGracePeriodSeconds, failedJobsHistoryLimit")
}

func TestVariablesFromOutsideKeepTheirValuesApart(t *testing.T) {
	in := func(namespace, container string) string {
		return strings.Replace(cronJob(daily, container), "name: a}", "name: a, namespace: "+namespace+"}", 1) + "---\n"
	}
	const fromSecret = "{command: [run], env: [{name: URL, valueFrom: {secretKeyRef: {name: db, key: url}}}]}"
	result, err := importOne("in", []byte(in("eu", fromSecret)+in("us", fromSecret)), importer.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range regexp.MustCompile(`Secret (\w+)/db: set (\w+)`).FindAllStringSubmatch(strings.Join(result.Warnings, "\n"), -1) {
		t.Setenv(m[2], m[1])
	}
	got := mustImport(t, in("eu", fromSecret)+in("us", fromSecret), importer.Options{})
	equal(t, got.job("a-eu").Command.Env["URL"]+got.job("a-us").Command.Env["URL"], "euus")

	t.Setenv("TENANT", "acme")
	t.Setenv("DB_SERVICE_HOST", "db")
	t.Setenv("APP_HOME", "/app")
	got = mustImport(t, cronJob(daily, `{command: [run, "$(TENANT)", "$(DB_SERVICE_HOST)", "$(date)", "$$(TENANT)", "$(HOME)", "$(MAYBE)"],
		envFrom: [{configMapRef: {name: app}}],
		env: [{name: HOME, valueFrom: {configMapKeyRef: {name: app, key: home}}},
		      {name: MAYBE, valueFrom: {configMapKeyRef: {name: app, key: m, optional: true}}}]}`), importer.Options{})
	equal(t, strings.Join(got.job("a").Command.Args, "|"), "run|acme|db|$(date)|$(TENANT)|/app|")
	got.wantWarnings("the variables of the ConfigMap app are unset", "set MAYBE for leadcron, or it is empty")
}

func TestTemplateParametersAreFilledInOrAskedFor(t *testing.T) {
	template := func(parameters string) string {
		object := cronJob(`schedule: "${WHEN}", suspend: "${{OFF}}"`, `{command: [run, "${DAYS}", "${SHELLS_OWN}", "a${EMPTY}"]}`)
		return "kind: Template\nparameters: [{name: 'OFF', value: 'true'}, {name: DAYS, value: '7'}, {name: EMPTY}, " + parameters + "]\nobjects:\n" +
			"- {kind: Secret, metadata: {name: s}}\n- " + strings.ReplaceAll(object, "\n", "\n  ")
	}
	got := mustImport(t, template("{name: WHEN, value: '0 3 * * *'}"), importer.Options{})
	equal(t, got.job("a").Schedule.String(), "0 3 * * *")
	equal(t, *got.job("a").Enabled, false)
	equal(t, strings.Join(got.job("a").Command.Args, " "), "run 7 ${SHELLS_OWN} a")
	got.wantWarnings("WHEN, OFF, DAYS, EMPTY (empty)", `Secret "s"`)
	wantErrors(t, map[string]string{
		template("{name: WHEN, required: true}"):       "no value for WHEN: import what oc process",
		template("{name: WHEN, generate: expression}"): "no value for WHEN",
	})
}

func TestListFromTheAPIInJSON(t *testing.T) {
	got := mustImport(t, `{"kind": "CronJobList", "items": [{"metadata": {"name": "a"}, "spec": {"schedule": "CRON_TZ=Asia/Tokyo 0 1 * * *",
	"jobTemplate": {"spec": {"template": {"spec": {"containers": [{"command": ["run"]}]}}}}}}]}`, importer.Options{})
	equal(t, got.job("a").Schedule.String(), "TZ=Asia/Tokyo 0 1 * * *")
}

func TestManifestMistakesAreNamed(t *testing.T) {
	doubling := "{name: A, value: " + strings.Repeat("x", 1000) + "}" + strings.Repeat(`, {name: A, value: "$(A)$(A)"}`, 60)
	wantErrors(t, map[string]string{
		cronJob("suspend: false", "{}"):                         "spec.schedule is missing",
		cronJob(`schedule: "61 * * * *"`, "{}"):                 "minute 61",
		cronJob(daily, ""):                                      "containers is missing",
		cronJob(daily, "{command: run}"):                        "found `run`, want a list",
		cronJob(daily+", concurrencyPolicy: Never", "{}"):       "not Allow, Forbid or Replace",
		cronJob(daily+`, startingDeadlineSeconds: "5"`, "{}"):   "without quotes",
		cronJob(`schedule: TZ=UTC @daily, timeZone: UTC`, "{}"): "keep one",
		cronJob(daily, "{env: ["+doubling+"]}"):                 "16 MiB",
		"kind: CronJob\nspec:\n  schedule: * * * * *":           "in:3: invalid YAML: did not find expected alphabetic or numeric character: put quotes around",
		"kind: CronJob\nmetadata:\n  name: {{ .Values.name }}":  "helm template",
	})
}

func TestYAMLThatWouldTakeTooMuchMemoryIsRefused(t *testing.T) {
	var keys strings.Builder
	for i := range 15_000 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	// A List may give one CronJob many times.
	manyTimes := func(command string) string {
		return "kind: List\nx: &a\n  " + strings.ReplaceAll(cronJob(daily, "{command: ["+command+"]}"), "\n", "\n  ") +
			"\nitems: [" + strings.Repeat("*a,", 1000) + "]"
	}
	wantErrors(t, map[string]string{
		"kind: [" + strings.Repeat("a,", 800_000) + "]":             "limit of 750000",
		"kind: List\nitems: [" + strings.Repeat("a,", 50_001) + "]": "limit of 50000",
		"kind: CronJob\n" + keys.String():                           "too many keys",
		"kind: CronJob\n" + strings.Repeat("a: 1\n", 1500):          "too many",
		manyTimes(strings.Repeat("a,", 900)):                        "each use of an alias",
		manyTimes(strings.Repeat("a", 20_000)):                      "each use of an alias",
	})
}
