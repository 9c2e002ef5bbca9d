package importer

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// springFile is a file with Spring's settings.
type springFile struct {
	name         string
	isProperties bool
	docs         []settings
}

// property is one of Spring's settings.
type property struct {
	key, value string // as written
	at         place
}

// settings holds properties by their folded key: to Spring, config-map-name, configMapName
// and config_map_name are the same.
type settings map[string]property

var documentSeparator = regexp.MustCompile(`(?m)^[#!]---[ \t]*$`)

func (d *draft) readProperties(file, text string) {
	var docs []settings
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	for _, part := range documentSeparator.Split(text, -1) {
		p, err := loader.LoadBytes([]byte(part + "\n"))
		if err != nil {
			d.fail(place{file: file}, "%w", err)
			return
		}
		doc := settings{}
		for _, key := range p.Keys() {
			value, _ := p.Get(key)
			doc[yamlfile.FoldKey(key)] = property{key, value, place{file: file}}
		}
		doc.joinLists()
		docs = append(docs, doc)
	}
	d.keepSpringFile(springFile{file, true, docs})
}

// joinLists gives key[0], key[1] and so on as one value with commas, under key.
func (s settings) joinLists() {
	for _, firstKey := range s.under("spring.") {
		key, isList := strings.CutSuffix(firstKey, "[0]")
		if !isList {
			continue
		}
		var items []string
		for {
			item, ok := s[key+"["+strconv.Itoa(len(items))+"]"]
			if !ok {
				break
			}
			items = append(items, item.value)
		}
		first := s[firstKey]
		s[key] = property{strings.TrimSuffix(first.key, "[0]"), strings.Join(items, ","), first.at}
	}
}

func (d *draft) readSpringYAML(file string, roots []*yaml.Node) {
	var docs []settings
	budget := 200_000
	for _, root := range roots {
		doc := settings{}
		if err := doc.flatten(file, "", root, &budget); err != nil {
			d.fail(place{file: file}, "%w", err)
			return
		}
		docs = append(docs, doc)
	}
	d.keepSpringFile(springFile{file, false, docs})
}

func (d *draft) keepSpringFile(file springFile) {
	// A profile's file may have only the values that another file's placeholders name.
	isSprings := func(doc settings) bool {
		return len(doc.under("spring.")) > 0 || len(doc) > 0 && profileOf(file.name) != ""
	}
	if slices.ContainsFunc(file.docs, isSprings) {
		d.springFiles = append(d.springFiles, file)
	} else {
		d.note(place{file: file.name}, "left out, as it has no manifest and no setting under spring.*")
	}
}

// mavenMark stands before a Maven token while YAML is parsed. It is a private-use character.
const mavenMark = "\uE000"

var (
	// mavenToken is what Maven's resource filtering replaces before Spring reads a file.
	mavenToken = regexp.MustCompile(`@[A-Za-z][\w.-]*@`)
	// leadingToken starts a value, which YAML does not allow an @ to do.
	leadingToken = regexp.MustCompile(`([:-][ \t]+|[\[,][ \t]*)(` + mavenToken.String() + `)`)
	springKey    = regexp.MustCompile(`(?m)^["']?spring[\w.-]*["']?[ \t]*:`)
)

// markMavenTokens makes a Spring file with Maven's tokens valid YAML.
func markMavenTokens(text string) string {
	if !springKey.MatchString(text) {
		return text
	}
	return leadingToken.ReplaceAllString(text, "${1}"+mavenMark+"${2}")
}

// flatten adds the values under node, with dotted keys. A list of values
// becomes one, with commas. The budget ends aliases that multiply.
func (s settings) flatten(file, key string, node *yaml.Node, budget *int) error {
	*budget -= 1 + len(node.Content)
	if *budget < 0 || len(key) > 1000 {
		return errors.New("the settings are too many or nested too deeply, counting each use of an alias")
	}
	set := func(value string) {
		s[yamlfile.FoldKey(key)] = property{key, strings.ReplaceAll(value, mavenMark, ""), place{file, node.Line}}
	}
	switch node.Kind {
	case yaml.AliasNode:
		return s.flatten(file, key, node.Alias, budget)
	case yaml.MappingNode:
		var children map[string]yaml.Node
		if err := node.Decode(&children); err != nil {
			return inYAMLTerms(err)
		}
		for _, name := range slices.Sorted(maps.Keys(children)) {
			child := children[name]
			if err := s.flatten(file, strings.TrimPrefix(key+"."+name, "."), &child, budget); err != nil {
				return err
			}
		}
	case yaml.SequenceNode:
		var values []string
		for _, item := range node.Content {
			values = append(values, yamlfile.Resolve(item).Value)
		}
		set(strings.Join(values, ","))
	default:
		if node.Tag != "!!null" {
			set(node.Value)
		}
	}
	return nil
}

// under returns the folded keys that start with prefix, in order.
func (s settings) under(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}
