package config

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/leadcron/leadcron/internal/textfile"
)

// Load reads the file at path and parses it.
func Load(path string) (*Config, error) {
	data, err := textfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse checks data, which is YAML of up to 16 MiB, as the content of
// the file called name. It does not open that file: name appears in messages,
// and relative directories become absolute against it, without following
// symbolic links. The error joins a [*FieldError] for each mistake, in the
// file's order. A fault in the YAML itself can hide other mistakes.
func Parse(name string, data []byte) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := &parser{report: report{file: name}, dir: dir, zones: map[string]*time.Location{}}
	c := readConfig(value{p: p, node: p.document(data)})
	if err := p.err(); err != nil {
		return nil, err
	}
	c.Warnings = p.warningTexts()
	return c, nil
}

func readConfig(v value) *Config {
	c := Default()
	s := v.section(topKeys)
	readLeader(s.get("leader"), &c.Leader)
	readHTTP(s.get("http"), &c.HTTP)
	if zone := s.get("time-zone").zone(); zone != nil {
		c.TimeZone = zone
	}
	set(&c.ShutdownGrace, s.get("shutdown-grace").duration())
	readJobs(s.get("jobs"), c)
	return c
}

// set overrides a default with what the file gives, if anything.
func set[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}
