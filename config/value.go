package config

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/internal/yamlfile"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// value is a place in the file. Its readers report what is wrong with it, and
// return nil or "" for a value that is wrong, absent, null or empty.
type value struct {
	p    *parser
	path string
	node *yaml.Node // nil if absent; never an alias
	// maySecretBeAbsent holds under the secretKeys, if the Options allow it.
	maySecretBeAbsent bool
	// holdsSecrets says that what is filled in here is to be masked.
	holdsSecrets bool
}

// at is the value of another node under the same path.
func (v value) at(node *yaml.Node) value {
	v.node = yamlfile.Resolve(node)
	return v
}

func (v value) child(key string, node *yaml.Node) value {
	child := v.at(node)
	if child.path = shownKey(key); v.path != "" {
		child.path = v.path + "." + child.path
	}
	return child
}

func (v value) note(format string, args ...any) FieldError {
	e := FieldError{File: v.p.file, Field: v.path, Message: fmt.Sprintf(format, args...)}
	if v.node != nil {
		e.Line, e.Column = v.node.Line, v.node.Column
	}
	return e
}

func (v value) fail(format string, args ...any) { v.p.fail(v.note(format, args...)) }
func (v value) warn(format string, args ...any) { v.p.warn(v.note(format, args...)) }

// check reports err, and says whether it is nil. An error may repeat the value,
// so for one from a file it reports only what was wanted.
func (v value) check(err error, want string) bool {
	switch {
	case err == nil:
	case v.p.fromFile[v.node]:
		v.fail("%s is not %s", fileValue, want)
	default:
		v.fail("%.400s", err)
	}
	return err == nil
}

const (
	// fileValue stands in a message for a value that ${file:PATH} was filled into.
	fileValue = "the file's text"
	aDuration = "a duration, such as 30s"
)

// quote returns the text of v for a message, unless it came from a file.
func (v value) quote(text string) string {
	if v.p.fromFile[v.node] {
		return fileValue
	}
	return quote(text)
}

// quote shortens and quotes a user's text for a message, without the password of a URL.
func quote(s string) string { return fmt.Sprintf("%.80q", new(secret.Set).Mask(s)) }

func (v value) isSet() bool { return v.node != nil && !yamlfile.IsNull(v.node) }

// is says whether v is set and of this kind. It reports any other kind.
func (v value) is(kind yaml.Kind, want string) bool {
	if !v.isSet() || v.p.stopped != nil {
		return false
	}
	switch n := v.node; {
	case n.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, n.Tag),
		n.Kind == yaml.ScalarNode && v.p.startsWithBang(n):
		v.fail("YAML reads a leading '!' as a tag, and tags are not supported: put quotes around the value")
	case n.Tag == "!!null":
		v.fail("YAML reads a leading '&' as an anchor, and this one has no value: put quotes around it")
	case n.Kind != kind && strings.ContainsFunc(n.Value, yamlfile.IsInvisible):
		v.fail("YAML reads this as one text, and it has a no-break space or another invisible character: type an ordinary space after each ':'")
	case n.Kind != kind:
		v.fail("%s", want)
	default:
		return true
	}
	return false
}

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq"}

// literal returns a scalar as it is written, so 1.10, 007 and no stay text.
func (v value) literal() (string, bool) {
	if !v.is(yaml.ScalarNode, "want one value, not a list or mapping; put quotes around text that starts with [ or {, or contains \": \"") ||
		!v.spend(len(v.node.Value)) {
		return "", false
	}
	if strings.ContainsRune(v.node.Value, 0) {
		v.fail("the value contains a NUL character")
		return "", false
	}
	return v.node.Value, true
}

// expanded returns a scalar with its variables filled in.
func (v value) expanded() (string, bool) {
	return v.expandedFrom(sources{variable: os.LookupEnv, file: v.textOfFile})
}

func (v value) expandedFrom(from sources) (string, bool) {
	s, ok := v.literal()
	if !ok || !strings.Contains(s, "$") {
		return s, ok
	}
	var fills []fill
	from.filled = func(f fill) { fills = append(fills, f) }
	s, errs := expand(s, from, budget-v.p.spent)
	for _, err := range errs {
		v.failUnlessAbsent(err)
	}
	if !v.spend(len(s)) || len(errs) > 0 {
		return "", false
	}
	v.noteSecrets(fills, s)
	return s, true
}

// textOfFile returns what a ${file:path} in v stands for.
func (v value) textOfFile(path string) (string, error) {
	v.p.fromFile[v.node] = true
	text, err := v.p.fileText(path)
	if err == nil && text == "" {
		v.warn("the file %s is empty", quote(path))
	}
	return text, err
}

