package importer

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/textfile"
)

type manifest struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
}

// readManifest keeps the CronJobs that node is or holds, and reports all other objects.
func (d *draft) readManifest(file string, node *yaml.Node, defaultKind string) {
	if d.givenUp() {
		return
	}
	at := place{file, node.Line}
	var m manifest
	err := node.Decode(&m)
	m.Kind = cmp.Or(m.Kind, defaultKind)
	switch {
	case err != nil:
	case strings.EqualFold(m.Kind, "CronJob"):
		err = d.readCronJob(at, m, node)
	case strings.HasSuffix(m.Kind, "List"):
		err = d.readList(file, m.Kind, node)
	case m.Kind == "Template" && hasKey(node, "objects"):
		err = d.readTemplate(file, node)
	case m.Kind == "" && !d.severalFiles:
		err = errors.New("it has no kind")
	default:
		d.note(at, "%s %q is not a CronJob and is left out", cmp.Or(m.Kind, "the document"), m.Metadata.Name)
	}
	if err != nil {
		d.fail(at, "%s %q: %w", cmp.Or(m.Kind, "manifest"), m.Metadata.Name, inYAMLTerms(err))
	}
}

func (d *draft) readList(file, kind string, node *yaml.Node) error {
	var list struct{ Items []yaml.Node }
	if err := node.Decode(&list); err != nil {
		return err
	}
	for i := range list.Items {
		// The API leaves the kind out of the items of a typed list.
		d.readManifest(file, &list.Items[i], strings.TrimSuffix(kind, "List"))
	}
	return nil
}

// parameter is one of an OpenShift Template's.
type parameter struct {
	Name, Value, Generate string
	Required              bool
}

// readTemplate reads the objects of an OpenShift Template, with the defaults of its parameters.
func (d *draft) readTemplate(file string, node *yaml.Node) error {
	var template struct {
		Objects    []yaml.Node
		Parameters []parameter
	}
	if err := node.Decode(&template); err != nil {
		return err
	}
	parameters := map[string]parameter{}
	for _, p := range template.Parameters {
		parameters[p.Name] = p
	}
	for i := range template.Objects {
		object := &template.Objects[i]
		var m manifest
		if object.Decode(&m) == nil && strings.EqualFold(m.Kind, "CronJob") {
			object = d.withParameters(place{file, object.Line}, object, parameters)
		}
		if object != nil {
			d.readManifest(file, object, "")
		}
	}
	return nil
}

// parameterReference is ${{NAME}}, whose value need not be a string, or ${NAME}.
var parameterReference = regexp.MustCompile(`^\$\{\{\w+\}\}$|\$\{\w+\}`)

// withParameters returns a copy of object with its parameters filled in. If that
// cannot be done, it reports why and returns nil.
func (d *draft) withParameters(at place, object *yaml.Node, parameters map[string]parameter) *yaml.Node {
	var used variables
	fill := func(reference string) string {
		p, ok := parameters[strings.Trim(reference, "${}")]
		d.load.bytes += int64(len(p.Value))
		if !ok || d.load.bytes > textfile.MaxBytes {
			return reference
		}
		used.set(p.Name, p.Value)
		return p.Value
	}
	filled := flattened(object, "", func(_ string, scalar *yaml.Node) *yaml.Node {
		changed := *scalar
		changed.Value = parameterReference.ReplaceAllStringFunc(scalar.Value, fill)
		switch {
		case changed.Value == scalar.Value:
		case strings.HasPrefix(scalar.Value, "${{"):
			changed.Tag, changed.Style = "", 0
			changed.Tag = changed.ShortTag()
		default:
			changed.Style = yaml.DoubleQuotedStyle
		}
		return &changed
	})
	if d.load.bytes > textfile.MaxBytes {
		d.giveUp(at, "the parameters expand to more than the limit of 16 MiB")
		return nil
	}

	const advice = "import what oc process --local -o yaml -f FILE -p NAME=VALUE prints"
	var missing, defaulted []string
	for _, name := range used.names {
		switch p := parameters[name]; {
		case p.Value == "" && (p.Required || p.Generate != ""):
			missing = append(missing, name)
		case p.Value == "":
			defaulted = append(defaulted, name+" (empty)")
		default:
			defaulted = append(defaulted, name)
		}
	}
	if len(missing) > 0 {
		d.fail(at, "the template has no value for %s: %s", strings.Join(missing, ", "), advice)
		return nil
	}
	if len(defaulted) > 0 {
		d.note(at, "the template's defaults are used for %s; for other values, %s", strings.Join(defaulted, ", "), advice)
	}
	return filled
}
