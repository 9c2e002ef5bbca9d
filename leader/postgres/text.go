package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// This file carries text through a database or a connection whose encoding is not UTF8, where
// the server would refuse some characters and change others. All that the backend stores is
// JSON, which can say anything in ASCII, and ASCII is the same in every encoding.
//
// The backend leaves the connection's encoding as it is. Text that is stored without escapes
// can be read only in the encoding in which it was written.

// escape returns JSON in ASCII. Its hexadecimal digits are capitals, and those of encoding/json
// are not, so that unescape can give back the very bytes. The ledger's checksums are of those.
func escape(json string) string {
	var ascii strings.Builder
	ascii.Grow(len(json))
	for _, r := range json {
		if r < utf8.RuneSelf {
			ascii.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&ascii, `\u%04X`, unit)
		}
	}
	return ascii.String()
}

// escapeLength is that of \uXXXX.
const escapeLength = 6

// unescape is the reverse of escape. It leaves the escapes that encoding/json writes.
func unescape(json []byte) []byte {
	if !bytes.Contains(json, []byte(`\u`)) {
		return json
	}
	plain := make([]byte, 0, len(json))
	for {
		next := bytes.IndexByte(json, '\\')
		if next < 0 {
			return append(plain, json...)
		}
		plain, json = append(plain, json[:next]...), json[next:]
		r, length := escapedRune(json)
		if length > 0 {
			plain = utf8.AppendRune(plain, r)
		} else {
			length = min(2, len(json)) // the second may be a backslash, which begins nothing
			plain = append(plain, json[:length]...)
		}
		json = json[length:]
	}
}

// escapedRune reads a character that escape has written at the start of json. length is 0 if there is none.
func escapedRune(json []byte) (r rune, length int) {
	first := escapedUnit(json)
	switch {
	case first < utf8.RuneSelf, first == '\u2028', first == '\u2029': // encoding/json escapes these two as well
		return 0, 0
	case !utf16.IsSurrogate(first):
		return first, escapeLength
	}
	r = utf16.DecodeRune(first, escapedUnit(json[escapeLength:]))
	if r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * escapeLength
}

// escapedUnit returns 0 unless json begins with \uXXXX, in capitals.
func escapedUnit(json []byte) rune {
	if len(json) < escapeLength || !bytes.HasPrefix(json, []byte(`\u`)) {
		return 0
	}
	digits := string(json[2:escapeLength])
	unit, err := strconv.ParseUint(digits, 16, 16)
	if err != nil || digits != strings.ToUpper(digits) {
		return 0
	}
	return rune(unit)
}

// isUTF8 reports whether server_encoding or client_encoding is.
func (c *conn) isUTF8(setting string) bool { return c.pg.ParameterStatus(setting) == "UTF8" }

// escapeArguments returns the statements with arguments that the connection can carry.
func (c *conn) escapeArguments(statements []statement) []statement {
	if c.isUTF8("server_encoding") && c.isUTF8("client_encoding") {
		return statements
	}
	escaped := slices.Clone(statements)
	for i, s := range escaped {
		if s.takesName {
			continue
		}
		escaped[i].args = make([]string, len(s.args))
		for n, arg := range s.args {
			escaped[i].args[n] = escape(arg)
		}
	}
	return escaped
}

func unescapeRows(result *pgconn.Result) {
	for _, row := range result.Rows {
		for i, value := range row {
			row[i] = unescape(value)
		}
	}
}

// useUTF8 holds until the transaction ends.
const useUTF8 = `SELECT set_config('client_encoding', 'UTF8', true)`

// mustReadInUTF8 reports whether a read has met text that a UTF8 client has stored
// in a UTF8 database, and that this connection's own encoding has spoilt.
func (c *conn) mustReadInUTF8(result *pgconn.Result, err error) bool {
	const untranslatableCharacter = "22P05"
	if !c.isUTF8("server_encoding") || c.isUTF8("client_encoding") {
		return false
	}
	if err != nil {
		e, ok := errors.AsType[*pgconn.PgError](err)
		return ok && e.Code == untranslatableCharacter
	}
	return slices.ContainsFunc(result.Rows, func(row [][]byte) bool { return !utf8.Valid(bytes.Join(row, nil)) })
}