// verbatim is expanded, with a warning for a variable in another notation.
func (v value) verbatim() (string, bool) {
	s, ok := v.expanded()
	if ok && hasBareVariable(v.node.Value) {
		v.warn("$NAME and $(NAME) stay as they are: write ${NAME} for a variable, or $$ for a dollar sign")
	}
	return s, ok
}

// trimmed drops outer white space, such as the newline that ends a secret.
func (v value) trimmed() (string, bool) {
	s, ok := v.verbatim()
	return strings.TrimSpace(s), ok
}

func (v value) text() string {
	s, _ := v.trimmed()
	return s
}

// isBlank says whether v is absent or empty. It is false for a wrong value,
// which has an error of its own.
func (v value) isBlank() bool {
	s, ok := v.trimmed()
	return !v.isSet() || ok && s == ""
}

// name returns text that passes check. want says what it is, for a message.
func (v value) name(check func(string) error, want string) string {
	name := v.text()
	if name == "" || !v.check(check(name), want) {
		return ""
	}
	return name
}

// word returns one of choices, given in any case.
func (v value) word(choices ...string) string {
	s := v.text()
	if i := slices.IndexFunc(choices, func(c string) bool { return yamlfile.FoldKey(c) == yamlfile.FoldKey(s) }); i >= 0 {
		return choices[i]
	}
	if s != "" {
		v.fail("%s is not one of %s", v.quote(s), strings.Join(choices, ", "))
	}
	return ""
}

func (v value) boolean() *bool {
	switch s := v.text(); strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return new(true)
	case "false", "no", "off", "0":
		return new(false)
	case "":
	default:
		v.fail("%s is not true or false", v.quote(s))
	}
	return nil
}

func (v value) count() *int {
	s := v.text()
	if s == "" {
		return nil
	}
	n, err := strconv.ParseInt(s, 10, 32)
	if err != nil || n < 0 {
		v.fail("%s is not a whole number from 0 to 2147483647", v.quote(s))
		return nil
	}
	return new(int(n))
}

func (v value) duration() *time.Duration {
	s := v.text()
	if s == "" {
		return nil
	}
	d, err := schedule.ParseDuration(s)
	if !v.check(err, aDuration) {
		return nil
	}
	return &d
}

// durations returns those of a list, which may be empty.
func (v value) durations() *[]time.Duration {
	if !v.isSet() || v.node.Kind == yaml.ScalarNode && v.isBlank() {
		return nil
	}
	durations := []time.Duration{}
	for _, item := range v.items() {
		if d := item.duration(); d != nil {
			durations = append(durations, *d)
		}
	}
	return &durations
}

// positive returns a duration above 0. The advice says what to write for 0.
func (v value) positive(advice string) *time.Duration {
	d := v.duration()
	if d != nil && *d == 0 {
		v.fail("must be above 0: %s", advice)
		return nil
	}
	return d
}

func (v value) zone() *time.Location {
	name := v.text()
	if name == "" {
		return nil
	}
	if v.p.zones[name] == nil {
		zone, err := schedule.LoadZone(name)
		if !v.check(err, "a time zone, such as Europe/Berlin") {
			return nil
		}
		v.p.zones[name] = zone
	}
	return v.p.zones[name]
}

// directory returns an absolute path, which is that of fallback if v is empty.
func (v value) directory(fallback string) string {
	path, err := v.p.absolute(cmp.Or(v.text(), fallback))
	if err != nil {
		v.fail("%s", err)
	}
	return path
}

// pathText is text for a path that messages may repeat.
func (v value) pathText() string {
	text := v.text()
	if v.p.fromFile[v.node] || strings.Contains(text, "\n") {
		v.fail("want a file's path, not its text: write the path alone, without ${file:…}")
		return ""
	}
	return text
}

// filePath returns an absolute path, or "" if v is empty.
func (v value) filePath() string {
	if v.pathText() == "" {
		return ""
	}
	return v.directory("")
}

// items returns the items of a list. Any other value stands for a list of one.
func (v value) items() []value {
	switch {
	case !v.isSet():
		return nil
	case v.node.Kind != yaml.SequenceNode:
		return []value{v}
	case !v.is(yaml.SequenceNode, "") || !v.allows(len(v.node.Content)):
		return nil
	}
	items := make([]value, 0, len(v.node.Content))
	for _, node := range v.node.Content {
		item := v.at(node)
		if !item.spend(nodeCost) {
			return nil
		}
		if item.isBlank() {
			item.fail("this item is empty")
			continue
		}
		items = append(items, item)
	}
	return items
}

// texts returns the text of each item. It is nil only if v is not set.
func (v value) texts() []string {
	if !v.isSet() {
		return nil
	}
	texts := []string{}
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// givenTexts is texts for a field that is a pointer.
func (v value) givenTexts() *[]string {
	if !v.isSet() {
		return nil
	}
	return new(v.texts())
}
