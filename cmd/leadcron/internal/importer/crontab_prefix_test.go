package importer_test

import (
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

func TestEntryBehindAVariableIsNotTakenForItsValue(t *testing.T) {
	const later = "\n0 10 * * * echo later\n"
	wantErrors(t, map[string]string{
		"TZ=Europe/Berlin 0 9 * * * echo morning" + later:    "in:1: an entry follows TZ= on the same line",
		"#\nCRON_TZ=Asia/Tokyo\t30 9 1 1 1 /bin/a" + later:   "in:2: an entry follows CRON_TZ=",
		`MAILTO="" @daily echo "a"` + later:                  "in:1: an entry follows MAILTO=",
		"A=1 B=2 */5 * * * MON-FRI /bin/a" + later:           "in:1: an entry follows A=",
		"MAILTO= 0 9 * * * /bin/a" + later:                   "in:1: an entry follows MAILTO=",
		"TZ=Europe/Berlin\u00a00 9 * * * echo hello" + later: "in:1: an entry follows TZ=",
	})
	for _, variable := range []string{"WHEN=0 9 * * *", "WHEN=0 0 9 * * *", `LINE="x 0 9 * * * echo a"`, "IDS=1 2 3 4 5 6 7"} {
		if got := mustImport(t, variable+later, importer.Options{}); len(got.Jobs) != 1 {
			t.Errorf("%s gives %s", variable, got.text)
		}
	}
}

func TestFileOfADirectoryIsNotLeftOutForAnEntryBehindAVariable(t *testing.T) {
	_, err := importer.ImportFiles([]importer.File{
		{Name: "a", Data: []byte("0 10 * * * echo later\n"), Listed: true},
		{Name: "b", Data: []byte("TZ=Europe/Berlin 0 9 * * * echo morning\n"), Listed: true},
	}, importer.Options{})
	if err == nil {
		t.Error("the import goes on without the job")
	}
}

func TestImportSaysThatCrontabEntriesBecomeLeaderOnly(t *testing.T) {
	for _, format := range []string{importer.UserCrontab, importer.Supercronic} {
		mustImport(t, "0 10 * * * echo later\n", importer.Options{Format: format}).wantWarnings("leader-only: false")
	}
}
