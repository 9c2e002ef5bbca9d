package config_test

import (
	"errors"
	"fmt"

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
