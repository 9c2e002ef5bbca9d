package importer

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file finds the words of a shell command that say what it does.

// wrapper is a program that runs the command which follows its own arguments.
type wrapper struct {
	// valueOptions are the options whose value is the next word.
	valueOptions string
	// operands is the number of its own arguments that are not options.
	operands int
}

const dockerOptions = "-e -f -p -u -v -w --entrypoint --env --env-file --file --name --network --project-name --user --volume --workdir"

// wrappers are listed by their name, and then by name and subcommand.
var wrappers = map[string]wrapper{
	"!": {}, "chronic": {}, "cronic": {}, "do": {}, "else": {}, "exec": {}, "nohup": {}, "run-one": {}, "run-parts": {},
	"setsid": {}, "stdbuf": {}, "then": {}, "time": {},

	"bundle": {}, "bundle exec": {},
	"npm": {valueOptions: "--prefix"}, "npm run": {},
	"pipenv": {}, "pipenv run": {},
	"poetry": {}, "poetry run": {},
	"uv": {}, "uv run": {},
	"yarn": {}, "yarn run": {},

	"chroot":      {operands: 1},
	"env":         {valueOptions: "-u -C"},
	"envdir":      {operands: 1},
	"flock":       {"-w -E --timeout --wait", 1},
	"gosu":        {operands: 1},
	"ionice":      {valueOptions: "-c -n"},
	"nice":        {valueOptions: "-n"},
	"runuser":     {valueOptions: "-u -g"},
	"ssh":         {"-i -l -o -p", 1},
	"su":          {"-s", 1},
	"su-exec":     {operands: 1},
	"sudo":        {valueOptions: "-u -g"},
	"systemd-cat": {valueOptions: "-t -p"},
	"timeout":     {"-k -s", 1},

	"cronitor":            {},
	"cronitor exec":       {operands: 1},
	"docker":              {valueOptions: "-H --context"},
	"docker exec":         {dockerOptions, 1},
	"docker run":          {valueOptions: dockerOptions},
	"docker compose":      {valueOptions: dockerOptions},
	"docker compose exec": {dockerOptions, 1},
	"docker compose run":  {dockerOptions, 1},
	"docker-compose":      {valueOptions: dockerOptions},
	"docker-compose exec": {dockerOptions, 1},
	"docker-compose run":  {dockerOptions, 1},
	"kubectl":             {valueOptions: "-n --namespace --context"},
	"kubectl exec":        {"-n -c --namespace", 1},
}

var (
	interpreter = regexp.MustCompile(`^((ba|da|k|z)?sh|java|node|npx|perl|php|python|ruby)[\d.]*$`)
	// preludes prepare for the command that matters.
	preludes = strings.Fields(". [ [[ cd command date done echo export fi for if mkdir printf set sleep source test touch umask which")
	// dispatchers say nothing without their first argument, which names the task.
	dispatchers = strings.Fields("artisan cake cli console curl django-admin drush flask make manage occ rails rake wget wp yii")

	// shellWord is an operator, a redirection with its target, or a word.
	shellWord       = regexp.MustCompile(`&&|\|\||\d?&?[<>]+&?\s*[^\s;|&()]*|[;|&()]|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^)]*\)+|[^\s;|&()<>])+`)
	redirection     = regexp.MustCompile(`^\d?&?[<>]`)
	shellAssignment = regexp.MustCompile(`^\w+=`)
	shellVariable   = regexp.MustCompile(`^\$\{?\w+\}?$`)
	nameWorthy      = regexp.MustCompile(`^[A-Za-z][\w.:-]{0,39}$`)
	fileExtension   = regexp.MustCompile(`(?i)(.)\.(sh|bash|py|php|phar|[cm]?js|ts|rb|pl|jar|exe|sql|conf|json|ya?ml|csv|txt|log)$`)
	secretOption    = regexp.MustCompile(`(?i)^-[apuH]$|^-.*(pass|secret|token|key|auth|header|user)`)
	// plainWord has no digit, and so is unlikely to be a token.
	plainWord = regexp.MustCompile(`^[a-z][a-z_.-]*$`)
)

func isLauncher(word string) bool {
	_, wraps := wrappers[word]
	return wraps || interpreter.MatchString(word)
}

