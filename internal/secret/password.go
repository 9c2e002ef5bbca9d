package secret

import "bytes"

// This file finds the passwords of URLs.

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
