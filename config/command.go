package config

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// keys declares the keys of a job that belong to its command.
func (c *Command) keys() []key {
	return []key{
		{
			name:    "command",
			field:   list(&c.Args, c.readArgs),
			meaning: "Text runs in `sh -c`. A list is a program and its arguments, and needs no shell",
		},
		{
			name:    "env",
			field:   textByName(&c.Env, readEnv),
			meaning: "Variables that the command gets on top of leadcron's own",
		},
		{
			name:      "dir",
			field:     plain(&c.Dir, directoryKind("."), ""),
			meaning:   "The command's working directory, relative to the config file",
			otherwise: "the config file's",
		},
		{
			name:    "background",
			field:   plain(&c.Background, wordKind("kill", "wait"), "kill"),
			meaning: "What becomes of processes that the command leaves running: they are killed with a warning, or the run lasts until they end",
		},
		{
			name:    "output",
			field:   plain(&c.Output, wordKind("lines", "raw"), "lines"),
			meaning: "Each line that the command prints is logged, or its two streams go to leadcron's own, with only secrets changed",
		},
	}
}

// fileInScript tells ${file:PATH} from a shell's own ${file:-x} or ${file:0:3}.
var fileInScript = regexp.MustCompile(`\$\{file:[./A-Za-z]`)

// readArgs also sets c.expanded.
func (c *Command) readArgs(v value) (args []string) {
	if v.node.Kind != yaml.SequenceNode {
		script, ok := v.literal()
		if ok && strings.TrimSpace(script) == "" {
			v.fail("the command is empty")
		}
		if fileInScript.MatchString(script) {
			v.warn("a command given as text is left to the shell, which does not know ${file:PATH}: write $(cat PATH), or use it in env")
		}
		if ok && v.needsProofreading() {
			v.warnOfLookalike(shellQuoted.ReplaceAllString(script, "''"), lookalikeInScript)
		}
		return []string{"sh", "-c", script}
	}
	if v.is(yaml.SequenceNode, "") && len(v.node.Content) == 0 {
		v.fail("the command is empty")
	}
	if !v.allows(len(v.node.Content)) {
		return nil
	}
	for i, node := range v.node.Content {
		item := v.at(node)
		if !item.spend(nodeCost) {
			break
		}
		if !item.isSet() {
			item.fail(`YAML reads this item as null: put quotes around it, or write "" for an empty argument`)
		}
		arg, ok := item.expanded()
		switch {
		case !ok || i > 0:
		case arg == "":
			item.fail("the program's name is empty")
		case strings.Contains(arg, " ") && len(v.node.Content) == 1:
			item.warn("a list is not split at spaces, so all of this is the program's name; a command without the list runs in a shell")
		}
		if item.needsProofreading() {
			item.warnOfLookalike(item.node.Value, lookalikeInArgument)
		}
		args = append(args, arg)
		if arg != strings.ReplaceAll(item.node.Value, "$$", "$") {
			c.expanded = append(c.expanded, i)
		}
	}
	return args
}

// Text that is copied from a web page or a word processor has characters that look
// like a space, a quotation mark or an option's hyphen, or that cannot be seen.
const (
	unusualSpace = `[^\P{Z} ]|[\x{AD}\x{200B}\x{2060}\x{FEFF}]`
	unusualDash  = `[\x{2010}-\x{2015}\x{2212}]`
)

var (
	// shellQuoted matches where a script has plain text, in which any character may be meant.
	shellQuoted = regexp.MustCompile(`\\.|'[^']*'|"(\\.|[^"\\])*"|(?m)(^|[ \t])#.*`)

	// The first group that matches is the character.
	lookalikeInScript   = regexp.MustCompile(`(` + unusualSpace + `|[‘’“”„])|\s(` + unusualDash + `)[-\w]`)
	lookalikeInArgument = regexp.MustCompile(`(` + unusualSpace + `)|^(` + unusualDash + `)[-\w]`)
)

// needsProofreading spares the slow search for lookalikes where the text is all ASCII,
// and where an alias repeats text that it has been asked about.
func (v value) needsProofreading() bool {
	if v.p.proofread[v.node] || !strings.ContainsFunc(v.node.Value, func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	v.p.proofread[v.node] = true
	return true
}

// warnOfLookalike names the first such character. It does not repeat the command,
// which may hold a secret.
func (v value) warnOfLookalike(text string, lookalike *regexp.Regexp) {
	match := lookalike.FindStringSubmatch(text)
	if match == nil {
		return
	}
	char, _ := utf8.DecodeRuneInString(match[1] + match[2])
	what := "an invisible character"
	switch {
	case unicode.Is(unicode.Z, char):
		what = "a no-break space or another unusual space"
	case unicode.Is(unicode.Quotation_Mark, char):
		what = "a curly quotation mark"
	case unicode.Is(unicode.Dash, char):
		what = "a dash in place of a hyphen"
	}
	v.warn("the command has %s (%U), which is taken as part of a word: retype it in plain ASCII", what, char)
}

func readEnv(v value) map[string]string {
	var env map[string]string
	for _, e := range v.entries(exact, "NAME: value") {
		if e.name == "" || strings.ContainsAny(e.name, "=: \t\n\x00") {
			e.key.fail("%s is not a variable's name: write NAME: value", quote(shownKey(e.name)))
			continue
		}
		if env == nil {
			env = map[string]string{}
		}
		e.value.refuseNullWord()
		env[e.name], _ = e.value.verbatim()
	}
	return env
}

// refuseNullWord is for text where ~ and null may mean themselves or nothing.
func (v value) refuseNullWord() {
	if yamlfile.IsNull(v.node) && v.node.Value != "" {
		v.fail(`YAML reads %s as no value: put quotes around it, or write ""`, v.node.Value)
	}
}
