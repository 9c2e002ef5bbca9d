package importer_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
	"github.com/leadcron/leadcron/config"
)

func TestUserCrontabKeepsItsMeaning(t *testing.T) {
	got := mustImport(t, sample(t, "user.crontab"), importer.Options{})
	equal(t, len(got.Jobs), 4)
	first, later := got.job("backup-to"), got.job("backup")
	equal(t, first.Schedule.String(), "30 2 * * *")
	equal(t, strings.Join(first.Command.Args, "|"), `sh|-c|/opt/bin/backup.sh --to "$HOME/b-$(date +%F)"`)
	equal(t, fmt.Sprint(first.Command.Env), "map[GREETING: hello  PATH:/usr/local/bin:/usr/bin:/bin]")
	equal(t, first.Overlap, "allow")
	equal(t, later.Schedule.Zone().String(), "Europe/Berlin")
	equal(t, strings.Join(later.Command.Args, "|"), "/bin/bash|-c|/opt/bin/backup.sh ${TARGET}")
	got.wantWarnings("in:2: MAILTO", "in:8: @reboot", "/opt/bin/warm-cache", "machine's time zone")
}

func TestCrontabVariablesStayText(t *testing.T) {
	got := mustImport(t, "A=${HOME}/$$\nB=null\nC=\nD='007'\nE=x # y\nHOME=/srv/${x}\nRANDOM_DELAY=5\nTZ=Asia/Tokyo\n@daily report\nA=later\n", importer.Options{})
	job := got.job("report")
	equal(t, fmt.Sprint(job.Command.Env), "map[A:${HOME}/$$ B:null C: D:007 E:x # y HOME:/srv/${x} TZ:Asia/Tokyo]")
	equal(t, strings.HasSuffix(job.Command.Dir, "${x}"), true)
	equal(t, *job.Jitter, 5*time.Minute)
	equal(t, job.Schedule.String(), "@daily")
	got.wantWarnings("the $ in A", "part of E", "TZ is passed to commands")
}

func TestPercentSignsFeedStandardInput(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	for command, want := range map[string]string{
		`cat%one%it's $HOME\n 5\%%`: "one\nit's $HOME\\n 5%\n",
		`cat; echo 'end' # c%%a`:    "\na\nend\n",
		`echo 100\%`:                "100%\n",
		`echo a%`:                   "a\n",
	} {
		for _, job := range mustImport(t, "@daily "+command, importer.Options{Format: importer.UserCrontab}).Jobs {
			out, err := exec.Command(job.Command.Args[0], job.Command.Args[1:]...).Output()
			if err != nil || string(out) != want {
				t.Errorf("%s: got %q, %v; want %q", command, out, err, want)
			}
		}
	}
}

func TestSchedulesThatCronReadsItsOwnWay(t *testing.T) {
	for when, want := range map[string][2]string{
		"0 9 */2 * 1":        {"0 0 9 */2 * MON", "needs both day fields"},
		"0 9 1-7 * */3":      {"0 0 9 1-7 * SUN,WED,SAT", "needs both day fields"},
		"0 9 1 * 1":          {"0 9 1 * MON", "either may match"},
		"0 22-2 * * *":       {"0 22-2 * * *", "wraps around"},
		"10~40 ~/6 * * *":    {"10 0-23/6 * * *", "random value 10~40"},
		"-0\u00a09 * * * -n": {"0 9 * * *", "option -n"},
	} {
		got := mustImport(t, when+" /bin/report", importer.Options{})
		equal(t, got.job("report").Schedule.String(), want[0])
		got.wantWarnings(want[1])
	}
}

var badCrontabs = map[string]string{
	"\n0 25 * * * /a":                 "in:2: schedule",
	"0 1 * * *":                       "and then a command",
	"0 0 6 * * MON /a":                "sixth time field",
	"0 0 6 * * ? /a":                  "sixth time field",
	"export A=1":                      "without export",
	"CRON_TZ=Nowhere":                 "unknown time zone",
	"@daily /a \\\n  --more":          "in:2:",
	`0 4 "*" * * /a`:                  "quotation marks",
	"“@daily” /a":                     "quotation marks",
	`'0 4 * * * /a'`:                  "quotation marks",
	"0 4 * * * 2031 /a":               "--format supercronic",
	"@daily %text":                    "the command is empty",
	"@daily root /a\n@daily /b --all": "in:2: a system crontab needs a user",
}

