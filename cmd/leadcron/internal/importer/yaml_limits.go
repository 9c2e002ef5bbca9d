package importer

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/internal/yamlfile"
)

const (
	maxDepth = 1000
	maxItems = 50_000
	// maxComparisons allows one mapping of about 14,000 keys, or many smaller ones.
	maxComparisons = 100_000_000
)

var (
	errTooMuch      = errors.New("the values are too many, too large or nested too deeply, counting each use of an alias")
	errTooManyItems = fmt.Errorf("a list has more than the limit of %d items", maxItems)
	errTooManyKeys  = errors.New("the file's mappings have too many keys")
)

// decoderLoad adds up what it would take the library to decode nodes into Go
// values. Unlike parsing, that expands each alias, and compares each key of a
// mapping with every other.
type decoderLoad struct{ nodes, bytes, comparisons int64 }

// add counts a node and all below it, and fails as soon as a limit is passed.
func (l *decoderLoad) add(node *yaml.Node, depth int) error {
	node = yamlfile.Resolve(node)
	l.nodes++
	l.bytes += int64(len(node.Value))
	if node.Kind == yaml.SequenceNode && len(node.Content) > maxItems {
		return errTooManyItems
	}
	if node.Kind == yaml.MappingNode {
		keys := int64(len(node.Content) / 2)
		l.comparisons += keys * keys / 2
		if l.comparisons > maxComparisons {
			return errTooManyKeys
		}
		l.addRepeatedKeys(node)
	}
	if l.nodes > yamlfile.MaxNodes || l.bytes > textfile.MaxBytes || depth > maxDepth {
		return errTooMuch
	}
	for _, child := range node.Content {
		if err := l.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// addRepeatedKeys counts the error that the library words for each pair of equal keys.
func (l *decoderLoad) addRepeatedKeys(mapping *yaml.Node) {
	seen := map[string]int64{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i].Value
		l.nodes += seen[key]
		l.bytes += seen[key] * int64(len(key))
		seen[key]++
	}
}
