package config

import (
	"cmp"
	"net"
	"net/textproto"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

func readHTTP(v value, h *HTTP) {
	s := v.section(httpKeys)
	if h.Listen = s.get("listen").text(); h.Listen != "" {
		if _, port, err := net.SplitHostPort(h.Listen); err != nil || !isPort(port) {
			s.get("listen").fail(`%s is not host:port, such as "127.0.0.1:8080", or ":8080" for every interface`, quote(h.Listen))
		}
	}
	token := s.get("token")
	h.Token = token.headerValue()
	if token.node != nil && !token.isSet() {
		token.warn("no token is set; one that starts with '#' needs quotes")
	}
}

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

// httpToken is the form of a header's name.
var httpToken = regexp.MustCompile("^[-\\w!#$%&'*+.^`|~]+$")

func readRequest(v value) *Request {
	s := v.section(requestKeys)
	r := &Request{}
	readURL(s, r)
	r.Method = cmp.Or(s.get("method").word("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"), "POST")
	r.Body, _ = s.get("body").verbatim()
	for _, e := range s.get("headers").entries(strings.ToLower, "Content-Type: application/json") {
		if !httpToken.MatchString(e.name) {
			e.key.fail("%s is not a header's name: write Name: value", quote(shownKey(e.name)))
			continue
		}
		if r.Headers == nil {
			r.Headers = map[string]string{}
		}
		e.value.refuseNullWord()
		r.Headers[textproto.CanonicalMIMEHeaderKey(e.name)] = e.value.headerValue()
	}
	return r
}

func readURL(s section, r *Request) {
	v := s.get("url")
	if !v.isSet() && s.isMapping() {
		s.fail("the request has no url")
	}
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
