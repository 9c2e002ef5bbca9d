package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/yamlfile"
)

const (
	// maxConfigBytes is what a ConfigMap holds.
	maxConfigBytes = 1 << 20
	// Client-side apply copies an object, escaped, into annotations of up to 256 KiB.
	maxClientSideBytes = 200 << 10
)

// sample takes a checked name, so it needs no more than quotes.
const sample = `leader:
  role: %q
  container: leadcron
http:
  token: ${LEADCRON_TOKEN:}
jobs:
  hello:
    schedule: "* * * * *"
    command: echo "tick $LEADCRON_TICK on $LEADCRON_IDENTITY"
`

// embedded is a config, and its text with the variables left in.
type embedded struct {
	*config.Config
	source, text string
	// further has the included files, calendars and scripts, by their path under configDir.
	further map[string]furtherFile
}

func embed(o Options) (_ *embedded, err error) {
	e := &embedded{source: cmp.Or(o.ConfigFile, "the sample config"), text: fmt.Sprintf(sample, o.Name), further: map[string]furtherFile{}}
	if o.ConfigFile != "" {
		if e.text, err = readText(o.ConfigFile); err != nil {
			return nil, err
		}
	}
	if len(e.text) > maxConfigBytes {
		return nil, fmt.Errorf("%s: the file is larger than the 1 MiB that a ConfigMap holds", e.source)
	}
	if e.Config, err = (config.Options{SecretsMayBeAbsent: true}).Parse(e.source, []byte(e.text)); err != nil {
		return nil, err
	}
	e.findFurtherFiles()
	e.findScripts()
	size := len(e.text)
	errs := []error{e.checkKeys(), e.inspect(e.source, e.text)}
	for _, relative := range slices.Sorted(maps.Keys(e.further)) {
		file := e.further[relative]
		size += len(file.text)
		if file.included {
			errs = append(errs, e.inspect(file.source, file.text))
		}
	}
	if size > maxConfigBytes {
		return nil, fmt.Errorf("%s: with its included files, calendars and scripts it is larger than the 1 MiB that a ConfigMap holds: name the largest by an absolute path, and mount it there", e.source)
	}
	if size > maxClientSideBytes {
		e.Warnings = append(e.Warnings, e.source+": a config of this size may need kubectl apply --server-side")
	}
	return e, errors.Join(errs...)
}

var (
	// certificates holds the keys, folded, that name a file which is not embedded.
	certificates = []string{"cafile", "certfile", "keyfile"}
	// shaping holds the keys, folded, that the objects are built from.
	shaping = []string{"enabled", "role", "backend", "namespace", "configmapname", "leasename", "container", "shutdowngrace"}
)

// inspect looks at the values as they are written, which a Config no longer
// tells. It visits anchors that nothing uses, since they are printed too.
func (e *embedded) inspect(source, text string) error {
	type place struct {
		node  *yaml.Node
		inJob bool
		// under is the key that the node stands under, folded.
		under string
	}
	var (
		errs    []error
		visited = map[place]bool{}
		visit   func(place)
	)
	visit = func(p place) {
		if visited[p] {
			return
		}
		visited[p] = true
		for i, child := range p.node.Content {
			next := place{yamlfile.Resolve(child), p.inJob, p.under}
			if p.node.Kind == yaml.MappingNode && i%2 == 1 {
				key := yamlfile.Resolve(p.node.Content[i-1])
				name := yamlfile.FoldKey(key.Value)
				e.warnOfValue(source, key, next.node, p.inJob)
				errs = append(errs, checkSecret(source, nameOfValue(p.node, key, p.under), next.node, p.under, p.inJob))
				next.inJob = p.inJob || name == "jobs" || name == "tasks"
				if key.Value != "<<" {
					next.under = name
				}
			} else if p.node.Kind == yaml.SequenceNode {
				errs = append(errs, checkSecret(source, p.under, next.node, "", true))
			}
			visit(next)
		}
	}
	for root, err := range yamlfile.Documents(text) {
		if err != nil {
			return err
		}
		visit(place{node: root})
	}
	return errors.Join(errs...)
}

// warnOfValue notes a value that will not be the same in the pods, or not suit them.
func (e *embedded) warnOfValue(source string, key, value *yaml.Node, inJob bool) {
	name, text := yamlfile.FoldKey(key.Value), strings.TrimSpace(value.Value)
	if text == "" || value.Tag == "!!null" {
		return
	}
	at := fmt.Sprintf("%s:%d:%d: %s", source, value.Line, value.Column, key.Value)
	if name != "command" && strings.Contains(text, "${file:") || slices.Contains(certificates, name) {
		e.Warnings = append(e.Warnings, at+" names a file, which the manifests do not mount: add a volume for it")
	}
	switch {
	case inJob:
	case name == "identity" && !strings.Contains(text, "${"):
		e.Warnings = append(e.Warnings, at+" is the same in every pod: leave it out, for the pod's name")
	case slices.Contains(shaping, name) && strings.Contains(text, "${"):
		e.Warnings = append(e.Warnings, at+" holds a variable: the manifests fit the value that it has here, so the pods need the same")
	}
}
