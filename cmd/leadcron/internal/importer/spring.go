package importer

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/yamlfile"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	leaderPrefix = "spring.cloud.kubernetes.leader."
	// clientNamespace is where the classic election has its ConfigMap, unless it names a namespace itself.
	clientNamespace = "spring.cloud.kubernetes.client.namespace"
)

// carried is a Spring setting that has a counterpart under "leader".
type carried struct {
	from, to string
	convert  func(string) (string, error)
	fallback string // Spring's default, where ours differs
}

var (
	// classicSettings are those of the election on a ConfigMap key.
	classicSettings = []carried{
		{"enabled", "enabled", asBool, ""},
		{"auto-startup", "auto-startup", asBool, ""},
		{"namespace", "namespace", asText, ""},
		{"config-map-name", "config-map-name", asText, ""},
		{"leader-id-prefix", "leader-id-prefix", asText, ""},
		{"create-config-map", "create-config-map", asBool, ""},
		{"update-period", "update-period", asDuration, ""},
		{"publish-failed-events", "publish-failed-events", asBool, ""},
	}
	// leaseSettings are those of the election on a Lease.
	leaseSettings = []carried{
		{"election.lock-namespace", "namespace", asText, "default"},
		{"election.lock-name", "lease-name", asText, "spring-k8s-leader-election-lock"},
		{"election.lease-duration", "lease-duration", asDuration, ""},
		{"election.renew-deadline", "renew-deadline", asDuration, ""},
		{"election.retry-period", "retry-period", asDuration, ""},
		{"election.wait-for-pod-ready", "require-ready", asBool, ""},
	}
)

// readSpring writes a leader section from all of Spring's files.
func (d *draft) readSpring() {
	if len(d.springFiles) == 0 || d.givenUp() {
		return
	}
	whole := place{file: d.springFiles[0].name}
	for _, file := range d.springFiles {
		if serviceDir(file.name) != serviceDir(whole.file) {
			d.fail(place{file: file.name}, "this and %s are in different directories, so they may be those of two services, and a config has one leader section: import each on its own", whole.file)
			return
		}
	}
	s := d.mergeActive()
	if len(s.under(leaderPrefix)) > 0 {
		d.joinElection(s, whole)
	} else {
		d.nameRoleAfterApplication(s, whole)
		d.carry(s, carried{to: "namespace", convert: asText}, s[clientNamespace])
	}
	d.noteOtherSettings(s)
	d.advise(whole, "@Scheduled methods are in the code, not in this file: add an entry under jobs for each")
	d.advise(whole, "Spring ran a schedule with no zone in the JVM's time zone, and leadcron uses UTC: set time-zone if they differ")
}

func serviceDir(file string) string {
	dir, _ := filepath.Abs(filepath.Dir(file)) // the file has been read, so the working directory is there
	return dir
}

// joinElection writes the settings that name the same lock as the Spring service's.
func (d *draft) joinElection(s settings, whole place) {
	unused := s.under(leaderPrefix)
	take := func(name string) property {
		key := yamlfile.FoldKey(leaderPrefix + name)
		unused = slices.DeleteFunc(unused, func(k string) bool { return k == key })
		return s[key]
	}

	backend, table := "configmap", classicSettings
	if d.isOn(s, take("election.enabled")) {
		backend, table = "lease", leaseSettings
		if p := take("election.use-config-map-as-lock"); d.isOn(s, p) {
			d.note(p.at, "%s is not carried over: leadcron locks a Lease, so it would lead at the same time as a Spring pod", p.key)
		}
	}
	d.leader = append(d.leader, entry{key: "backend", value: text(backend)})
	role := take("role")
	if role.value == "" && backend == "configmap" {
		d.note(whole, "the role is Spring's default, leader: any other service on that role in the namespace competes with this one")
	}
	d.carryRole(s, role, backend)
	for _, c := range table {
		p := take(c.from)
		if c.from == "namespace" && p.value == "" {
			p = s[clientNamespace]
		}
		d.carry(s, c, p)
	}
	for _, key := range unused {
		d.note(s[key].at, "%s is not carried over: the %s backend has no such setting", s[key].key, backend)
	}
}

// noteOtherSettings reports the settings outside the election's own that bear on it, or on jobs.
func (d *draft) noteOtherSettings(s settings) {
	for _, key := range s.under("") {
		switch p := s[key]; {
		case strings.HasPrefix(key, leaderPrefix):
		case strings.Contains(key, "kubernetes.leader"):
			d.note(p.at, "%q is left out: Spring reads only keys under %s*", p.key, leaderPrefix)
		case key == "spring.cloud.kubernetes.client.masterurl":
			d.note(p.at, "%s is not carried over: if the lock is in another cluster, give leadcron a --kubeconfig for it, or both will lead", p.key)
		case key == "spring.config.import":
			d.note(p.at, "%s is not followed: leader settings from there are missing here", p.key)
		case strings.Contains(key, "cron") || strings.Contains(key, "schedule"):
			if _, err := schedule.Parse(withDefaults(p.value)); err == nil {
				d.note(p.at, "%s looks like a schedule; a job can take it as it is: %q", p.key, p.value)
			}
		}
	}
}

