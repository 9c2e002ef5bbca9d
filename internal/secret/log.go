package secret

import (
	"fmt"
	"log/slog"
	"slices"
)

// This file masks a log's lines.

// nameKeys are the keys of what metrics show to anyone. Their values stay, so that a line can
// be found by them even if a job has the same name as a variable's value.
var nameKeys = []string{"job", "task", "run", "role", "identity", "backend"}

// MaskRecord returns a copy of a log's record with its message and its attributes masked.
func (s *Set) MaskRecord(record slog.Record) slog.Record {
	masked := slog.NewRecord(record.Time, record.Level, s.Mask(record.Message), record.PC)
	for attr := range record.Attrs {
		masked.AddAttrs(s.maskAttr(attr))
	}
	return masked
}

// MaskAttrs returns a masked copy of attrs.
func (s *Set) MaskAttrs(attrs []slog.Attr) []slog.Attr {
	masked := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		masked[i] = s.maskAttr(attr)
	}
	return masked
}

// maskAttr makes text of a value only if it holds a secret.
func (s *Set) maskAttr(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	var text string
	switch kind := attr.Value.Kind(); {
	case kind == slog.KindGroup:
		return slog.GroupAttrs(attr.Key, s.MaskAttrs(attr.Value.Group())...)
	case kind == slog.KindString && !slices.Contains(nameKeys, attr.Key):
		text = attr.Value.String()
	case kind == slog.KindAny:
		text = fmt.Sprintf("%+v", attr.Value.Any())
		if data, isBytes := attr.Value.Any().([]byte); isBytes {
			text = string(data)
		}
	}
	if masked := s.Mask(text); masked != text {
		return slog.String(attr.Key, masked)
	}
	return attr
}
