package config

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const (
	schemaPath      = "../docs/leadcron.schema.json"
	chartSchemaPath = "../deploy/values.schema.json"
)

// The e2e module checks what the schema accepts.
func TestSchemaFollowsTheDeclaredKeys(t *testing.T) {
	wantGenerated(t, schemaPath, indented(t, configSchema()))
}

// Helm reads one file, so the config's schema is copied into the chart's definitions.
func TestChartsSchemaHoldsTheConfigs(t *testing.T) {
	var chart map[string]json.RawMessage
	if err := json.Unmarshal([]byte(readFile(t, chartSchemaPath)), &chart); err != nil {
		t.Fatal(err)
	}
	root := configSchema()
	definitions := root.Definitions
	root.Dialect, root.Definitions, definitions["config"] = "", nil, root
	refuseConvertedText(definitions)
	chart["definitions"] = json.RawMessage(strings.ReplaceAll(indented(t, definitions), `"#/properties/`, `"#/definitions/config/properties/`))
	wantGenerated(t, chartSchemaPath, indented(t, chart))
}

// refuseConvertedText narrows the config's schema for Helm. Helm reads values as YAML 1.1, so by the time
// that the chart sees 1.10, NO or 0755, it is 1.1, false or 493, and what was written is lost.
func refuseConvertedText(definitions map[string]*schema) {
	definitions["text"] = &schema{Type: []string{"string", "null"}}

	// A name is converted too, and then made text again.
	for _, section := range definitions {
		for _, key := range section.Properties {
			if key.Patterns["."] != nil {
				key.Names = &schema{Not: &schema{Pattern: `^(true|false|[-+]?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?)$`}}
			}
		}
	}

	// Elsewhere in a JobSpec, leadcron itself refuses a number in place of text.
	words := &schema{Items: ref("text")}
	definitions["JobSpec"].AllOf = []*schema{ref("JobSpecPart")}
	definitions["JobSpecPart"] = &schema{
		Properties: map[string]*schema{"command": words, "args": words},
		Patterns:   map[string]*schema{".": ref("JobSpecPart")},
		Items:      ref("JobSpecPart"),
	}
}

func indented[T any](t *testing.T, value T) string {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text) + "\n"
}

func configSchema() *schema {
	root := sectionSchema("top level")
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "leadcron.yaml"
	root.Definitions = map[string]*schema{
		"leader": sectionSchema("leader"), "http": sectionSchema("http"), "log": sectionSchema("log"),
		"job": sectionSchema("job"), "request": sectionSchema("request"),
		"kubernetes": sectionSchema("kubernetes"), "group": sectionSchema("group"), "calendar": sectionSchema("calendar"),
		"JobSpec": {Type: []string{"object", "null"}, Required: []string{"template"}},

		"text":     {Type: []string{"string", "number", "boolean", "null"}},
		"deferred": {Description: "A variable, or nothing for the default", Type: []string{"string", "null"}, Pattern: `^$|\$\{`},
		"boolean":  either(&schema{Type: []string{"boolean"}}, wholeNumber(new(1)), anyCase("true", "yes", "on", "1", "false", "no", "off", "0")),
		"count":    either(wholeNumber(nil), matching(`^[0-9]+$`)),
		"size":     either(wholeNumber(nil), matching(`^[0-9]+(\.[0-9]+)? ?([KkMmGg][Ii]?)?[Bb]?(/[Ss])?$`)),
		"duration": either(matching(`^\+?(0|([0-9.]+ ?([NnUuµμMm]?[Ss]|[MmHhDd]) ?)+|[Pp][0-9.,WwDd]*([WwDd]|[Tt][0-9.,HhMmSs]*[HhMmSs]))$`), wholeNumber(new(0))),
	}
	root.Definitions["request"].Required = []string{"url"}
	return root
}

// schema is the part of JSON Schema draft 7 that ours uses.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	MinItems    int                `json:"minItems,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Not         *schema            `json:"not,omitempty"`
	Names       *schema            `json:"propertyNames,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	Additional  *bool              `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

// sectionSchema offers keys in kebab-case, and accepts the other spellings.
func sectionSchema(heading string) *schema {
	s := &schema{
		Type:       []string{"object", "null"},
		Properties: map[string]*schema{},
		Patterns:   map[string]*schema{"^x-": {}},
		Additional: new(false),
	}
	self := "#/definitions/" + heading
	if heading == "top level" {
		self = "#"
	}
	for _, r := range referenceRows(heading) {
		s.Properties[r.key] = keySchema(r)
		if strings.Contains(r.key, "-") {
			camel := regexp.MustCompile(`-.`).ReplaceAllStringFunc(r.key, func(s string) string { return strings.ToUpper(s[1:]) })
			s.Patterns["^("+camel+"|"+strings.ReplaceAll(r.key, "-", "_")+")$"] = &schema{Ref: self + "/properties/" + r.key}
		}
	}
	return s
}

func keySchema(r row) *schema {
	s := typeSchema(r)
	if s.Ref != "" { // draft 7 ignores whatever stands beside a $ref
		s = &schema{AllOf: []*schema{s}}
	}
	s.Description = r.meaning + "."
	switch literal := r.literalDefault(); {
	case json.Valid([]byte(literal)):
		s.Default = json.RawMessage(literal)
	case literal != "":
		s.Default = json.RawMessage(strconv.Quote(literal))
	case r.preset != "":
		s.Description += " Default: " + r.preset + "."
	}
	return s
}

func typeSchema(r row) *schema {
	if words := r.choices; words != nil {
		forms := []*schema{{Enum: words}, anyCase(words...)}
		for _, word := range words {
			if n, err := strconv.Atoi(word); err == nil { // YAML reads it as a number
				forms = append(forms, &schema{Type: []string{"integer"}, Minimum: &n, Maximum: &n})
			}
		}
		return either(forms...)
	}
	if r.kind == "text or list" {
		list := &schema{Type: []string{"array"}, Items: ref("text")}
		if r.key == "command" || r.key == "schedules" {
			list.MinItems = 1
		}
		return &schema{AnyOf: []*schema{ref("text"), list}}
	}
	if r.kind == "duration or list" {
		return &schema{AnyOf: []*schema{ref("duration"), {Type: []string{"array"}, Items: ref("duration")}}}
	}
	kind, isMap := strings.CutSuffix(r.kind, " for each name")
	s := ref(strings.TrimSuffix(strings.TrimPrefix(kind, "[section](#"), ")"))
	if isMap {
		return &schema{Type: []string{"object", "null"}, Patterns: map[string]*schema{".": s}}
	}
	return s
}

func ref(name string) *schema { return &schema{Ref: "#/definitions/" + name} }

func either(forms ...*schema) *schema { return &schema{AnyOf: append(forms, ref("deferred"))} }

func matching(pattern string) *schema { return &schema{Type: []string{"string"}, Pattern: pattern} }

func wholeNumber(maximum *int) *schema {
	return &schema{Type: []string{"integer"}, Minimum: new(0), Maximum: maximum}
}

// anyCase spells out both cases, since a schema's patterns take no flags.
func anyCase(words ...string) *schema {
	return matching("^(" + regexp.MustCompile(`\pL`).ReplaceAllStringFunc(strings.Join(words, "|"), func(letter string) string {
		return "[" + strings.ToUpper(letter) + strings.ToLower(letter) + "]"
	}) + ")$")
}