// nameOf returns the word that best says what a script does, and further
// words that may tell it from similar ones.
func nameOf(script string) (name string, qualifiers []string) {
	const maxCommands, maxWords = 8, 12
	var lastPrelude string
	commands := simpleCommands(script[:min(len(script), 2000)])
	for _, words := range commands[:min(len(commands), maxCommands)] {
		words = unwrap(words)
		if len(words) == 0 {
			continue
		}
		program, arguments := stem(words[0]), telling(words[1:])
		if slices.Contains(dispatchers, program) && len(arguments) > 0 {
			program += "-" + arguments[0]
			arguments = arguments[1:]
		}
		isPrelude := slices.Contains(preludes, words[0])
		if isPrelude {
			lastPrelude = program
		}
		if name == "" && !isPrelude && strings.ContainsFunc(program, unicode.IsLetter) {
			name = program
			qualifiers = append(arguments, qualifiers...)
		} else {
			qualifiers = append(qualifiers, telling(words)...)
		}
	}
	return cmp.Or(name, lastPrelude), qualifiers[:min(len(qualifiers), maxWords)]
}

// simpleCommands splits a script into the words of each command, without
// redirections. A script that is given to -c is split too.
func simpleCommands(script string) [][]string {
	commands := [][]string{nil}
	for _, word := range shellWord.FindAllString(script, -1) {
		last := len(commands) - 1
		words := commands[last]
		unquoted := strings.Trim(word, `"'`)
		switch {
		case word[0] == '#':
			return commands
		case redirection.MatchString(word), word == "{", word == "}":
		case strings.Contains("&& || ; | & ( )", word):
			commands = append(commands, nil)
		case unquoted != word && takesScript(words):
			commands = append(commands[:last], simpleCommands(word[1:max(1, len(word)-1)])...)
		case unquoted != "":
			commands[last] = append(words, unquoted)
		}
	}
	return commands
}

var scriptOption = regexp.MustCompile(`^-[a-z]*c$|^--command$`)

// takesScript reports whether words end as "sh -c" or "flock FILE -c" do.
func takesScript(words []string) bool {
	return len(words) > 1 && scriptOption.MatchString(words[len(words)-1]) && isLauncher(path.Base(words[0]))
}

// unwrap drops the variables, wrappers and interpreters before the program that matters.
func unwrap(words []string) []string {
	for len(words) > 0 {
		program, rest := path.Base(words[0]), words[1:]
		_, wraps := wrappers[program]
		switch {
		case shellAssignment.MatchString(words[0]):
			words = rest
			continue
		case wraps:
			rest = afterWrapper(program, rest)
		case !interpreter.MatchString(program) && !shellVariable.MatchString(words[0]):
			return words
		case len(rest) > 0 && rest[0] == "-e":
			return nil // a script of one line has no name
		default:
			rest = wrapper{valueOptions: "-c -cp -d -W"}.command(rest)
		}
		if len(rest) == 0 {
			return words
		}
		words = rest
	}
	return nil
}

// afterWrapper returns what follows a wrapper's arguments, and those of its subcommands.
func afterWrapper(name string, arguments []string) []string {
	rest := wrappers[name].command(arguments)
	if len(rest) == 0 {
		return nil
	}
	subcommand := name + " " + rest[0]
	if _, ok := wrappers[subcommand]; ok {
		return afterWrapper(subcommand, rest[1:])
	}
	return rest
}

// command returns what follows the wrapper's own arguments.
func (w wrapper) command(arguments []string) []string {
	operands := w.operands
	for len(arguments) > 0 {
		switch word := arguments[0]; {
		case len(arguments) > 1 && slices.Contains(strings.Fields(w.valueOptions), word):
			arguments = arguments[2:]
		case word[0] == '-':
			arguments = arguments[1:]
		case operands > 0:
			operands--
			arguments = arguments[1:]
		default:
			return arguments
		}
	}
	return nil
}

// telling returns the arguments that are fit for a name, with options last. Names
// appear in logs and metrics, so it passes over what may be a secret.
func telling(arguments []string) []string {
	var operands, options []string
	for i, word := range arguments {
		option, value, hasValue := strings.Cut(word, "=")
		address, err := url.Parse(word)
		switch {
		case i > 0 && secretOption.MatchString(arguments[i-1]) && !strings.Contains(arguments[i-1], "="):
		case err == nil && address.Host != "":
			if page := stem(address.Path); plainWord.MatchString(page) {
				operands = append(operands, page)
			}
			operands = append(operands, address.Hostname())
		case hasValue && !secretOption.MatchString("-"+option):
			operands = append(operands, stem(value))
		case strings.HasPrefix(word, "--"):
			options = append(options, option[2:])
		case !hasValue && word[0] != '-':
			operands = append(operands, stem(word))
		}
	}
	return slices.DeleteFunc(append(operands, options...), func(word string) bool { return !nameWorthy.MatchString(word) })
}

// stem is the last part of a path, without an extension such as .sh.
func stem(file string) string { return fileExtension.ReplaceAllString(path.Base(file), "$1") }
