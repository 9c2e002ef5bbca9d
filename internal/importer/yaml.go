package importer

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readYAML reads Kubernetes manifests if any document is one, else Spring's settings.
func (d *draft) readYAML(text string, profiles []string) {
	var docs []*yaml.Node
	isManifest := false
	for dec := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		err := dec.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			d.failYAML(text, err)
			return
		}
		roots := doc.Content
		if roots[0].Kind == yaml.SequenceNode {
			roots = roots[0].Content
		}
		for _, root := range roots {
			if root.Tag == "!!null" {
				continue
			}
			if root.Kind != yaml.MappingNode {
				d.fail(root.Line, "this is neither a manifest nor Spring's settings; for a crontab, use --format crontab")
				return
			}
			docs = append(docs, root)
			isManifest = isManifest || hasKey(root, "kind") || hasKey(root, "apiVersion")
		}
	}
	if isManifest {
		d.readManifests(docs)
		if len(d.errs) > 0 && strings.Contains(text, "{{") {
			d.fail(0, templateAdvice)
		}
		return
	}
	d.readSpringYAML(docs, profiles)
}

const templateAdvice = "if this is a template, import what helm template prints"

func (d *draft) failYAML(text string, err error) {
	d.fail(0, "%w", err)
	switch {
	case strings.Contains(text, "{{"):
		d.fail(0, templateAdvice)
	case strings.Contains(text, "\n\t"):
		d.fail(0, "YAML is indented with spaces, and this file has tabs")
	case strings.Contains(text, "\u00a0"):
		d.fail(0, "this file has non-breaking spaces, which YAML takes as letters")
	case strings.Contains(text, "schedule: *") || strings.Contains(text, "schedule: @"):
		d.fail(0, "a schedule that starts with * or @ needs quotes")
	}
}

func hasKey(node *yaml.Node, key string) bool {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return true
		}
	}
	return false
}
