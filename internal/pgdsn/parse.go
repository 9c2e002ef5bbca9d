package pgdsn

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// ErrSyntax is for a DSN of neither form. Like every error here, it repeats no value of the DSN.
var ErrSyntax = errors.New("the DSN is neither a postgres:// URL nor keyword=value pairs; " +
	"in a URL, percent-encode a password's special characters, and in pairs, put it in single quotes")

// Settings has a DSN's values by their keywords.
type Settings map[string]string

var (
	keyword = regexp.MustCompile(`^[\w.]+$`)
	// urlParts finds a URL's hosts with their ports, and its query with the '?'. A '?' in the password does not begin that.
	urlParts = regexp.MustCompile(`(?s)^\w+://(?:[^@/]*@)?([^/?]*)[^?]*(.*)$`)
	// firstPair finds a keyword and its value, which is either quoted or ends at a space.
	firstPair = regexp.MustCompile(`(?s)^[\s\v]*([\w.]+)[\s\v]*=[\s\v]*(?:'((?:[^'\\]|\\.)*)'|((?:[^'\s\v\\]|\\.?)(?:[^\s\v\\]|\\.?)*)|$)`)
	escaped   = regexp.MustCompile(`(?s)\\(.?)`)
)

// Parse returns the settings that a DSN has by name. Of a URL's other parts it adds only
// "host", which is the text between the user and the database, unless that names no host.
func Parse(dsn string) (Settings, error) {
	switch dsn = strings.TrimSpace(dsn); {
	case dsn == "":
		return nil, errors.New("the DSN is empty")
	case strings.HasPrefix(dsn, "jdbc:"):
		return nil, errors.New(`the DSN is a JDBC URL; remove "jdbc:" from its start`)
	case isURL(dsn):
		return parseURL(dsn)
	}
	return parsePairs(dsn)
}

func parseURL(dsn string) (Settings, error) {
	settings, parts := Settings{}, urlParts.FindStringSubmatch(dsn)
	if hosts := parts[1]; hosts != "" && !strings.HasPrefix(hosts, ":") {
		settings["host"] = hosts
	}
	for query := strings.TrimPrefix(parts[2], "?"); query != ""; {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		rawName, rawValue, found := strings.Cut(pair, "=")
		// PostgreSQL's URLs do not read '+' as a space, and drop spaces at either end.
		name, nameErr := url.PathUnescape(strings.Trim(rawName, " "))
		value, valueErr := url.PathUnescape(strings.Trim(rawValue, " "))
		if !found || nameErr != nil || valueErr != nil || !keyword.MatchString(name) {
			return nil, ErrSyntax
		}
		settings[name] = value
	}
	return settings, nil
}

func parsePairs(dsn string) (Settings, error) {
	settings := Settings{}
	for dsn != "" {
		pair := firstPair.FindStringSubmatch(dsn)
		if pair == nil {
			return nil, ErrSyntax
		}
		whole, name, quoted, bare := pair[0], pair[1], pair[2], pair[3]
		settings[name] = escaped.ReplaceAllString(quoted+bare, "$1")
		dsn = dsn[len(whole):]
	}
	return settings, nil
}
