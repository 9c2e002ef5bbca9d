// Package pgdsn is what the config and the postgres backend share about a DSN, without
// pgx. It checks a DSN's settings. It also carries the config's leader.schema inside
// the DSN, since app opens that backend with only a DSN and a role.
package pgdsn

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// SchemaSetting is the name of the DSN's setting. The backend does not send it
// to the server.
const SchemaSetting = "leadcron_schema"

// WithSchema adds schema to a DSN of either form. If schema or the DSN is
// empty, it returns the DSN as it is.
func WithSchema(dsn, schema string) string { return With(dsn, SchemaSetting, schema) }

// With is [WithSchema] for any setting. It takes the place of one that the DSN has.
func With(dsn, name, value string) string {
	trimmed := strings.TrimSpace(dsn)
	if value == "" || trimmed == "" || strings.HasPrefix(trimmed, "jdbc:") {
		return dsn
	}
	if isURL(trimmed) {
		// PostgreSQL's URLs do not read '+' as a space.
		value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		return trimmed + separator(trimmed) + name + "=" + value
	}
	settings, err := parsePairs(trimmed)
	if err != nil {
		return dsn // whoever reads it reports that
	}
	settings[name] = value
	var pairs []string
	for _, keyword := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, keyword+"='"+quoting.Replace(settings[keyword])+"'")
	}
	return strings.Join(pairs, " ")
}

var quoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func isURL(dsn string) bool {
	return strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://")
}

// separator returns what must come between a URL and one more setting.
func separator(dsn string) string {
	switch query := urlParts.FindStringSubmatch(dsn)[2]; {
	case query == "":
		return "?"
	case query == "?" || strings.HasSuffix(query, "&"):
		return ""
	}
	return "&"
}
