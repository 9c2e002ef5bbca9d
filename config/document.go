package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/internal/yamlfile"
)

// bareSchedule is a schedule that YAML cannot read without quotes. An
// alias has a letter after its '*', and does not match.
var bareSchedule = regexp.MustCompile(`(?m)^( +schedule *:[ \t]+)((?:\*[ \t/,]|@)[^\n"'\\]*?|-)([ \t]+#.*|[ \t]*)$`)

// document returns the root of the file's only document, or nil.
func (p *parser) document(data []byte) *yaml.Node {
	text, err := textfile.Decode(data)
	if e, ok := errors.AsType[*textfile.EncodingError](err); ok {
		p.stop(FieldError{File: p.file, Line: e.Line, Column: e.Column, Message: "this is not UTF-8 text: save the file as UTF-8"})
		return nil
	} else if err != nil {
		p.stop(FieldError{File: p.file, Message: err.Error()})
		return nil
	}
	text = textfile.UnixLines(text)
	roots, err := parseYAML(text)
	_, overLimit := errors.AsType[*yamlfile.Fault](err)
	if err != nil && !overLimit && bareSchedule.MatchString(text) {
		// Read on as if they had quotes, to find the other mistakes too.
		text = p.quoteSchedules(text)
		roots, err = parseYAML(text)
	}
	if err != nil {
		fault := yamlfile.Explain(text, err)
		p.stop(FieldError{File: p.file, Line: fault.Line, Column: fault.Column, Message: fault.Message})
		return nil
	}
	if len(roots) == 0 {
		return nil
	}
	if len(roots) > 1 {
		value{p: p, node: roots[1]}.fail("a second YAML document starts here: a config file holds one, so remove the '---' above")
	}
	p.bangs = findBangs(text)
	return roots[0]
}

// parseYAML returns the roots of the first two documents that are not empty.
func parseYAML(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for root, err := range yamlfile.Documents(text) {
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
		if len(roots) == 2 {
			break
		}
	}
	return roots, nil
}

// quoteSchedules reports each bareSchedule, and returns the text mended.
func (p *parser) quoteSchedules(text string) string {
	line, counted := 1, 0
	for _, m := range bareSchedule.FindAllStringSubmatchIndex(text, maxErrors) {
		line += strings.Count(text[counted:m[0]], "\n")
		counted = m[0]
		p.fail(FieldError{File: p.file, Line: line, Column: m[4] - m[0] + 1,
			Message: "YAML cannot read this schedule without quotes: write " + quote(text[m[4]:m[5]])})
	}
	return bareSchedule.ReplaceAllString(text, `$1"$2"$3`)
}

// position is a line and a column, counted from 1.
type position struct{ line, column int32 }

func (a position) compare(b position) int {
	return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.column, b.column))
}

// findBangs returns, in order, the place of each " ! " that may start a value.
// There it is a tag which the library drops without a trace, turning
// "! grep x" into "grep x".
func findBangs(text string) []position {
	var bangs []position
	at := position{1, 1}
	mayStartValue := true
	for i, r := range text {
		if r == '!' && mayStartValue && i > 0 && strings.HasPrefix(text[i-1:], " ! ") {
			bangs = append(bangs, at)
		}
		if r != ' ' && r != '\t' {
			mayStartValue = strings.ContainsRune("\n:-?,[{", r)
		}
		at.column++
		if r == '\n' {
			at = position{at.line + 1, 1}
		}
	}
	return bangs
}

// startsWithBang says whether findBangs found the place of a node.
func (p *parser) startsWithBang(n *yaml.Node) bool {
	_, found := slices.BinarySearchFunc(p.bangs, position{int32(n.Line), int32(n.Column)}, position.compare)
	return found
}
