package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/defaults"
)

// Load reads the file at path and parses it.
func Load(path string) (*Config, error) { return Options{}.Load(path) }

// Parse checks data, which is YAML of up to 16 MiB, as the content of
// the file called name. It does not open that file: name appears in messages,
// and relative paths become absolute against it, without following symbolic
// links. It does read each file that data names: included files, calendars,
// certificates and each ${file:PATH}. The error joins a [*FieldError] for each
// mistake, in the files' order. A fault in the YAML itself can hide other mistakes.
func Parse(name string, data []byte) (*Config, error) { return Options{}.Parse(name, data) }

// Parse is the function [Parse] with these options.
func (o Options) Parse(name string, data []byte) (*Config, error) {
	return o.parse(name, data, readConfig)
}

func (o Options) parse(name string, data []byte, read func(value) *Config) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l := &load{
		options:       o.withDefaults(),
		zones:         map[string]*time.Location{},
		secrets:       map[string]string{},
		filledSecrets: map[string]bool{},
		fromFile:      map[*yaml.Node]bool{},
		proofread:     map[*yaml.Node]bool{},
	}
	p := l.parserOf(name, dir)
	c := read(value{p: p, node: p.document(data)})
	if err := l.err(); err != nil {
		return nil, err
	}
	c.Warnings = l.warningTexts()
	c.filledSecrets = slices.Sorted(maps.Keys(l.filledSecrets))
	return c, nil
}

func (c *Config) keys() []key {
	return append([]key{
		{
			name:    "leader",
			field:   field{form: sectionForm("leader"), show: func() any { return showAll(c.Leader.keys()) }},
			meaning: "The election and its backend",
		},
		{
			name:    "http",
			field:   field{form: sectionForm("http"), show: func() any { return showAll(c.HTTP.keys()) }},
			meaning: "The listener for probes, metrics, the status page and the API",
		},
		{
			name:    "time-zone",
			field:   pointer(&c.TimeZone, zoneKind, time.UTC),
			meaning: "The IANA zone of each schedule that names none, and of times with no offset",
		},
		{
			name:    "shutdown-grace",
			field:   plain(&c.ShutdownGrace, durationKind, defaults.ShutdownGrace),
			meaning: "How long runs may go on once their leader steps down. Then they are cancelled",
		},
		{
			name:    "log",
			field:   field{form: sectionForm("log"), show: func() any { return showAll(c.Log.keys()) }},
			meaning: "The daemon's own log",
		},
		{
			name:    "keep-output",
			field:   plain(&c.KeepOutput, booleanKind, true),
			meaning: "`false` keeps [what runs print](observing.md#output) out of the backend, whatever a job says",
		},
		{
			name:    "include",
			field:   list(&c.Include, value.texts),
			meaning: "[Files with more](#include) jobs, tasks and calendars, as paths or as patterns such as `jobs.d/*.yaml`",
		},
		{
			name:    "calendars",
			field:   sectionByName("calendar", c.Calendars, (*Calendar).keys),
			meaning: "[Days and times](schedules.md#calendars-and-bounds) for a job's `except`, by name",
		},
		{
			name:    "jobs",
			field:   sectionByName("job", c.Jobs, (*Job).keys),
			meaning: "The jobs, by name",
		},
		{
			name:    "tasks",
			field:   sectionByName("job", c.Tasks, (*Job).keys),
			meaning: "What [stored jobs and notifications](tasks.md) run, by name. A task is a job with no schedule, `after`, `role` or `leader-only`",
		},
		{
			name:    "groups",
			field:   sectionByName("group", c.Groups, (*Group).keys),
			meaning: "[Limits](tasks.md#groups) on how many runs go on at once, by name",
		},
	}, c.Notify.keys("")...)
}

func readConfig(v value) *Config {
	c := Default()
	s := v.section(topKeys)
	readLeader(s.get("leader"), &c.Leader)
	s.get("http").section(httpKeys).read(c.HTTP.keys())
	s.get("log").section(logKeys).read(c.Log.keys())
	s.read(c.keys())
	readGroups(s.get("groups"), c)
	files := append([]section{s}, readIncludes(s.get("include"))...)
	readCalendars(files, c)
	readTasks(files, c)
	readJobs(files, c)
	return c
}
