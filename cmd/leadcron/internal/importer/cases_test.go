package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
	"github.com/leadcron/leadcron/config"
)

// Each file in testdata/cases is one that is easy to misread.

func caseFile(t *testing.T, name string) importer.File {
	t.Helper()
	path := filepath.Join("cases", name)
	return importer.File{Name: path, Data: []byte(sample(t, path))}
}

func importCase(t *testing.T, name string, opts importer.Options) imported {
	t.Helper()
	return mustImportFiles(t, opts, caseFile(t, name))
}

func wantCaseRefused(t *testing.T, name, want string) {
	t.Helper()
	_, err := importer.ImportFiles([]importer.File{caseFile(t, name)}, importer.Options{})
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func script(job config.Job) string { return job.Command.Args[len(job.Command.Args)-1] }

var (
	auto        = importer.Options{}
	supercronic = importer.Options{Format: importer.Supercronic}
	asJobs      = importer.Options{As: importer.AsKubernetesJob}
)

func TestUserCrontabInCronDKeepsItsFirstWords(t *testing.T) {
	got := importCase(t, "cron.d/no-user-column.crontab", auto)
	equal(t, script(got.job("tidy")), "cd /srv/app && ./tidy.sh")
	equal(t, script(got.job("report")), "php /srv/app/report.php")
	equal(t, script(got.job("echo")), "echo tidied >> /tmp/tidy.log")
	got.wantWarnings("--format system-crontab")
}

func TestBackgroundChildIsWaitedFor(t *testing.T) {
	equal(t, importCase(t, "background-child.crontab", auto).job("touch").Command.Background, "wait")
}

func TestManagementCommandsAreNamedAfterTheirTask(t *testing.T) {
	equal(t, importCase(t, "job-names.crontab", auto).names(), "manage-rebuild_index manage-send_invoices manage-tidy_sessions")
}

func TestSupercronicsSecondsAreSuggestedAndKept(t *testing.T) {
	wantCaseRefused(t, "supercronic-seconds.crontab", "--format supercronic")
	job := importCase(t, "supercronic-seconds.crontab", supercronic).job("echo")
	equal(t, job.Schedule.String()+" "+script(job), "*/20 * * * * * echo tick")
}

func TestSupercronicsPercentSignIsSuggestedAndKept(t *testing.T) {
	importCase(t, "supercronic-percent.crontab", auto).wantWarnings("--format supercronic")
	job := importCase(t, "supercronic-percent.crontab", supercronic).job("echo")
	equal(t, script(job), `echo "saved on $(date +%F)"`)
	equal(t, job.Overlap, "") // the default, which is to skip
}

func TestQuotedScheduleIsNamed(t *testing.T) {
	wantCaseRefused(t, "quoted-schedule.crontab", ":1: the schedule is in quotation marks")
}

func TestLongRunOfACronJobOutlivesADeploy(t *testing.T) {
	got := importCase(t, "cronjob-long-run.yaml", auto)
	equal(t, got.job("export").OnInterrupt, "rerun")
	got.wantWarnings("cuts off a run", "--as kubernetes-job")
	equal(t, *importCase(t, "cronjob-long-run.yaml", asJobs).job("export").Kubernetes.Spec.BackoffLimit, 3)
}

func TestUnsetValueFromStopsTheConfig(t *testing.T) {
	result, err := importer.ImportFiles([]importer.File{caseFile(t, "cronjob-valuefrom-empty.yaml")}, auto)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TENANT", "acme")
	equal(t, script(importCase(t, "cronjob-valuefrom-empty.yaml", auto).job("tidy")), "echo would tidy /data/acme/tmp")
	os.Unsetenv("TENANT")
	if _, err := config.Parse("out", result.Config); err == nil || !strings.Contains(err.Error(), "TENANT is not set") {
		t.Errorf("without the variable: got %v", err)
	}
}

func TestTwoSecretsStayTwoVariables(t *testing.T) {
	t.Setenv("ORDERS_DB_URL", "orders")
	t.Setenv("BILLING_DB_URL", "billing")
	got := importCase(t, "cronjob-same-variable.yaml", auto)
	equal(t, got.job("tidy-orders").Command.Env["DB_URL"], "orders")
	equal(t, got.job("tidy-billing").Command.Env["DB_URL"], "billing")
	equal(t, got.job("tidy-orders").OnInterrupt, "") // backoffLimit is 0
	got.wantWarnings("set ORDERS_DB_URL", "set BILLING_DB_URL", "it does not start again")
}

func TestCronJobInAnOpenShiftTemplateIsFound(t *testing.T) {
	equal(t, importCase(t, "openshift-template.yaml", auto).job("tidy").Schedule.String(), "0 3 * * *")
}

func TestSpringFilesGiveTheirServicesLock(t *testing.T) {
	for name, want := range map[string][3]string{ // role, Spring's role, namespace
		"spring-client-namespace.properties": {"billing", "", "shared-locks"},
		"spring-no-election.yml":             {"orders"},
		"spring-profile-group.yml":           {"billing"},
		"spring-maven-token.yml":             {"billing"},
		"spring-latin1.properties":           {"billing"},
		"spring-role-underscore.properties":  {"order-api", "order_api"},
	} {
		got := importCase(t, name, auto)
		equal(t, [3]string{got.Leader.Role, got.Leader.SpringRole, got.Leader.Namespace}, want)
		got.wantWarnings("the JVM's time zone")
	}
}

func TestConfigsWithALikelySlipAreWarnedOf(t *testing.T) {
	for name, want := range map[string]string{"star-second.yaml": "every second", "nbsp-command.yaml": "no-break space"} {
		cfg, err := config.Load(filepath.Join("testdata", "cases", name))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(strings.Join(cfg.Warnings, "\n"), want) {
			t.Errorf("%s: got %q, want %q", name, cfg.Warnings, want)
		}
	}
}
