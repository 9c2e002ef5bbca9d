package manifests

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// This file tells a secret that is spelled out. The chart's _secrets.tpl has the same rules.

// referenceForm is a file's text, a variable whose default, if any, is empty or another such, or a container's variable.
const referenceForm = `(\$\{file:[^}]+\}|(\$\{[-\w.]+(:-?)?)+\}+|\$\(\w+\))`

var (
	reference = regexp.MustCompile(`^` + referenceForm + `$`)
	// credentials is a reference, perhaps after a scheme such as Bearer.
	credentials = regexp.MustCompile(`^(\w+ +)?` + referenceForm + `$`)
	// secretName matches the folded name of a header or a variable that holds a secret.
	secretName = regexp.MustCompile(`(authorization|password|passwd|secret|token|(api|access|secret|private)key)$`)
	// urlPassword is a URL whose password does not begin as a variable or a placeholder does.
	urlPassword = regexp.MustCompile(`://(\$\{[^}]*\}|[^\s/:@$])*:[^\s/?#@$"'{%][^\s/?#@]*@`)
)

// checkSecret refuses a value that is a secret, by its name, its form or the key that its mapping stands under.
func checkSecret(source, name string, value *yaml.Node, under string, inJob bool) error {
	folded, text := yamlfile.FoldKey(name), strings.TrimSpace(value.Value)
	if text == "" || value.Tag == "!!null" {
		return nil
	}
	refuse := func(what, example string) error {
		return fmt.Errorf("%s:%d:%d: %s is spelled out, and a ConfigMap is no place for a secret: write %s, with no default, and put that key in the pods' Secret",
			source, value.Line, value.Column, what, example)
	}
	switch {
	case folded == "authorization" && !credentials.MatchString(text):
		return refuse(name, "Bearer ${API_TOKEN}")
	case (under == "env" || under == "headers") && secretName.MatchString(folded) && !credentials.MatchString(text):
		return refuse(name, "${VARIABLE} (or valueFrom, in a Job's spec)")
	case !inJob && folded == "token" && !reference.MatchString(text):
		return refuse(name, "${LEADCRON_TOKEN}")
	case !inJob && folded == "dsn" && !reference.MatchString(text):
		return refuse(name, "${DATABASE_URL}")
	case urlPassword.MatchString(strings.ReplaceAll(text, "@sha256:", " ")): // an image's tag is no password
		return refuse("the password of a URL in "+name, "${PASSWORD}")
	}
	return nil
}

// nameOfValue returns the key, or for the value of a container's variable, that variable's name.
func nameOfValue(mapping, key *yaml.Node, under string) string {
	var variable struct{ Name string }
	if under == "env" && key.Value == "value" && mapping.Decode(&variable) == nil {
		return variable.Name
	}
	return key.Value
}
