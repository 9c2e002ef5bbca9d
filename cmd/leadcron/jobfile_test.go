package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// readJobs gives "line:job" for each job, "line!cause" for each refusal, and "|" after each part.
func readJobs(t *testing.T, text string, size partSize) string {
	t.Helper()
	file := newJobFile(strings.NewReader(text))
	if err := file.checkForm(); err != nil {
		return err.Error()
	}
	var got strings.Builder
	for {
		part, err := file.readPart(size)
		for i, job := range part.jobs {
			fmt.Fprintf(&got, "%d:%.20s ", part.lineOf[i], job)
		}
		for _, line := range part.refused {
			fmt.Fprintf(&got, "%d!%.14s ", line.number, line.cause)
		}
		if errors.Is(err, io.EOF) {
			return got.String()
		}
		if err != nil {
			t.Fatal(err)
		}
		got.WriteString("| ")
	}
}

var roomyPart = partSize{lines: 100, bytes: 1 << 20}

func TestJobFileIsReadHoweverItIsSaved(t *testing.T) {
	const clean = "{\"a\":\"é\"}\n\n{\"b\":2}\n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM":              "\uFEFF" + clean,
		"joined files":     strings.ReplaceAll(clean, "{", "\uFEFF{"),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"spaces":           strings.ReplaceAll(clean, "\n", " \t\n "),
		"no final newline": strings.TrimSpace(clean),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
	} {
		if got := readJobs(t, text, roomyPart); got != `1:{"a":"é"} 3:{"b":2} ` {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestJobFileOfAnotherFormGetsOneMessage(t *testing.T) {
	for text, want := range map[string]string{
		"\n[\n{},\n{}\n]":                               "JSON array",
		"[" + strings.Repeat("{},", 1e5):                "JSON array",
		"{\r\n  \"name\": \"a\"\r\n}\r\n{\r\n}":         "several lines",
		"{\"name\": \"a\",\n \"task\": \"b\"}":          "several lines",
		"{\"jobs\": [\n" + strings.Repeat("{},\n", 1e5): "several lines",
		"{\x00}\x00\n\x00":                              "not text",
	} {
		if got := readJobs(t, text, roomyPart); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %.200s", text, got)
		}
	}
}

func TestBadLineStopsNoOther(t *testing.T) {
	longest := `"` + strings.Repeat("x", maxJobLine-2) + `"`
	for text, want := range map[string]string{
		"{\"a\":1\n{}":                   "2:{} 1!it is not JSON ",
		"{\"a\":\n{}":                    "2:{} 1!it is not JSON ",
		"{} {}\n{}":                      "2:{} 1!it is not JSON ",
		`{"a":` + longest + "}\n{}":      "2:{} 1!it is longer t ",
		"{}\n" + longest + " ":           "1:{} 2!it is longer t ",
		"{}\n" + longest + "\r\n" + "{}": `1:{} 2:"xxxxxxxxxxxxxxxxxxx 3:{} `,
	} {
		if got := readJobs(t, text, roomyPart); got != want {
			t.Errorf("%.40q: got %.200s", text, got)
		}
	}
}

func TestPartIsBoundedByLinesAndByBytes(t *testing.T) {
	for _, size := range []partSize{{lines: 2, bytes: 1 << 20}, {lines: 100, bytes: maxJobLine + 3}} {
		if got := readJobs(t, "{}\n\n{}\n{}", size); got != "1:{} 3:{} | 4:{} " {
			t.Errorf("%v: got %s", size, got)
		}
	}
}
