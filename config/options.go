package config

import (
	"github.com/leadcron/leadcron/internal/textfile"
)

// Options change how a config is read. The zero value is what [Load] and [Parse] use.
type Options struct {
	// SecretsMayBeAbsent is for checking a config away from where it runs. An unset
	// variable or a missing file is then only a warning, under the keys that may hold
	// a secret: token, dsn, url, headers, body, command, env, spec, ca-file, cert-file
	// and key-file. Such a value is not checked, so the Config is not fit to run.
	SecretsMayBeAbsent bool

	// ReadFile, unless it is nil, reads each file that the config names, by its absolute path.
	ReadFile func(kind FileKind, path string) ([]byte, error)
	// Glob, unless it is nil, returns the absolute paths under dir that match a pattern of "include".
	Glob func(dir, pattern string) ([]string, error)
}

// FileKind says why a config names a file.
type FileKind int

// The kinds of file.
const (
	IncludedFile FileKind = iota // named by "include"
	CalendarFile                 // a calendar's "file"
	SecretFile                   // a ${file:PATH}, or a request's certificate or key
)

// Load is the function [Load] with these options. It reads path itself from the disk, not through ReadFile.
func (o Options) Load(path string) (*Config, error) {
	data, err := textfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return o.Parse(path, data)
}

func (o Options) withDefaults() Options {
	if o.ReadFile == nil {
		o.ReadFile = func(_ FileKind, path string) ([]byte, error) { return textfile.ReadRegular(path) }
	}
	if o.Glob == nil {
		o.Glob = textfile.Glob
	}
	return o
}
