package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leadcron/leadcron/config"
)

func ExampleParse() {
	c, err := config.Parse("leadcron.yaml", []byte(`
leader:
  role: billing
jobs:
  digest:
    schedule: "0 6 * * mon-fri"
    time-zone: Europe/Berlin
    command: [./digest, --all]
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	digest := c.Jobs["digest"]
	fmt.Println(c.Leader.Role, c.Leader.LeaseDuration)
	fmt.Println(digest.Schedule, digest.Command.Args)
	// Output:
	// billing 15s
	// TZ=Europe/Berlin 0 6 * * MON-FRI [./digest --all]
}

func ExampleFieldError() {
	_, err := config.Parse("leadcron.yaml", []byte(`
jobs:
  digest:
    overlap: never
    retrys: 3
`))
	fmt.Println(err)
	if first, ok := errors.AsType[*config.FieldError](err); ok {
		fmt.Println(first.Line, first.Field)
	}
	// Output:
	// leadcron.yaml:4:14: jobs.digest.overlap: "never" is not one of skip, queue, replace, allow
	// leadcron.yaml:5:5: jobs.digest: unknown key "retrys": did you mean "retries"?
	// 4 jobs.digest.overlap
}

func ExampleLoad() {
	c, err := config.Load("testdata/full.yaml")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(c.Leader.Backend, c.Jobs["sweep"].Schedule)
	// Output: postgres @fixed-delay 5m
}

func ExampleDefault() {
	c := config.Default()
	fmt.Println(c.Leader.Backend, c.TimeZone, c.ShutdownGrace)
	// Output: auto UTC 10s
}

func ExampleConfig_Redacted() {
	c, err := config.Parse("leadcron.yaml", []byte(`
jobs:
  sync:
    http: {url: "https://example.com/sync?key=s3cret"}
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(c.Redacted().Jobs["sync"].HTTP.URL)
	// Output: https://example.com/sync?***
}

func ExampleOptions() {
	c, err := config.Options{SecretsMayBeAbsent: true}.Parse("leadcron.yaml", []byte("http:\n  token: ${TOKEN_OF_PRODUCTION}"))
	fmt.Println(c.Warnings, err)
	// Output: [leadcron.yaml:2:10: http.token: variable TOKEN_OF_PRODUCTION is not set here, so this value is not checked; it must be set where leadcron runs] <nil>
}

func ExampleOptions_Load() {
	_, err := config.Options{SecretsMayBeAbsent: true}.Load("missing.yaml") // the config itself must be there
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output: true
}

func ExampleOptions_Parse() {
	fromVault := config.Options{ReadFile: func(kind config.FileKind, path string) ([]byte, error) {
		if kind == config.SecretFile && filepath.Base(path) == "token" {
			return []byte("kept-in-the-vault\n"), nil
		}
		return os.ReadFile(path)
	}}
	c, err := fromVault.Parse("leadcron.yaml", []byte("http:\n  token: ${file:/run/secrets/token}"))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(c.HTTP.Token)
	// Output: kept-in-the-vault
}

func ExampleConfig_Filter() {
	c, _ := config.Parse("leadcron.yaml", []byte("time-zone: Asia/Tokyo\njobs: {export: {schedule: '@daily', not-after: 2030-06-30}}"))
	export := c.Jobs["export"]
	filter, _ := c.Filter(export, export.Schedule)
	fmt.Println(filter.NotAfter)
	// Output: 2030-06-30 14:59:59.999 +0000 UTC
}

func ExampleLoadLeader() {
	leader, err := config.LoadLeader("../examples/checkpoints/leadcron.yaml")
	fmt.Println(leader.Role, err)
	// Output: exports <nil>
}

func ExampleConfig_RoleOf() {
	c, err := config.Parse("leadcron.yaml", []byte(`
leader: {role: billing, roles: [reports]}
jobs:
  export: {schedule: "@daily", command: ./export, role: reports}
  digest: {schedule: "@daily"}
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(c.Leader.AllRoles())
	for _, name := range []string{"export", "digest"} {
		fmt.Println(name, "is in", c.RoleOf(name), "and has an action:", c.Jobs[name].HasAction())
	}
	// Output:
	// [billing reports]
	// export is in reports and has an action: true
	// digest is in billing and has an action: false
}

func ExampleConfig_RedactedJSON() {
	text, err := config.Default().RedactedJSON()
	var shown struct{ Leader map[string]any }
	if err := errors.Join(err, json.Unmarshal(text, &shown)); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(shown.Leader["lease-duration"])
	// Output: 15s
}
