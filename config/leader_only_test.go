package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLeaderLoadsWhateverIsWrongElsewhere(t *testing.T) {
	const leader = "x-role: &role billing\r\nleader:\r\n  # the election\r\n\r\n  role: *role\r\n"
	for rest, cause := range map[string]string{
		job("schedule: '61 * * * *'"):         "",
		job("http: {url: '${file:absent}'}"):  "",
		"http: {token: '${LEADCRON_ABSENT}'}": "",
		"include: absent.yaml":                "",
		"jbos: {}":                            "",
		"jobs:\n  a: {command: [\n\tb: 'open": "",
		"leader: {backend: file}":             "twice",
	} {
		for _, text := range []string{leader + rest, "\ufeff" + rest + "\n" + leader} {
			path := filepath.Join(t.TempDir(), "leadcron.yaml")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := LoadLeader(path)
			if cause == "" && got.Role != "billing" || !strings.Contains(fmt.Sprint(err), cause) {
				t.Errorf("%q gives the role %q and %v", text, got.Role, err)
			}
		}
	}
}
