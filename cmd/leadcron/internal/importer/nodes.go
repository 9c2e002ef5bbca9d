package importer

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// This file builds the YAML nodes of a config.

// entry is a key of a YAML mapping.
type entry struct {
	key      string
	value    *yaml.Node
	comments []string // each with its #
	// fromEnv marks a value that needs a variable which is set only where the
	// config is used.
	fromEnv bool
}

func mapping(entries []entry) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range entries {
		key := text(e.key)
		if e.key == mergeKey && e.value.Kind == yaml.AliasNode {
			key = plain(mergeKey)
		}
		key.HeadComment = commentLines(e.comments)
		node.Content = append(node.Content, key, e.value)
	}
	return node
}

const mergeKey = "<<"

// merge is the entry that takes in the mapping with this anchor.
func merge(anchor string) entry { return entry{key: mergeKey, value: alias(anchor)} }

func alias(anchor string) *yaml.Node { return &yaml.Node{Kind: yaml.AliasNode, Value: anchor} }

func commentLines(comments []string) string {
	var lines strings.Builder
	for _, comment := range comments {
		lines.WriteString(strings.Map(printable, comment) + "\n")
	}
	return lines.String()
}

// printable keeps a comment on its line.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// text is a string as the config file will have it; see escape.
func text(s string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	hasControl := strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	if hasControl || s != strings.TrimLeftFunc(s, unicode.IsSpace) || s == mergeKey {
		node.Style = yaml.DoubleQuotedStyle // the only style that keeps these as they are
	}
	return node
}

func quoted(s string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s, Style: yaml.DoubleQuotedStyle}
}

// plain is a number or a boolean.
func plain(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }

// list is on one line, unless an item has several.
func list(items ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		node.Content = append(node.Content, text(item))
		if strings.Contains(item, "\n") {
			node.Style = 0
		}
	}
	return node
}

// escape keeps the config from expanding anything in s.
func escape(s string) string { return strings.ReplaceAll(s, "$", "$$") }

// measure counts a node and all below it, and the bytes of their values.
func measure(node *yaml.Node) (nodes, size int) {
	nodes, size = 1, len(node.Value)
	for _, child := range node.Content {
		childNodes, childSize := measure(child)
		nodes += childNodes
		size += childSize
	}
	return nodes, size
}

// variables is an environment in the order of first assignment. Its values
// are in the config's syntax; see escape.
type variables struct {
	names  []string
	values map[string]string
}

func (v *variables) set(name, value string) {
	if v.values == nil {
		v.values = map[string]string{}
	}
	if _, ok := v.values[name]; !ok {
		v.names = append(v.names, name)
	}
	v.values[name] = value
}

func (v *variables) clone() variables {
	return variables{slices.Clone(v.names), maps.Clone(v.values)}
}

func (v *variables) entries() []entry {
	var entries []entry
	for _, name := range v.names {
		entries = append(entries, entry{key: name, value: text(v.values[name])})
	}
	return entries
}

// fingerprint is the same text for entries that are the same.
func fingerprint(entries []entry) string {
	var out strings.Builder
	var write func(*yaml.Node)
	write = func(node *yaml.Node) {
		out.WriteString(node.Value + "\x00")
		for _, child := range node.Content {
			write(child)
		}
	}
	for _, e := range entries {
		out.WriteString(e.key + "\x00")
		write(e.value)
	}
	return out.String()
}
