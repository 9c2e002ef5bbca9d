// Package manifests makes the Kubernetes objects that run the daemon. It
// contacts nothing, and no value of a variable reaches its output but for the
// names and times that the objects are built from.
package manifests

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/leadcron/leadcron/config"
)

// Options says what to deploy.
type Options struct {
	// Name names every object, and the Secret that the pods read.
	Name  string
	Image string
	// Namespace may be empty, which leaves the choice to kubectl.
	Namespace string
	// ConfigFile is the path of the config to embed, or empty for a sample.
	ConfigFile string
	// AnyUser leaves the pods' user to the image or the cluster.
	AnyUser bool
}

// Generate returns a YAML stream, and the config in it, to whose warnings it has
// added its own. Every error is a fault in the options or the config.
func Generate(o Options) ([]byte, *config.Config, error) {
	if err := o.check(); err != nil {
		return nil, nil, err
	}
	c, err := embed(o)
	if err != nil {
		return nil, nil, err
	}
	d := deployment{o, c}
	if err := d.check(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", c.source, err)
	}
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	for _, object := range d.objects() {
		if err := enc.Encode(object); err != nil {
			return nil, nil, err
		}
	}
	if err := enc.Close(); err != nil {
		return nil, nil, err
	}
	if len(d.kubernetesJobs()) > 0 {
		c.Warnings = append(c.Warnings, "the config has Kubernetes Jobs, so the pods may create Jobs, and can thereby read every Secret in the namespace of those Jobs")
	}
	if d.electsThroughAPI() && c.Leader.Roles != nil {
		c.Warnings = append(c.Warnings, "the config has several roles, so the pods may list and watch every Lease and ConfigMap in the election's namespace. "+
			"Without those two rules, each role has watches of its own")
	}
	return out.Bytes(), c.Config, nil
}

func (o Options) check() error {
	var errs []error
	// A Service has the strictest rule for names.
	if len(validation.IsDNS1035Label(o.Name)) > 0 {
		errs = append(errs, fmt.Errorf("name %.80q is not valid: use up to 63 lower-case letters, digits and '-', with a letter first and no '-' last", o.Name))
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		errs = append(errs, fmt.Errorf("namespace %.80q is not valid: use up to 63 lower-case letters, digits and '-', with no '-' first or last", o.Namespace))
	}
	if o.Image == "" || strings.ContainsFunc(o.Image, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		errs = append(errs, fmt.Errorf("image %.200q is not valid: want a reference such as registry.example.com/leadcron:1.0", o.Image))
	}
	return errors.Join(errs...)
}

// deployment is all that the objects are made from.
type deployment struct {
	Options
	config *embedded
}

// check refuses a config that would not work in these pods.
func (d deployment) check() error {
	switch l := d.config.Leader; {
	case l.Enabled && (l.Backend == "file" || l.Backend == "memory"):
		return fmt.Errorf("pods do not share the %s backend, so each would run every job: use auto, configmap, lease or postgres", l.Backend)
	case d.Namespace == "" && slices.ContainsFunc(d.kubernetesJobs(), func(j config.Job) bool { return j.Kubernetes.Namespace != "" }):
		return errors.New("a Kubernetes Job names its namespace, so the RoleBinding there must name the pods' namespace: add --namespace")
	case !d.electsThroughAPI():
		return nil
	case l.Role == "":
		return fmt.Errorf("in Kubernetes leader.role must be given, such as %q: two services on a default role would starve each other", d.Name)
	case l.Namespace != "" && d.Namespace == "":
		return errors.New("leader.namespace is set, so the RoleBinding there must name the pods' namespace: add --namespace")
	case cmp.Or(l.Namespace, d.Namespace) == d.Namespace && slices.Contains(d.configMaps(), d.Name):
		return fmt.Errorf("the election writes to the ConfigMap %q, so it cannot hold the config too: choose another --name", d.Name)
	}
	return nil
}

// usesAPI says whether the pods need their ServiceAccount's token.
func (d deployment) usesAPI() bool { return d.electsThroughAPI() || len(d.kubernetesJobs()) > 0 }

func (d deployment) electsThroughAPI() bool {
	return d.config.Leader.Enabled && d.config.Leader.Backend != "postgres"
}
