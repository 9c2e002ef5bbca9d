package importer

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// readYAML reads Kubernetes manifests if any document is one, else Spring's settings.
func (d *draft) readYAML(file, text string) {
	errorsBefore := len(d.errs)
	docs, ok := d.parseYAML(file, markMavenTokens(text))
	switch {
	case !ok:
	case slices.ContainsFunc(docs, isManifest):
		d.sawManifest = true
		for _, doc := range docs {
			d.readManifest(file, doc, "")
		}
	default:
		d.readSpringYAML(file, docs)
	}
	if len(d.errs) > errorsBefore && strings.Contains(text, "{{") && !strings.Contains(text, "${{") {
		d.fail(place{file: file}, "if this is a template, import what helm template prints")
	}
}

// parseYAML returns the mappings that are documents, or items of a document that is a list.
func (d *draft) parseYAML(file, text string) (docs []*yaml.Node, ok bool) {
	for document, err := range yamlfile.Documents(text) {
		if err != nil {
			fault := yamlfile.Explain(text, err)
			d.fail(place{file, fault.Line}, "%w", fault)
			return nil, false
		}
		if err := d.load.add(document, 0); err != nil {
			d.giveUp(place{file: file}, "%w", err)
			return nil, false
		}
		roots := []*yaml.Node{document}
		if document.Kind == yaml.SequenceNode {
			roots = document.Content
		}
		for _, root := range roots {
			if root.Tag == "!!null" {
				continue
			}
			if root.Kind != yaml.MappingNode {
				d.fail(place{file, root.Line}, "this is neither a manifest nor Spring's settings; for a crontab, use --format crontab")
				return nil, false
			}
			docs = append(docs, root)
		}
	}
	return docs, true
}

func isManifest(doc *yaml.Node) bool { return hasKey(doc, "kind") || hasKey(doc, "apiVersion") }

var typeMismatch = regexp.MustCompile(`cannot unmarshal !!(\w+)(.*) into (\[\]|uint|bool|string)?.*`)

// inYAMLTerms rewords the decoder's complaints, which name Go types.
func inYAMLTerms(err error) error {
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return err
	}
	first := mismatch.Errors[0]
	if m := typeMismatch.FindStringSubmatch(first); m != nil {
		want := map[string]string{"[]": "a list", "uint": "a whole number from 0 up, without quotes", "bool": "true or false", "string": "text", "": "a mapping"}[m[3]]
		found := cmp.Or(map[string]string{"seq": " a list", "map": " a mapping"}[m[1]], m[2])
		first = strings.Replace(first, m[0], "found"+found+", want "+want, 1)
	}
	return errors.New(first)
}

func hasKey(node *yaml.Node, key string) bool {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return true
		}
	}
	return false
}

// flattened returns a copy of node with no alias, merge key, comment or null value.
// change gives the copy of each scalar that is not a key, and is told the keys above it, as in "/env/value".
func flattened(node *yaml.Node, keys string, change func(keys string, scalar *yaml.Node) *yaml.Node) *yaml.Node {
	node = yamlfile.Resolve(node)
	if node.Kind == yaml.ScalarNode {
		return change(keys, node)
	}
	out := &yaml.Node{Kind: node.Kind, Line: node.Line}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			out.Content = append(out.Content, flattened(item, keys, change))
		}
		return out
	}
	for _, e := range entriesOf(node) {
		if e.value.Tag != "!!null" {
			out.Content = append(out.Content, text(e.key), flattened(e.value, keys+"/"+url.PathEscape(e.key), change))
		}
	}
	return out
}

// entriesOf returns a mapping's own keys, and then those that its merge keys add. No value is an alias.
func entriesOf(node *yaml.Node) []entry {
	var entries []entry
	var sources []*yaml.Node
	has := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := yamlfile.Resolve(pair[0]), yamlfile.Resolve(pair[1])
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case key.Tag == "!!merge":
			sources = append(sources, value)
		default:
			has[key.Value] = true
			entries = append(entries, entry{key: key.Value, value: value})
		}
	}
	for _, written := range sources {
		source := yamlfile.Resolve(written)
		if source.Kind != yaml.MappingNode {
			entries = append(entries, entry{key: mergeKey, value: source}) // for a later check to refuse
			continue
		}
		for _, e := range entriesOf(source) {
			if !has[e.key] {
				has[e.key] = true
				entries = append(entries, e)
			}
		}
	}
	return entries
}