// isOn reads a switch that has to be known now.
func (d *draft) isOn(s settings, p property) bool {
	value, err := s.resolve(p.value, 0)
	if err == nil && value != "" {
		if placeholders.MatchString(value) {
			d.note(p.at, "%s depends on the environment; its default is assumed", p.key)
		}
		value, err = asBool(withDefaults(value))
	}
	if err != nil {
		d.fail(p.at, "%s: %w", p.key, err)
	}
	return value == "true"
}

// carry adds a setting to the leader section, unless it is empty.
func (d *draft) carry(s settings, c carried, p property) {
	if err := d.tryCarry(s, c, p); err != nil {
		d.fail(p.at, "%s: %w", p.key, err)
	}
}

func (d *draft) tryCarry(s settings, c carried, p property) error {
	value, err := s.resolve(p.value, 0)
	value = cmp.Or(value, c.fallback)
	if err != nil || value == "" {
		return err
	}
	if token := mavenToken.FindString(value); token != "" {
		return fmt.Errorf("%s is filled in when Maven builds the service: import the file under target/classes", token)
	}
	e := entry{key: c.to}
	if m := placeholders.FindStringSubmatch(value); m != nil {
		// The config has the same syntax, but the default may need converting.
		if m[0] == value && m[3] != "" {
			fallback, err := c.convert(m[3])
			if err != nil {
				return err
			}
			value = "${" + m[1] + ":" + fallback + "}"
		}
		d.note(p.at, "%s is read from the environment variable %s, which must be valid for leader.%s", p.key, m[1], c.to)
		e.value = text(value)
		e.fromEnv = slices.ContainsFunc(placeholders.FindAllStringSubmatch(value, -1), func(m []string) bool { return m[3] == "" })
	} else {
		value, err = c.convert(value)
		if err != nil {
			return err
		}
		e.value = text(escape(value))
		if value == "true" || value == "false" {
			e.value = plain(value)
		}
	}
	d.leader = append(d.leader, e)
	return nil
}

// placeholders matches ${name} and ${name:default}.
var placeholders = regexp.MustCompile(`\$\{([^:{}]+)(:((?:[^{}]|\{[^{}]*\})*))?\}`)

func withDefaults(s string) string { return placeholders.ReplaceAllString(s, "$3") }

// resolve fills in the placeholders that name other settings, and gives the
// rest the names of the environment variables that Spring would look at.
func (s settings) resolve(value string, depth int) (resolved string, err error) {
	if depth > 8 || len(value) > 1000 {
		return "", errors.New("it is too long, or its placeholders refer to each other")
	}
	resolved = placeholders.ReplaceAllStringFunc(strings.TrimSpace(value), func(match string) (text string) {
		if err != nil {
			return ""
		}
		m := placeholders.FindStringSubmatch(match)
		if p, ok := s[yamlfile.FoldKey(m[1])]; ok && m[1] != strings.ToUpper(m[1]) {
			text, err = s.resolve(p.value, depth+1)
			return text
		}
		if text, err = s.resolve(m[3], depth+1); err == nil && placeholders.MatchString(text) {
			err = fmt.Errorf("%s has a variable in the default of another, which a config cannot express; keep one", match)
		}
		if m[2] != "" {
			text = ":" + text
		}
		// In the config, ${file:x} would read a file.
		if strings.ContainsAny(m[1], ".-") || m[1] == "file" {
			m[1] = strings.ToUpper(strings.NewReplacer(".", "_", "-", "").Replace(m[1]))
		}
		return "${" + m[1] + text + "}"
	})
	if err == nil && len(resolved) > 1000 {
		err = errors.New("it is too long once its placeholders are filled in")
	}
	return resolved, err
}

func asText(s string) (string, error) { return s, nil }

func asBool(s string) (string, error) {
	switch strings.ToLower(s) {
	case "true", "on", "yes", "1":
		return "true", nil
	case "false", "off", "no", "0":
		return "false", nil
	}
	return "", fmt.Errorf("%q is not true or false", s)
}

// asDuration reads a bare number as Spring does, in milliseconds.
func asDuration(s string) (string, error) {
	if strings.Trim(s, "0123456789") == "" {
		s += "ms"
	} else if !strings.HasPrefix(s, "P") {
		s = strings.ToLower(s)
	}
	_, err := schedule.ParseDuration(s)
	return s, err
}
