package config

import (
	"strconv"
	"time"
)

// key is the one declaration of a key. Reading it, its default, its place in
// [Config.RedactedJSON], its row in docs/configuration.md and its part of the
// editors' schema all follow from it. After changing one, run
// "go test ./config -update" to write the last two.
type key struct {
	name  string
	field field
	// meaning is the reference's text, in Markdown.
	meaning string
	// otherwise is the reference's text for a default that field does not hold.
	otherwise string
}

// field ties a key to the struct field that holds its value.
type field struct {
	form form
	// read stores what the file gives, if anything. It is nil for a key that
	// its section's reader takes together with others.
	read func(value)
	// applyDefault fills in the field if it is zero. It is nil if there is no default.
	applyDefault func()
	// show returns the value for JSON.
	show func() any
}

// form is a key's type, as the reference and the schema give it.
type form struct {
	name string
	// choices are the fixed words of a form without a name.
	choices []string
}

var (
	textForm     = form{name: "text"}
	listForm     = form{name: "text or list"}
	durationForm = form{name: "duration"}
)

// sectionForm links to a heading of the reference.
func sectionForm(heading string) form { return form{name: "[section](#" + heading + ")"} }

// kind is how values of type V are written.
type kind[V any] struct {
	form form
	// read returns nil for a value that is absent, empty or wrong.
	read func(value) *V
	show func(*V) any
}

var (
	booleanKind   = kind[bool]{form{name: "boolean"}, value.boolean, showItself[bool]}
	countKind     = kind[int]{form{name: "count"}, value.count, showItself[int]}
	byteRateKind  = kind[int]{form{name: "size"}, value.byteRate, showSize}
	durationKind  = kind[time.Duration]{durationForm, value.duration, showDuration}
	durationsKind = kind[[]time.Duration]{form{name: "duration or list"}, value.durations, showDurations}
	listKind      = kind[[]string]{listForm, value.givenTexts, showItself[[]string]}
	pathKind      = textKind(value.filePath)
	zoneKind      = kind[time.Location]{textForm, value.zone, func(zone *time.Location) any { return zone.String() }}
)

// positiveKind is a duration above 0. The advice says what to write for 0.
func positiveKind(advice string) kind[time.Duration] {
	read := func(v value) *time.Duration { return v.positive(advice) }
	return kind[time.Duration]{durationForm, read, showDuration}
}

// textKind is text that read checks.
func textKind(read func(value) string) kind[string] {
	readGiven := func(v value) *string {
		if s := read(v); s != "" {
			return &s
		}
		return nil
	}
	return kind[string]{textForm, readGiven, showItself[string]}
}

// nameKind is a name that passes check. want says what it is, for a message.
func nameKind(check func(string) error, want string) kind[string] {
	return textKind(func(v value) string { return v.name(check, want) })
}

// wordKind is one of choices.
func wordKind(choices ...string) kind[string] {
	k := textKind(func(v value) string { return v.word(choices...) })
	k.form = form{choices: choices}
	return k
}

// directoryKind is an absolute path, which is that of fallback if the file gives none.
func directoryKind(fallback string) kind[string] {
	return textKind(func(v value) string { return v.directory(fallback) })
}

func showItself[V any](v *V) any { return *v }

func showDuration(d *time.Duration) any { return d.String() }

func showDurations(durations *[]time.Duration) any {
	shown := []string{}
	for _, d := range *durations {
		shown = append(shown, d.String())
	}
	return shown
}

func showSize(bytes *int) any {
	if *bytes%1024 == 0 {
		return strconv.Itoa(*bytes/1024) + "KiB"
	}
	return strconv.Itoa(*bytes) + "B"
}

// plain is a field of type V.
func plain[V comparable](target *V, k kind[V], preset V) field {
	return field{
		form: k.form,
		read: func(v value) {
			if given := k.read(v); given != nil {
				*target = *given
			}
		},
		applyDefault: func() {
			var zero V
			if *target == zero {
				*target = preset
			}
		},
		show: func() any { return k.show(target) },
	}
}

// pointer is a field of type *V. A nil preset is no default.
func pointer[V any](target **V, k kind[V], preset *V) field {
	return field{
		form: k.form,
		read: func(v value) {
			if given := k.read(v); given != nil {
				*target = given
			}
		},
		applyDefault: func() {
			if *target == nil {
				*target = preset
			}
		},
		show: showIfSet(target, k.show),
	}
}

// showIfSet is the show of a field of type *V. It gives nil for a nil pointer.
func showIfSet[V any](target **V, show func(*V) any) func() any {
	return func() any {
		if *target == nil {
			return nil
		}
		return show(*target)
	}
}

// optionalSection is a field that holds a section, or nil. heading is the reference's.
func optionalSection[V any](heading string, target **V, keys func(*V) []key) field {
	show := func(section *V) any { return showGiven(keys(section)) }
	return field{form: sectionForm(heading), show: showIfSet(target, show)}
}

// sectionByName is a field that holds a section for each name.
func sectionByName[V any](heading string, sections map[string]V, keys func(*V) []key) field {
	show := func() any {
		shown := make(map[string]object, len(sections))
		for name, section := range sections {
			shown[name] = showGiven(keys(&section))
		}
		return shown
	}
	return field{form: form{name: sectionForm(heading).name + " for each name"}, show: show}
}

// textByName is a field that holds text for each name.
func textByName(target *map[string]string, read func(value) map[string]string) field {
	return field{
		form: form{name: "text for each name"},
		read: func(v value) { *target = read(v) },
		show: func() any {
			if len(*target) == 0 {
				return nil
			}
			return *target
		},
	}
}

// list is a field that holds a list of texts.
func list(target *[]string, read func(value) []string) field {
	return field{
		form: listForm,
		read: func(v value) { *target = read(v) },
		show: func() any {
			if *target == nil {
				return nil
			}
			return *target
		},
	}
}

// read stores in each key's field what the section gives for it.
func (s section) read(keys []key) {
	for _, k := range keys {
		if k.field.read != nil {
			k.field.read(s.get(k.name))
		}
	}
}

func applyDefaults(keys []key) {
	for _, k := range keys {
		if k.field.applyDefault != nil {
			k.field.applyDefault()
		}
	}
}
