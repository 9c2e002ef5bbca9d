package secret

import (
	"net/url"
	"regexp"
	"strings"
)

// This file finds secrets by the names that they stand under.

var (
	secretName = regexp.MustCompile(`(?i)password|passwd|passphrase|secret|token|credential|authorization|cookie|(api|access|private)key|[-_](key|pass|pwd|auth)$|^(key|pass|auth|sig|signature)$`)
	// aboutSecret is a name for where a secret is, or for how it is used.
	aboutSecret = regexp.MustCompile(`(?i)[-_](file|path|dir|directory|url|uri|endpoint|host|port|name|namespace|id|type|ttl|timeout)$|max[-_]?tokens$|(sort|cache|object|partition|idempotency)[-_]key$|^GOOGLE_APPLICATION_CREDENTIALS$`)
	// secretAddress is a name for an address or an ID that is itself the secret, as a chat's webhook is.
	secretAddress = regexp.MustCompile(`(?i)webhook([-_]url)?$|^VAULT_SECRET_ID$`)
	// serviceLink is a variable that Kubernetes names after a Service.
	serviceLink = regexp.MustCompile(`_SERVICE_PORT_|_PORT_\d+_(TCP|UDP|SCTP)`)
)

// IsNamedAsSecret reports whether a variable, header or parameter of this name holds a secret by custom.
func IsNamedAsSecret(name string) bool {
	if secretAddress.MatchString(name) {
		return true
	}
	return secretName.MatchString(name) && !aboutSecret.MatchString(name) && !serviceLink.MatchString(name)
}

var (
	// settingName and settingValue are NAME=VALUE, as in a URL's query, a PostgreSQL DSN or a flag.
	settingName  = regexp.MustCompile(`([-\w]+) *= *`)
	settingValue = regexp.MustCompile(`^(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|(?:(?:Bearer|Basic) +)?([^\s&;"]+))`)
	// jsonField is a name with a text or a number.
	jsonField = regexp.MustCompile(`([-\w]+)" *: *(?:"((?:\\.|[^"\\])*)"|(\d+))`)
	// header is "Name: value" as curl and wget take it, in a script or as an argument of its own.
	header  = regexp.MustCompile(`(?:^|(?:-H|--header)[ =]*["']?)([-\w]+): +(?:(?i:bearer|basic|token) +)?([^\s"']+)(?:$|["'])`)
	escaped = regexp.MustCompile(`\\(.)`)
)

// Within returns the secrets that a text marks as such, as written and decoded: the passwords
// of its URLs, and the values of its settings, JSON fields and headers that are named as secrets.
func Within(text string) (secrets []string) {
	for _, password := range findPasswords([]byte(text)) {
		secrets = append(secrets, text[password.start:password.end])
	}
	for _, value := range namedValues(text) {
		secrets = append(secrets, value, escaped.ReplaceAllString(value, "$1"))
	}
	for _, written := range secrets {
		if decoded, err := url.PathUnescape(written); err == nil {
			secrets = append(secrets, decoded)
		}
	}
	return secrets
}

// namedValues spares the slow searches where they can find nothing.
func namedValues(text string) (values []string) {
	if strings.Contains(text, "=") {
		values = valuesOfSettings(text)
	}
	var matches [][]string
	if strings.Contains(text, `"`) {
		matches = jsonField.FindAllStringSubmatch(text, -1)
	}
	if strings.Contains(text, ": ") {
		matches = append(matches, header.FindAllStringSubmatch(text, -1)...)
	}
	for _, match := range matches {
		if IsNamedAsSecret(match[1]) {
			values = append(values, strings.Join(match[2:], ""))
		}
	}
	return values
}

// valuesOfSettings returns those that are named as secrets. It searches the
// values of the others too, as that of --url=https://host?token=VALUE.
func valuesOfSettings(text string) (values []string) {
	for {
		name := settingName.FindStringSubmatchIndex(text)
		if name == nil {
			return values
		}
		isSecret := IsNamedAsSecret(text[name[2]:name[3]])
		text = text[name[1]:]
		if !isSecret {
			continue
		}
		match := settingValue.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		text = text[len(match[0]):]
		quoted, bare := match[1]+match[2], match[3]
		values = append(values, quoted+bare)
		// Such a character may be part of the value, or end a list's item or a shell's word.
		if end := strings.IndexAny(bare, ",'"); end > 0 {
			values = append(values, bare[:end])
		}
	}
}

// InSetting returns the secrets in the value of a variable or a header. If that is named as
// a secret, they include all of it, and its last word, as in "Bearer TOKEN".
func InSetting(name, value string) []string {
	secrets := Within(value)
	if !IsNamedAsSecret(name) {
		return secrets
	}
	if words := strings.Fields(value); len(words) == 2 {
		secrets = append(secrets, words[1])
	}
	return append(secrets, value)
}
