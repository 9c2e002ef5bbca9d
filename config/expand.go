package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	maxNesting = 8
	maxPath    = 4096
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9_.]{0,127}$`)
	bareVariable = regexp.MustCompile(`\$(\([A-Z_][A-Z0-9_]+\)|[A-Z_][A-Z0-9_]+\b)`)

	errUnclosed   = errors.New("a '${' has no closing '}'; write $$ for a dollar sign")
	errReference  = errors.New("a variable is written ${NAME}, ${NAME:default} or ${NAME:-default}; write $$ for a dollar sign")
	errNesting    = fmt.Errorf("variables are nested more than %d deep", maxNesting)
	errNoPath     = errors.New("a file is written ${file:PATH}, and this one has no path")
	errFileInPath = errors.New("the path in ${file:PATH} cannot come from another file")
	errLongPath   = fmt.Errorf("the path in ${file:PATH} is longer than %d bytes", maxPath)
	errTilde      = errors.New("'~' is not expanded: write ${HOME}")
)

// unsetError is the name of a variable that has no value and no default.
type unsetError string

func (name unsetError) Error() string {
	return fmt.Sprintf("variable %s is not set: set it, give a default as in ${%[1]s:default}, or write $${%[1]s} to keep the text", string(name))
}

// sources are where ${NAME} and ${file:PATH} get their text.
type sources struct {
	variable func(name string) (text string, isSet bool)
	file     func(path string) (string, error)
	// filled, unless it is nil, is told of each text that is filled in.
	filled func(fill)
	// forKubelet leaves the result with $$ for each dollar sign that was written so, or
	// was filled in. The kubelet reads a container's variables once more, and makes one of two.
	forKubelet bool
}

// fill is the text of a variable or, if variable is empty, of a file.
type fill struct{ variable, text string }

// expand fills in ${NAME}, ${NAME:default} (for an unset variable, as in
// Spring) and ${NAME:-default} (also for an empty one, as in a shell) and
// ${file:PATH}, and turns $$ into $. A default or a path may hold variables; the
// text of a variable or a file is never read for more. It gives up once the
// result is longer than limit.
func expand(s string, from sources, limit int) (string, []error) {
	e := expander{from: from, limit: limit}
	e.text(s, 0)
	return e.out.String(), e.errs
}

type expander struct {
	from  sources
	limit int
	out   strings.Builder
	errs  []error
}

func (e *expander) text(s string, depth int) {
	for e.out.Len() <= e.limit && len(e.errs) < maxErrors {
		before, after, found := strings.Cut(s, "$")
		e.out.WriteString(before)
		if !found {
			return
		}
		if !strings.HasPrefix(after, "{") {
			var doubled bool
			s, doubled = strings.CutPrefix(after, "$")
			e.out.WriteByte('$')
			if doubled && e.from.forKubelet && !strings.HasPrefix(s, "{") { // the kubelet leaves "${" alone
				e.out.WriteByte('$')
			}
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			e.errs = append(e.errs, errUnclosed)
			return
		}
		e.reference(after[1:end], depth)
		s = after[end+1:]
	}
}

func (e *expander) reference(ref string, depth int) {
	name, fallback, hasDefault := strings.Cut(ref, ":")
	// The shell's ${NAME:?message}, :+ and := must not pass for defaults.
	if !variableName.MatchString(name) || strings.IndexAny(fallback, "?+=") == 0 {
		e.errs = append(e.errs, errReference)
		return
	}
	fallback, alsoIfEmpty := strings.CutPrefix(fallback, "-")
	// ${file:-x} is the variable called file, as in a shell.
	if name == "file" && hasDefault && !alsoIfEmpty {
		e.file(fallback, depth)
		return
	}
	switch text, isSet := e.from.variable(name); {
	case isSet && (text != "" || !alsoIfEmpty):
		e.fill(fill{name, text})
	case !hasDefault:
		e.errs = append(e.errs, unsetError(name))
	case depth == maxNesting:
		e.errs = append(e.errs, errNesting)
	default:
		e.text(fallback, depth+1)
	}
}

// file writes the text of the file at path, which may hold variables.
func (e *expander) file(path string, depth int) {
	if depth == maxNesting {
		e.errs = append(e.errs, errNesting)
		return
	}
	// Errors name the path, so it must not hold a file's text.
	noFile := func(string) (string, error) { return "", errFileInPath }
	inner := expander{from: sources{variable: e.from.variable, file: noFile}, limit: maxPath}
	inner.text(path, depth+1)
	path = strings.TrimSpace(inner.out.String())
	switch {
	case len(inner.errs) > 0:
		e.errs = append(e.errs, inner.errs...)
	case path == "":
		e.errs = append(e.errs, errNoPath)
	case inner.out.Len() > maxPath:
		e.errs = append(e.errs, errLongPath)
	default:
		text, err := e.from.file(path)
		if err != nil {
			e.errs = append(e.errs, err)
		}
		e.fill(fill{text: text})
	}
}

func (e *expander) fill(f fill) {
	if e.from.filled != nil {
		e.from.filled(f)
	}
	if e.from.forKubelet {
		f.text = strings.ReplaceAll(f.text, "$", "$$")
	}
	e.out.WriteString(f.text)
}

// closingBrace returns the index of the '}' that matches s[0], or -1.
func closingBrace(s string) int {
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// hasBareVariable looks for a shell's $NAME or Kubernetes' $(NAME).
func hasBareVariable(s string) bool {
	return strings.Contains(s, "$") && bareVariable.MatchString(strings.ReplaceAll(s, "$$", ""))
}
