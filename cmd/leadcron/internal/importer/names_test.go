package importer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

var userCrontab = importer.Options{Format: importer.UserCrontab}

func TestNamesSayWhatRuns(t *testing.T) {
	for command, want := range map[string]string{
		"flock -w 5 /run/lock/s /bin/sync.sh":                            "sync",
		"flock -n /tmp/l -c 'cd /a && ./sync.sh'":                        "sync",
		"A=1 nice -n 19 ionice -c3 timeout -s KILL 1h ./index":           "index",
		"sudo -u www-data /usr/bin/php8.2 -d a=1 -f /srv/occ files:scan": "occ-files-scan",
		`su - app -c "bundle exec rake db:tidy"`:                         "rake-db-tidy",
		"/bin/bash -lc 'cd /app && bin/rails runner x'":                  "rails-runner",
		"docker exec -u app web python manage.py clearsessions":          "manage-clearsessions",
		"docker compose -f /srv/c.yml exec -T web ./report":              "report",
		"kubectl -n shop exec web -- ./report":                           "report",
		"java -Xmx1g -jar /opt/billing.jar":                              "billing",
		"$PYTHON -m reports.monthly":                                     "reports.monthly",
		"test -x /usr/bin/certbot && perl -e 'sleep 9' && certbot -q":    "certbot",
		"[ -f /a ] || { . /etc/profile; npm run digest; } >/dev/null":    "digest",
		"if [ -x /a ]; then /usr/lib/tidy; fi":                           "tidy",
		"curl -fsS -u me:pw https://example.com/wp-cron.php?key=abc":     "curl-wp-cron",
		"wget -qO- https://example.com/ping/a1b2c3d4":                    "wget-example.com",
		"/日本":                         "job",
		"/" + strings.Repeat("n", 99): strings.Repeat("n", 63),
	} {
		equal(t, mustImport(t, "@daily "+command, userCrontab).names(), want)
	}
}

func TestNamesDoNotDependOnTheOrder(t *testing.T) {
	lines := []string{
		"@daily /backup.sh --db orders --password hunter",
		"@daily /backup.sh --db=billing --password=other",
		"@daily /backup.sh",
		"@daily cd /srv/eu && ./sync",
		"@daily cd /srv/us && ./sync",
		"0 1 * * * /a",
		"0 2 * * * /a",
		"@daily /b",
		"@daily /b",
		"@daily /b-2",
	}
	want := mustImport(t, strings.Join(lines, "\n"), userCrontab)
	equal(t, len(want.Jobs), len(lines))
	for _, name := range []string{"backup-orders", "backup-billing", "backup", "sync-eu", "sync-us", "b", "b-2", "b-3"} {
		want.job(name)
	}
	slices.Reverse(lines)
	got := mustImport(t, strings.Join(lines, "\n"), userCrontab)
	for name, job := range want.Jobs {
		equal(t, script(got.job(name))+got.job(name).Schedule.String(), script(job)+job.Schedule.String())
	}
}

func TestNamesHaveNoSecrets(t *testing.T) {
	got := mustImport(t, "@daily /a --password one -ptwo --token=three API_KEY=four\n@daily /a -p five", userCrontab)
	for _, secret := range []string{"one", "two", "three", "four", "five"} {
		equal(t, strings.Contains(got.names(), secret), false)
	}
}
