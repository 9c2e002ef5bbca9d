package config

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/textfile"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// bareSchedule is a schedule that YAML cannot read without quotes. An
	// alias has a letter after its '*', and does not match.
	bareSchedule = regexp.MustCompile(`(?m)^( +schedule *:[ \t]+)((?:\*[ \t/,]|@)[^\n"'\\]*?|-)([ \t]+#.*|[ \t]*)$`)
)

// document returns the root of the file's only document, or nil.
func (p *parser) document(data []byte) *yaml.Node {
	text, err := textfile.Decode(data)
	if e, ok := errors.AsType[*textfile.EncodingError](err); ok {
		p.stop(FieldError{Line: e.Line, Column: e.Column, Message: "this is not UTF-8 text: save the file as UTF-8"})
		return nil
	} else if err != nil {
		p.stop(FieldError{Message: err.Error()})
		return nil
	}
	text = lineEnds.Replace(text)
	roots, err := parseYAML(text)
	if err != nil && bareSchedule.MatchString(text) {
		// Read on as if they had quotes, to find the other mistakes too.
		text = p.quoteSchedules(text)
		roots, err = parseYAML(text)
	}
	if err != nil {
		p.stop(syntaxError(text, err))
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
// It leaves aliases as pointers, so its cost is linear in the text.
func parseYAML(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for dec := yaml.NewDecoder(strings.NewReader(text)); len(roots) < 2; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := doc.Content[0]; !isNull(root) {
			roots = append(roots, root)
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
		p.fail(FieldError{Line: line, Column: m[4] - m[0] + 1,
			Message: "YAML cannot read this schedule without quotes: write " + quote(text[m[4]:m[5]])})
	}
	return bareSchedule.ReplaceAllString(text, `$1"$2"$3`)
}

// position is a line and a column, counted from 1.
type position struct{ line, column int }

// findBangs returns the place of each " ! ". At the start of a value that is a
// tag which the library drops without a trace, turning "! grep x" into "grep x".
func findBangs(text string) map[position]bool {
	bangs := map[position]bool{}
	at := position{1, 1}
	for i, r := range text {
		if r == '!' && i > 0 && strings.HasPrefix(text[i-1:], " ! ") {
			bangs[at] = true
		}
		if at.column++; r == '\n' {
			at = position{at.line + 1, 1}
		}
	}
	return bangs
}
