package secret

import (
	"bytes"
	"net/url"
	"regexp"
	"strings"
)

// This file finds passwords by where they stand.

var afterScheme = []byte("://")

// findPasswords returns the place of the password of each URL in text. It starts from each
// '@', which is far rarer in what programs print than the ':' of "://".
func findPasswords(text []byte) (found []span) {
	for searched := 0; ; {
		next := bytes.IndexByte(text[searched:], '@')
		if next < 0 {
			return found
		}
		word := wordAround(text, searched, searched+next)
		for start := word.start; start < word.end; {
			scheme := bytes.Index(text[start:word.end], afterScheme)
			if scheme < 0 {
				break
			}
			start += scheme + len(afterScheme)
			rest, _, _ := bytes.Cut(text[start:word.end], afterScheme)
			if password, has := passwordIn(rest); has {
				found = append(found, span{start + password.start, start + password.end})
			}
		}
		searched = word.end
	}
}

// wordAround returns the text around an index that has nothing in it which would end a URL.
// It begins no earlier than floor.
func wordAround(text []byte, floor, index int) span {
	word := span{index, index}
	for word.start > floor && !endsURL(text[word.start-1]) {
		word.start--
	}
	for word.end < len(text) && !endsURL(text[word.end]) {
		word.end++
	}
	return word
}

func endsURL(char byte) bool { return char <= ' ' || char == '"' }

// passwordIn reads what follows a URL's "://". People leave '/' and '@' in a password
// unescaped, so it runs to the last '@' before the host's end.
func passwordIn(rest []byte) (_ span, has bool) {
	user, afterUser, _ := bytes.Cut(rest, []byte(":"))
	firstAt := bytes.IndexByte(afterUser, '@')
	if firstAt < 0 || bytes.ContainsAny(user, "/?#[") || startsWithPort(afterUser) {
		return span{}, false
	}
	hostEnd := len(afterUser)
	if end := bytes.IndexAny(afterUser[firstAt:], "/?#"); end >= 0 {
		hostEnd = firstAt + end
	}
	start, length := len(user)+1, bytes.LastIndexByte(afterUser[:hostEnd], '@')
	return span{start, start + length}, length > 0
}

// startsWithPort tells "host:8080/@scope" from "user:password@host".
func startsWithPort(text []byte) bool {
	rest := bytes.TrimLeft(text, "0123456789")
	digits := len(text) - len(rest)
	return digits > 0 && digits <= 5 && bytes.IndexAny(rest, "/?#") == 0
}

var (
	// setting is NAME=VALUE, as in a URL's query, a PostgreSQL DSN or a flag; or "NAME": "VALUE", as in JSON.
	setting    = regexp.MustCompile(`([-\w]+)(?: *=|" *:) *(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^\s&;]+))`)
	escaped    = regexp.MustCompile(`\\(.)`)
	secretName = regexp.MustCompile(`(?i)password|passwd|passphrase|secret|token|credential|authorization|cookie|apikey|[-_](key|pass|pwd|auth)$|^(key|pass|auth|sig|signature)$`)
	pointsAway = regexp.MustCompile(`(?i)[-_](file|path|dir|url|name|id)$`)
)

// IsNamedAsSecret reports whether a variable, header or parameter of this name holds a secret by custom.
func IsNamedAsSecret(name string) bool {
	return secretName.MatchString(name) && !pointsAway.MatchString(name)
}

// Within returns the secrets that a text marks as such, as written and decoded: the passwords
// of its URLs, and the values of its settings that are named as secrets.
func Within(text string) (secrets []string) {
	for _, password := range findPasswords([]byte(text)) {
		secrets = append(secrets, text[password.start:password.end])
	}
	if strings.ContainsAny(text, `="`) {
		for _, match := range setting.FindAllStringSubmatch(text, -1) {
			if value := match[2] + match[3] + match[4]; IsNamedAsSecret(match[1]) {
				secrets = append(secrets, value, escaped.ReplaceAllString(value, "$1"))
			}
		}
	}
	for _, written := range secrets {
		if decoded, err := url.PathUnescape(written); err == nil {
			secrets = append(secrets, decoded)
		}
	}
	return secrets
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
