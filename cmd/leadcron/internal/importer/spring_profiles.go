package importer

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// This file decides which of Spring's files and documents apply in a pod, and in what order.

var profileFileName = regexp.MustCompile(`^(?:application|bootstrap)-(.+)\.(?:ya?ml|properties)$`)

// profileOf returns "prod" for application-prod.yml, and "" for a file that always applies.
func profileOf(file string) string {
	if m := profileFileName.FindStringSubmatch(filepath.Base(file)); m != nil {
		return m[1]
	}
	return ""
}

// mergeActive lays the documents that apply in a pod over each other. As in Spring, a
// profile's file beats the plain one, a later profile beats an earlier one,
// and properties beat YAML.
func (d *draft) mergeActive() settings {
	files := d.springFiles
	profiles := d.activeProfiles()
	rank := func(f springFile) int {
		rank := 2 * slices.Index(profiles, profileOf(f.name))
		if f.isProperties {
			rank++
		}
		return rank
	}
	slices.SortFunc(files, func(a, b springFile) int {
		// In reverse by name, so that application.yml beats bootstrap.yml.
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.name, a.name))
	})

	merged := settings{}
	for _, file := range files {
		if profile := profileOf(file.name); profile != "" && len(files) > 1 && !slices.Contains(profiles, profile) {
			d.note(place{file: file.name}, "left out, as the profile %q is not active; --profile sets the active ones", profile)
			continue
		}
		for _, doc := range file.docs {
			if d.applies(doc, profiles) {
				maps.Copy(merged, doc)
			}
		}
	}
	return merged
}

// applies reports whether a document is active, and notes the leader settings of one that is not.
func (d *draft) applies(doc settings, profiles []string) bool {
	platform := doc["spring.config.activate.oncloudplatform"]
	condition := doc.condition()
	matches := condition.value == ""
	for _, expression := range splitList(condition.value) {
		holds, ok := matchProfiles(expression, profiles)
		if !ok {
			d.fail(condition.at, "%s: %.80q is not a profile expression, such as prod & !eu or (a | b) & c", condition.key, expression)
		}
		matches = matches || holds
	}
	hasLeaderSettings := len(doc.under(leaderPrefix))+len(doc.under(clientNamespace)) > 0
	switch {
	case platform.value != "" && !strings.EqualFold(platform.value, "kubernetes"):
		if hasLeaderSettings {
			d.note(platform.at, "the leader settings for the platform %q are left out", platform.value)
		}
		return false
	case !matches && hasLeaderSettings:
		d.note(condition.at, "the leader settings for the profile %q are left out; --profile sets the active ones", condition.value)
	}
	return matches
}

// condition returns the profiles that a document is for, if any.
func (s settings) condition() property {
	if p, ok := s["spring.config.activate.onprofile"]; ok {
		return p
	}
	return s["spring.profiles"]
}

// activeProfiles returns the included and the active profiles, each followed by the members of its group.
func (d *draft) activeProfiles() []string {
	always := settings{}
	var included []string
	for _, isProperties := range []bool{false, true} {
		for _, file := range d.springFiles {
			for _, doc := range file.docs {
				if file.isProperties == isProperties && profileOf(file.name) == "" && doc.condition().value == "" {
					maps.Copy(always, doc)
					included = append(included, d.profilesIn(always, doc["spring.profiles.include"])...)
				}
			}
		}
	}
	chosen := d.opts.Profiles
	if len(chosen) == 0 {
		chosen = d.profilesIn(always, always["spring.profiles.active"])
	}

	var active []string
	isActive := map[string]bool{}
	var activate func(profiles []string)
	activate = func(profiles []string) {
		for _, profile := range profiles {
			if !isActive[profile] {
				isActive[profile] = true
				active = append(active, profile)
				activate(d.profilesIn(always, always["spring.profiles.group."+yamlfile.FoldKey(profile)]))
			}
		}
	}
	// Spring Cloud Kubernetes turns "kubernetes" on in every pod, so "default" is never active there.
	activate(slices.Concat(included, chosen, []string{"kubernetes"}))
	return active
}

// profilesIn reads a list of profiles, and notes what in it cannot be known from the files.
func (d *draft) profilesIn(s settings, p property) []string {
	value, err := s.resolve(p.value, 0)
	switch {
	case err != nil:
		d.fail(p.at, "%s: %w", p.key, err)
	case mavenToken.MatchString(value):
		d.note(p.at, "%s is filled in by Maven; give the active profiles with --profile", p.key)
	case placeholders.MatchString(value):
		d.note(p.at, "%s depends on the environment, and its default is assumed; --profile sets the active ones", p.key)
	}
	return splitList(withDefaults(value))
}

// splitList returns the items between commas that are not empty.
func splitList(s string) []string {
	var items []string
	for item := range strings.SplitSeq(s, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

var (
	profileName = regexp.MustCompile(`[^\s()&|!]+`)
	// reducible is a part of an expression over T and F that has a value of its own.
	reducible = regexp.MustCompile(`![TF]|\([TF](&[TF])*\)|\([TF](\|[TF])+\)`)
)

// matchProfiles evaluates an expression such as "prod & !(eu | us)". As in Spring,
// & and | cannot be mixed without parentheses.
func matchProfiles(expression string, active []string) (holds, ok bool) {
	if len(expression) > 1000 {
		return false, false
	}
	letter := map[bool]string{true: "T", false: "F"}
	text := profileName.ReplaceAllStringFunc(expression, func(name string) string { return letter[slices.Contains(active, name)] })
	text = "(" + strings.Join(strings.Fields(text), "") + ")"
	for reducible.MatchString(text) {
		text = reducible.ReplaceAllStringFunc(text, func(part string) string {
			switch {
			case part[0] == '!':
				return letter[part == "!F"]
			case strings.Contains(part, "|"):
				return letter[strings.Contains(part, "T")]
			}
			return letter[!strings.Contains(part, "F")]
		})
	}
	return text == "T", text == "T" || text == "F"
}
