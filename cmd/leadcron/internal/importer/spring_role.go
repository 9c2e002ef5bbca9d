package importer

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/leadcron/leadcron/internal/names"
)

var (
	configMapKey = regexp.MustCompile(`^[-.\w]+$`)
	notInRole    = regexp.MustCompile(`[^a-z0-9]+`)
)

// asRole derives a name for Kubernetes objects from s, unless s is one.
func asRole(s string) (string, error) {
	if names.CheckRole(s) == nil {
		return s, nil
	}
	role := notInRole.ReplaceAllString(strings.ToLower(s), "-")
	role = strings.Trim(role[:min(len(role), names.MaxLength)], "-")
	if role == "" {
		return "", fmt.Errorf("%.80q has no letter or digit to make a role of", s)
	}
	return role, nil
}

// carryRole sets the role. Spring's classic election has the role in its ConfigMap's key,
// so spring-role keeps a spelling that cannot be in an object's name.
func (d *draft) carryRole(s settings, p property, backend string) {
	d.carry(s, carried{to: "role", convert: asRole, fallback: "leader"}, p)
	value, err := s.resolve(p.value, 0)
	spelling := withDefaults(value)
	isPartial := spelling != value && placeholders.FindString(value) != value
	if err != nil || spelling == "" || isPartial || mavenToken.MatchString(spelling) || names.CheckRole(spelling) == nil {
		return
	}
	role, _ := asRole(spelling) // carry has reported its error
	switch {
	case backend != "configmap":
		d.note(p.at, "the role %q became %q; the Lease is the same", spelling, role)
	case !configMapKey.MatchString(spelling):
		d.fail(p.at, "%s: %.80q cannot be part of a ConfigMap's key, so Spring cannot lead with it either: use letters, digits, '-', '_' and '.'", p.key, spelling)
	default:
		d.carry(s, carried{to: "spring-role", convert: asText}, p)
		d.note(p.at, "Spring's key keeps the role %q, and leadcron's own objects are named after %q, which no other service in the namespace may have as its role", spelling, role)
	}
}

// nameRoleAfterApplication is for a service that has no election to join. Spring's
// default role would make it compete with every other such service.
func (d *draft) nameRoleAfterApplication(s settings, whole place) {
	const noElection = "found no setting under " + leaderPrefix + "*"
	const unlessDefault = "; if the service does run Spring's election with its defaults, use role: leader, or both will lead"
	name, err := s.resolve(s["spring.application.name"].value, 0)
	var role string
	if err == nil && !mavenToken.MatchString(name) {
		role, _ = asRole(withDefaults(name)) // with no usable name, the role is left to the user
	}
	if role == "" {
		d.note(whole, "%s, and no application name: set leader.role to the service's name%s", noElection, unlessDefault)
		return
	}
	d.leader = append(d.leader, entry{key: "role", value: text(role)})
	d.note(whole, "%s, so the role is the application's name%s", noElection, unlessDefault)
}
