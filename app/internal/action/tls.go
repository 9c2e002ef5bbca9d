package action

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/textfile"
)

// transportFor returns the transport with r's own authorities and certificate. It
// reads their files at each call, so a request follows a rotation.
func transportFor(r config.Request) (*http.Transport, error) {
	if r.CAFile == "" && r.CertFile == "" {
		return transport, nil
	}
	own := transport.Clone()
	if own.TLSClientConfig == nil {
		own.TLSClientConfig = &tls.Config{}
	}
	if r.CAFile != "" {
		pem, err := readPEM("ca-file", r.CAFile)
		if err != nil {
			return nil, err
		}
		own.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !own.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca-file %s has no certificate in PEM form", r.CAFile)
		}
	}
	if r.CertFile != "" {
		pair, err := readKeyPair(r)
		if err != nil {
			return nil, err
		}
		own.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return own, nil
}

func readKeyPair(r config.Request) (tls.Certificate, error) {
	cert, err := readPEM("cert-file", r.CertFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM("key-file", r.KeyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("cert-file and key-file: %w", err)
	}
	return pair, nil
}

// readPEM decodes a file as the config's check of it does.
func readPEM(key, path string) ([]byte, error) {
	data, err := textfile.ReadRegular(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return []byte(text), nil
}
