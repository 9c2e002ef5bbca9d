package config

import (
	"strings"

	"github.com/leadcron/leadcron/internal/pgdsn"
)

// checkDSN reports the settings that would keep a DSN from connecting. No message
// repeats a value of it, so each is fit for one that comes from a file.
func checkDSN(v value, dsn string) {
	// A single word stands in for the secret where nothing connects, as in a test or a pipeline.
	if !strings.ContainsAny(dsn, "=:") {
		return
	}
	settings, err := pgdsn.Parse(dsn)
	if err == nil {
		err = settings.Check()
	}
	if err != nil {
		for problem := range strings.Lines(err.Error()) {
			v.fail("%s", strings.TrimSpace(problem))
		}
		return
	}
	if unknown := settings.Unknown(); len(unknown) > 0 {
		v.warn("psql does not know the settings %.40q: the server refuses the connection unless they are its own parameters", unknown)
	}
}
