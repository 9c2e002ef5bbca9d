package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/config"
)

func TestDSNThatCouldNotConnectHasItsSettingNamed(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://u:hunter2@db/shop?keepalives=1&hostaddr=127.0.0.1&gssencmode=disable": "warnings: []",
		"host=db password=hunter2 gssencmode=require":                                     "gssencmode asks for what leadcron does not support",
		"postgres://u:hunter2@db/shop?sslcrl=a&keepalives=on":                             "keepalives is not a whole number",
		"postgres://u:hunter2@db/shop?sslmod=require":                                     `does not know the settings ["sslmod"]`,
		"jdbc:postgresql://db/shop?password=hunter2":                                      "JDBC",
		"host=db password=a hunter2":                                                      "single quotes",
	} {
		c, err := config.Parse("in", fmt.Appendf(nil, "leader: {role: r, backend: postgres, dsn: %q}\njobs: {j: {schedule: '@daily', command: 'true'}}", dsn))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint("warnings: ", c.Warnings)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s; want %s, and no password", dsn, got, want)
		}
	}
}
