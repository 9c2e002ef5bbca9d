package config

// Log is the "log" section. It is for the daemon: a Go program brings its own logger.
type Log struct {
	// Level is "debug", "info", "warn" or "error".
	Level string
	// Format is "text" or "json".
	Format string
}

func (l *Log) keys() []key {
	return []key{
		{
			name:    "level",
			field:   plain(&l.Level, wordKind("debug", "info", "warn", "error"), "info"),
			meaning: "The lowest level that the daemon logs. Commands' lines have `info`. `--log-level` overrides it",
		},
		{
			name:    "format",
			field:   plain(&l.Format, wordKind("text", "json"), "text"),
			meaning: "How the daemon writes its log to standard error. `--log-format` overrides it",
		},
	}
}
