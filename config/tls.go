package config

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
)

func (r *Request) tlsKeys() []key {
	return []key{
		{
			name:      "ca-file",
			field:     plain(&r.CAFile, pathKind, ""),
			meaning:   "A PEM file with the only authorities to trust for this request, relative to the config file",
			otherwise: "the system's",
		},
		{
			name:    "cert-file",
			field:   plain(&r.CertFile, pathKind, ""),
			meaning: "A PEM file with the client certificate to present. It needs `key-file`",
		},
		{
			name:    "key-file",
			field:   plain(&r.KeyFile, pathKind, ""),
			meaning: "A PEM file with that certificate's private key, not encrypted",
		},
	}
}

// checkTLS finds at the load what would otherwise fail each run.
func checkTLS(s section, r *Request) {
	if r.CAFile == "" && r.CertFile == "" && r.KeyFile == "" {
		return
	}
	if strings.HasPrefix(strings.ToLower(r.URL), "http:") {
		s.first("ca-file", "cert-file", "key-file").fail("it needs a url that starts with https://")
	}
	if s.get("cert-file").isBlank() != s.get("key-file").isBlank() {
		s.first("cert-file", "key-file").fail("cert-file and key-file go together; they may name the same file")
	}
	if pem, ok := readPEM(s.get("ca-file"), r.CAFile); ok && !x509.NewCertPool().AppendCertsFromPEM(pem) {
		s.get("ca-file").fail("%.250q has no certificate in PEM form", r.CAFile)
	}
	cert, hasCert := readPEM(s.get("cert-file"), r.CertFile)
	key, hasKey := readPEM(s.get("key-file"), r.KeyFile)
	if !hasCert || !hasKey {
		return
	}
	s.p.filledSecrets[string(key)] = true
	if _, err := tls.X509KeyPair(cert, key); err != nil {
		s.get("cert-file").fail("cert-file and key-file are not a certificate and its key: %.300s", err)
	}
}

func readPEM(v value, path string) (_ []byte, ok bool) {
	if path == "" {
		return nil, false
	}
	text, err := v.p.fileText(path)
	if err != nil {
		v.failUnlessAbsent(err)
	}
	return []byte(text), err == nil
}
