package importer_test

import (
	"strings"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

func TestUserColumnIsFoundOrAskedAbout(t *testing.T) {
	const user, system, ask = "no user column", "a user column", "a request for --format"
	for commands, want := range map[string][2]string{ // for a file elsewhere, and one in cron.d
		"root /srv/run":                      {system, system},
		"deploy /srv/run;www-data run":       {system, system},
		"node node app.js":                   {system, system},
		"/srv/run":                           {user, user},
		"cd /srv":                            {user, user},
		"php8.2 /srv/run.php":                {user, user},
		"restic prune":                       {user, user},
		"node /srv/app.js":                   {user, ask},
		"report weekly":                      {user, ask},
		"backup /srv/run":                    {ask, system},
		"alice backup.sh":                    {ask, system},
		"alice rake tidy":                    {ask, system},
		"alice A=1 run":                      {ask, system},
		"postgres vacuumdb":                  {ask, system},
		"backup /srv/run;/srv/other":         {user, ask},
		"root /srv/run;php /srv/report.php":  {ask, ask},
		"backup /srv/run;node /srv/start.js": {ask, ask},
	} {
		for i, name := range []string{"jobs", "/etc/cron.d/jobs"} {
			result, err := importOne(name, []byte("@daily "+strings.ReplaceAll(commands, ";", "\n@daily ")), auto)
			first, _, _ := strings.Cut(commands, ";")
			got := system
			switch {
			case err != nil && strings.Contains(err.Error(), "--format"):
				got = ask
			case err != nil:
				t.Fatal(err)
			case strings.Contains(string(result.Config), "command: "+first):
				got = user
			}
			if got != want[i] {
				t.Errorf("%s in %s: got %s, want %s", commands, name, got, want[i])
			}
		}
	}
}

func TestFormatSettlesTheUserColumn(t *testing.T) {
	const unclear = "@daily backup /srv/run"
	got := mustImport(t, unclear, importer.Options{Format: importer.SystemCrontab})
	equal(t, script(got.job("run")), "/srv/run")
	got.wantWarnings("the user backup")
	equal(t, script(mustImport(t, unclear, importer.Options{Format: importer.UserCrontab}).job("backup")), "backup /srv/run")
	mustImport(t, "@daily report weekly", auto).wantWarnings(`"report" was read as a program`)
}
