package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/config"
)

// logSettings say how the daemon logs.
type logSettings struct {
	format string
	level  slog.Level
}

func logFlags(cmd *cobra.Command) *logSettings {
	s := &logSettings{}
	cmd.Flags().StringVar(&s.format, "log-format", "text", "`FORMAT` of the log: text or json; overrides log.format")
	cmd.Flags().TextVar(&s.level, "log-level", slog.LevelInfo, "the lowest `LEVEL` to log: debug, info, warn or error; overrides log.level")
	return s
}

// logSectionOf reads the config ahead of the application, which needs the logger to read it and
// reports its mistakes. A pipe can be read only once, so it is left to the application.
func logSectionOf(path string) config.Log {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if c, err := config.Load(path); err == nil {
			return c.Log
		}
	}
	return config.Default().Log
}

// newHandler gives the file's value to each setting that has no flag.
func (s logSettings) newHandler(to io.Writer, file config.Log, cmd *cobra.Command) (slog.Handler, error) {
	if !cmd.Flags().Changed("log-format") {
		s.format = file.Format
	}
	if !cmd.Flags().Changed("log-level") {
		if err := s.level.UnmarshalText([]byte(file.Level)); err != nil {
			return nil, err
		}
	}
	options := &slog.HandlerOptions{Level: s.level}
	switch s.format {
	case "text":
		return slog.NewTextHandler(to, options), nil
	case "json":
		return slog.NewJSONHandler(to, options), nil
	}
	return nil, fmt.Errorf("--log-format %q: want text or json", s.format)
}
