package config

import (
	"net"
	"net/textproto"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

func (h *HTTP) keys() []key {
	return []key{
		{
			name:      "listen",
			field:     plain(&h.Listen, textKind(readListen), ""),
			meaning:   "`host:port`, or `:8080` for every interface",
			otherwise: "no listener",
		},
		{
			name:    "token",
			field:   plain(&h.Token, textKind(readToken), ""),
			meaning: "Gives every right on the status page and the API. Without one, requests that change something are refused",
		},
		{
			name:      "anonymous",
			field:     pointer(&h.Anonymous, kind[[]string]{listForm, readRights, showItself[[]string]}, nil),
			meaning:   "The rights of a request without the token: `[read]` or `[]`. Readers see payloads, output and errors",
			otherwise: "none; `[read]` on a loopback address with no token set",
		},
	}
}

func readListen(v value) string {
	address := v.text()
	_, port, err := net.SplitHostPort(address)
	if address != "" && (err != nil || !isPort(port)) {
		v.fail(`%s is not host:port, such as "127.0.0.1:8080", or ":8080" for every interface`, v.quote(address))
	}
	return address
}

func readToken(v value) string {
	if v.node != nil && !v.isSet() {
		v.warn("no token is set; one that starts with '#' needs quotes")
	}
	return v.headerValue()
}

func readRights(v value) *[]string {
	if !v.isSet() {
		return nil
	}
	rights := []string{}
	for _, item := range v.items() {
		rights = append(rights, item.word("read"))
	}
	return &rights
}

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

func (r *Request) keys() []key {
	return append([]key{
		{
			name:    "url",
			field:   field{form: textForm, read: r.readURL, show: func() any { return r.URL }},
			meaning: "Required; `http://` or `https://`. A user and password in it are sent as Basic authentication. Redirects are not followed",
		},
		{
			name:    "method",
			field:   plain(&r.Method, wordKind("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"), "POST"),
			meaning: "The request's method",
		},
		{
			name:    "headers",
			field:   textByName(&r.Headers, readHeaders),
			meaning: "Headers to send. They override leadcron's own",
		},
		{
			name:    "body",
			field:   plain(&r.Body, textKind(readBody), ""),
			meaning: "The request's body. If it is JSON, `Content-Type` defaults to `application/json`",
		},
	}, r.tlsKeys()...)
}

func readRequest(v value) *Request {
	s := v.section(requestKeys)
	if !s.get("url").isSet() && s.isMapping() {
		s.fail("the request has no url")
	}
	r := &Request{}
	keys := r.keys()
	applyDefaults(keys)
	s.read(keys)
	checkTLS(s, r)
	return r
}

func readBody(v value) string {
	body, _ := v.verbatim()
	return body
}

// httpToken is the form of a header's name.
var httpToken = regexp.MustCompile("^[-\\w!#$%&'*+.^`|~]+$")

func readHeaders(v value) map[string]string {
	var headers map[string]string
	for _, e := range v.entries(strings.ToLower, "Content-Type: application/json") {
		if !httpToken.MatchString(e.name) {
			e.key.fail("%s is not a header's name: write Name: value", quote(shownKey(e.name)))
			continue
		}
		if headers == nil {
			headers = map[string]string{}
		}
		e.value.refuseNullWord()
		headers[textproto.CanonicalMIMEHeaderKey(e.name)] = e.value.headerValue()
	}
	return headers
}

func (r *Request) readURL(v value) {
	text, ok := v.trimmed()
	if !ok {
		return
	}
	// The URL may hold a secret, and so may the error of url.Parse.
	switch u, err := url.Parse(text); {
	case err != nil, strings.ContainsFunc(text, unicode.IsSpace), u.Port() != "" && !isPort(u.Port()):
		v.fail("this is not a valid URL: check its host and port, and percent-encode spaces and the special characters of a password")
	case u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		v.fail("want a URL that starts with http:// or https:// and a host")
	default:
		r.URL = text
		r.expandedPath = text != v.node.Value && !strings.Contains(v.node.Value, u.EscapedPath())
	}
}

func (v value) headerValue() string {
	s := v.text()
	if strings.ContainsFunc(s, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		v.fail("an HTTP header cannot hold a line break or another control character")
	}
	return s
}
