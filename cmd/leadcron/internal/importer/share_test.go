package importer_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatJobsShareIsWrittenOnce(t *testing.T) {
	crontab := sample(t, "shop.crontab")
	got := mustImport(t, crontab, auto)
	for _, shared := range []string{"/usr/local/bin", "APP_ENV", "BATCH", "Europe/Berlin", "overlap: allow", "dir: /srv/shop"} {
		if n := strings.Count(got.text, shared); n != 1 {
			t.Errorf("%s is written %d times", shared, n)
		}
	}
	if in, out := strings.Count(crontab, "\n"), strings.Count(got.text, "\n"); out > 4*in {
		t.Errorf("%d lines became %d:\n%s", in, out, got.text)
	}
	equal(t, got.TimeZone.String(), "Europe/Berlin")
	early, late := got.job("reindex"), got.job("rotate-keys")
	equal(t, fmt.Sprint(len(early.Command.Env), len(late.Command.Env)), "6 7")
	equal(t, late.Command.Env["APP_ENV"]+" "+late.Command.Dir+" "+late.Overlap, "production /srv/shop allow")
}

func TestLongChainOfEnvironmentsLoads(t *testing.T) {
	var crontab strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&crontab, "A=same\nB=%d\n@daily /job%d\n", i, i)
	}
	equal(t, fmt.Sprint(mustImport(t, crontab.String(), auto).job("job1099").Command.Env), "map[A:same B:1099]")
}

func TestNoteOfSeveralJobsIsGivenOnce(t *testing.T) {
	got := mustImport(t, "@daily root /a\n@daily root /b\n@daily nobody /c", auto)
	equal(t, strings.Count(got.text, "the user root"), 1)
	got.wantWarnings("each of the jobs a, b: it ran as the user root", `in:3: job "c": it ran as the user nobody`)
}
