// Package yamlfile parses the YAML that people write. It refuses a text that
// would take too much memory, and says where and how to mend a broken one.
//
// Each function takes text whose lines end in "\n".
package yamlfile

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// MaxNodes is the most keys, values, list items and anchors that a text may
// have; a comment counts as two. The library takes about 200 bytes for each,
// however short it is.
const MaxNodes = 750_000

// Fault is a reason why a text cannot be read.
type Fault struct {
	// Line and Column count from 1. They are 0 if the place is not known.
	Line, Column int
	// Message repeats no value, since a value may be a secret.
	Message string
}

// Error returns the message, without the place.
func (f *Fault) Error() string { return f.Message }

// Documents yields the root of each document that is not empty. An error comes
// last, and is for Explain. Aliases stay pointers, so the cost is linear in the text.
func Documents(text string) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		if _, fault := countNodes(text, MaxNodes); fault != nil {
			yield(nil, fault)
			return
		}
		decoder := yaml.NewDecoder(strings.NewReader(text))
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
			root := document.Content[0]
			if !IsNull(root) && !yield(root, nil) {
				return
			}
		}
	}
}

// IsNull says whether a node has no value. It is false for "&abc", which may be
// a password that lacks its quotes.
func IsNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null" && (n.Anchor == "" || n.Value != "")
}

// Resolve returns the node that an alias stands for, and any other node as it is.
func Resolve(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// FoldKey gives one string for a key's kebab, camel and snake case.
func FoldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}
