package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/textfile"
)

// maxFileBytes is the most that a Kubernetes Secret holds.
const maxFileBytes = 1 << 20

// secretKeys are the keys under which [Options.SecretsMayBeAbsent] applies.
var secretKeys = []string{"token", "dsn", "url", "headers", "body", "command", "env", "spec", "ca-file", "cert-file", "key-file"}

// runVariables are set for each run, and so have no value when a config is read.
var runVariables = []unsetError{
	"LEADCRON_JOB", "LEADCRON_TICK", "LEADCRON_RUN_ID", "LEADCRON_ATTEMPT", "LEADCRON_TERM", "LEADCRON_TASK", "LEADCRON_PAYLOAD", "LEADCRON_CHECKPOINT",
}

// absolute resolves a path against the directory of the file that has it.
func (p *parser) absolute(path string) (string, error) {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return "", errTilde
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(p.dir, path), nil
}

// readFile's errors name the path, once.
func (p *parser) readFile(kind FileKind, path string) ([]byte, error) {
	data, err := p.options.ReadFile(kind, path)
	if kind == SecretFile && (len(data) > maxFileBytes || errors.Is(err, textfile.ErrTooLarge)) {
		err = errors.New("it is larger than the limit of 1 MiB")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the file %.250q: %w", path, err)
	}
	return data, nil
}

// fileText returns what ${file:path} stands for: the text without its last line
// end. It reads a file once, so that all uses agree even if the file is replaced
// meanwhile. No error repeats the text.
func (p *parser) fileText(path string) (string, error) {
	path, err := p.absolute(path)
	if err != nil {
		return "", err
	}
	if text, ok := p.secrets[path]; ok {
		return text, nil
	}
	data, err := p.readFile(SecretFile, path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("cannot read the file %.250q: %w", path, err)
	}
	text, endsInCRLF := strings.CutSuffix(text, "\r\n")
	if !endsInCRLF {
		text = strings.TrimSuffix(text, "\n")
	}
	p.secrets[path] = text
	return text, nil
}

// failUnlessAbsent reports err: as a warning if it is about a secret that may be absent.
func (v value) failUnlessAbsent(err error) {
	unset, isUnset := errors.AsType[unsetError](err)
	switch {
	case slices.Contains(runVariables, unset):
		v.fail("variable %s is set only for a run, and this value is filled in when the config is read. A command that is one string can use it, "+
			"and a request gets the run in headers such as Leadcron-Job, and the payload as its body", string(unset))
		return
	case !v.maySecretBeAbsent:
	case isUnset:
		v.warn("variable %s is not set here, so this value is not checked; it must be set where leadcron runs", string(unset))
		return
	case errors.Is(err, fs.ErrNotExist):
		v.warn("%.400s, so this value is not checked; the file must be there where leadcron runs", err)
		return
	}
	v.fail("%.400s", err)
}
