package manifests

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/config"
)

// relativeWord is a path such as ./digest.sh in a command.
var relativeWord = regexp.MustCompile(`(?:^|[\s;&|("'])(\./[-\w./]+)`)

// findScripts embeds the scripts that commands name by a relative path. A command runs in the
// config's directory, which in the pods holds only the ConfigMap.
func (e *embedded) findScripts() {
	for _, entries := range []map[string]config.Job{e.Jobs, e.Tasks} {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if command := entries[name].Command; command != nil {
				e.findScriptsOf(name, command)
			}
		}
	}
}

func (e *embedded) findScriptsOf(job string, command *config.Command) {
	localDir, _ := filepath.Abs(filepath.Dir(e.source))
	commandDir, _ := filepath.Abs(command.Dir)
	line := strings.TrimSpace(strings.TrimPrefix(strings.Join(command.Args, " "), "sh -c "))
	for _, match := range relativeWord.FindAllStringSubmatch(line, -1) {
		word := match[1]
		source := filepath.Join(commandDir, word)
		relative, err := filepath.Rel(localDir, source)
		if err != nil || !filepath.IsLocal(relative) {
			continue // the command runs in a directory of the image
		}
		// Only a script is taken, since any other file that a command names may be a secret.
		text, err := readText(source)
		switch {
		case err == nil && strings.HasPrefix(text, "#!"):
			e.further[filepath.ToSlash(relative)] = furtherFile{source: source, text: text, executable: true}
		case strings.HasPrefix(line, word):
			e.Warnings = append(e.Warnings, fmt.Sprintf("%s: the pods will not find %s for %q, since it is no script with a #! line beside the config. "+
				"For a program of the image, give its absolute path, or set dir", e.source, word, job))
		}
	}
}
