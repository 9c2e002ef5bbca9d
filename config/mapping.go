package config

import (
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// Aliases and variables let a small file stand for a huge one, so reading has
// a budget: each byte of text costs one, and each key or item nodeCost more.
const (
	budget   = 64 << 20
	nodeCost = 48
)

const (
	// maxEntries bounds a list, and a mapping with all that it merges.
	maxEntries = 50_000
	// maxMerges bounds the mappings that are merged into one.
	maxMerges = 1000
)

// load is the state of reading a config, which all of its files share.
type load struct {
	report
	options Options
	spent   int
	zones   map[string]*time.Location
	// secrets holds the text of each ${file:PATH} so far, by absolute path.
	secrets map[string]string
	// filledSecrets holds the texts of files and variables that are to be masked.
	filledSecrets map[string]bool
	// fromFile holds the values that such text was filled into.
	fromFile map[*yaml.Node]bool
	// proofread holds the parts of commands that were searched for lookalikes.
	proofread     map[*yaml.Node]bool
	calendarFiles int
}

// parser is the state of reading one file. It walks YAML nodes, which have
// positions; decoding into maps would also check duplicates in quadratic time.
type parser struct {
	*load
	// file is the name for messages, and dir is absolute.
	file, dir string
	bangs     []position
}

func (l *load) parserOf(file, dir string) *parser {
	l.files = append(l.files, file)
	return &parser{load: l, file: file, dir: dir}
}

// spend says whether reading may go on.
func (v value) spend(cost int) bool {
	if v.p.spent += cost; v.p.spent > budget {
		v.p.stop(v.note("aliases and variables expand the file past the limit of %d MiB", budget>>20))
	}
	return v.p.stopped == nil
}

// allows says whether a list or mapping may have this many entries.
func (v value) allows(entries int) bool {
	if entries > maxEntries {
		v.p.stop(v.note("it has more than the limit of %d keys or items", maxEntries))
	}
	return v.p.stopped == nil
}

// entry is one key of a mapping, and its value.
type entry struct {
	name       string
	key, value value
	// merged says that it comes from a merge key.
	merged bool
}

// entries returns a mapping's own keys, then those that its merge keys add.
// Keys that fold to one string are the same key.
func (v value) entries(fold func(string) string, example string) []entry {
	if !v.is(yaml.MappingNode, "want keys and values, such as "+example) || !v.allows(len(v.node.Content)/2) {
		return nil
	}
	type origin struct{ mapping, key *yaml.Node }
	var (
		list    = make([]entry, 0, len(v.node.Content)/2)
		seen    = map[string]origin{}
		visited = map[*yaml.Node]bool{}
		collect func(value)
	)
	collect = func(m value) {
		if visited[m.node] || !m.is(yaml.MappingNode, "'<<' takes an alias of a mapping, or a list of them") {
			return
		}
		if len(visited) > maxMerges {
			v.p.stop(v.note("it merges more than the limit of %d mappings", maxMerges))
			return
		}
		visited[m.node] = true
		var merges []*yaml.Node
		for i := 0; i < len(m.node.Content); i += 2 {
			key, node := v.at(m.node.Content[i]), m.node.Content[i+1]
			if !key.spend(nodeCost+len(key.node.Value)) || !v.allows(len(list)+1) {
				return
			}
			if key.node.Kind != yaml.ScalarNode {
				key.fail("a key must be plain text; if this is a template, render it first")
				continue
			}
			if key.node.Tag == "!!merge" {
				merges = append(merges, node)
				continue
			}
			name := key.node.Value
			if strings.ContainsFunc(name, yamlfile.IsInvisible) {
				key.fail("the key %s has a no-break space or another invisible character, so type it and its indentation again", quote(shownKey(name)))
				continue
			}
			folded := fold(name)
			switch first, ok := seen[folded]; {
			case !ok:
				seen[folded] = origin{m.node, key.node}
				list = append(list, entry{name, key, v.child(name, node), m.node != v.node})
			case first.mapping == m.node:
				key.fail("%s is given twice: first on line %d", quote(shownKey(name)), first.key.Line)
			}
		}
		for _, node := range merges {
			sources := []*yaml.Node{node}
			if n := v.at(node).node; n.Kind == yaml.SequenceNode {
				sources = n.Content
			}
			for _, source := range sources {
				if m.spend(nodeCost) {
					collect(v.at(source))
				}
			}
		}
	}
	collect(v)
	return list
}

func (v value) isMapping() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// exact is the fold of keys that are names.
func exact(key string) string { return key }

// section is a mapping with fixed keys.
type section struct {
	value
	// given is indexed by the keys' kebab-case names.
	given map[string]entry
}

// section reports the keys that are not among known.
func (v value) section(known *keySet) section {
	entries := v.entries(yamlfile.FoldKey, known.example)
	s := section{v, make(map[string]entry, len(entries))}
	for _, e := range entries {
		if name, ok := known.byFold[yamlfile.FoldKey(e.name)]; ok {
			e.value.maySecretBeAbsent = v.p.options.SecretsMayBeAbsent && slices.Contains(secretKeys, name)
			e.value.holdsSecrets = slices.Contains(maskedKeys, name)
			s.given[name] = e
		} else if !strings.HasPrefix(e.name, "x-") {
			e.key.fail("unknown key %s: %s", quote(shownKey(e.name)), known.suggest(e.name))
		}
	}
	return s
}

// get returns a key's value, which is unset if the key is absent.
func (s section) get(name string) value {
	if e, ok := s.given[name]; ok {
		return e.value
	}
	return value{p: s.p}
}

// first returns the value of the first of these keys that is set, else the
// section: the place to report what is wrong with them together.
func (s section) first(names ...string) value {
	for _, name := range names {
		if v := s.get(name); v.isSet() {
			return v
		}
	}
	return s.value
}