func TestCrontabMistakesAreNamed(t *testing.T) { wantErrors(t, badCrontabs) }

func TestWorkInTheBackgroundIsWaitedFor(t *testing.T) {
	for command, want := range map[string]string{
		`run >/dev/null 2>&1 &`:              "wait",
		`(run; touch done) >/dev/null 2>&1&`: "wait",
		`run a & run b`:                      "wait",
		`run && nohup other & # it's slow`:   "wait",
		`run bash -lc 'other &'`:             "wait",
		`run && other 2>&1 <&- |& cat`:       "",
		`run &>/dev/null`:                    "wait",
		`run "a\"&b" 'c&d' e\&f # R&D`:       "",
		`run%input & more`:                   "",
	} {
		got := mustImport(t, "@daily "+command, importer.Options{Format: importer.UserCrontab}).job("run")
		if got.Command.Background != want {
			t.Errorf("%s: got background %q, want %q", command, got.Command.Background, want)
		}
	}
}

func TestAmpersandBeforeARedirectionIsNoBackgroundInBash(t *testing.T) {
	equal(t, mustImport(t, "SHELL=/bin/bash\n@daily /run &>/dev/null", importer.Options{}).job("run").Command.Background, "")
}

func TestMailtoPointsToAnOnFailureThatLoads(t *testing.T) {
	got := mustImport(t, "MAILTO=ops@example.com\n@daily /a\n@daily /b --to $MAILTO", importer.Options{})
	equal(t, len(got.job("a").Command.Env), 0)
	equal(t, got.job("b").Command.Env["MAILTO"], "ops@example.com")

	keys := regexp.MustCompile(`(on-failure: \w+) and (tasks: .*\})`).FindStringSubmatch(got.warnings[0])
	if keys == nil {
		t.Fatalf("got %q", got.warnings[0])
	}
	cfg, err := config.Parse("out", []byte(got.text+keys[1]+"\n"+keys[2]))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, strings.Contains(cfg.Tasks[cfg.Notify.OnFailure].Command.Args[2], "ops@example.com"), true)
}

func TestVariablesThatDoNothingAreReported(t *testing.T) {
	got := mustImport(t, "A=1\nA=2\ncron_tz=Asia/Tokyo\n@daily /a\nCRON_TZ=Asia/Tokyo\n@daily /b\nB=1", importer.Options{})
	got.wantWarnings("in:1: this value of A", "in:3: cron_tz is an ordinary variable", "Debian and Ubuntu ignores CRON_TZ", "in:7: this value of B")
}

func TestCrontabsPastTheLimitsAreRefused(t *testing.T) {
	wantErrors(t, map[string]string{
		strings.Repeat("@daily /a\n", 10_001):                                    "limit of 10000",
		"A=" + strings.Repeat("x", 1<<16) + strings.Repeat("\n@daily /a", 9_000): "16 MiB",
	})
}

func FuzzCrontab(f *testing.F) {
	f.Add(sample(f, "user.crontab"), false)
	f.Add(sample(f, "system.crontab"), true)
	f.Add("A=\"\t: #\u2028\"\n@daily - [a]: ${b} #\u0085c", false)
	for text := range badCrontabs {
		f.Add(text, false)
	}
	f.Add("# a\n@daily flock -c '' sh -c \" \nA=<<\n@daily a '' --=", false)
	f.Fuzz(func(t *testing.T, text string, system bool) {
		opts := importer.Options{Format: importer.UserCrontab}
		if system {
			opts.Format = importer.SystemCrontab
		}
		result, err := importOne("in", []byte(text), opts)
		if err != nil {
			if strings.Contains(err.Error(), "would give a config that is not valid") {
				t.Fatal(err)
			}
			return
		}
		cfg, err := config.Parse("out", result.Config)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(text, "%") || strings.HasPrefix(text, "\xff") || strings.HasPrefix(text, "\xfe") {
			return // the commands are rewritten, or in UTF-16
		}
		for name, job := range cfg.Jobs {
			if script := job.Command.Args[2]; !strings.Contains(text, script) {
				t.Errorf("job %s runs %q, which the crontab does not have", name, script)
			}
			for key, value := range job.Command.Env {
				if !strings.Contains(text, value) {
					t.Errorf("job %s has %s=%q, which the crontab does not have", name, key, value)
				}
			}
		}
	})
}
