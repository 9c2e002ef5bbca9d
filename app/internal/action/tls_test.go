package action

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

func writePEM(t *testing.T, path, kind string, der []byte) {
	t.Helper()
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
}

// issue writes a certificate that signs itself, and its key.
func issue(t *testing.T, name, certFile, keyFile string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	writePEM(t, certFile, "CERTIFICATE", cert)
	writePEM(t, keyFile, "PRIVATE KEY", key)
}

func TestRequestUsesItsOwnAuthorityAndCertificateAsTheyAreNow(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		clients := make(chan string, 10)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			clients <- r.TLS.PeerCertificates[0].Subject.CommonName
		}))
		server.EnableHTTP2, server.TLS = http2, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()

		dir := t.TempDir()
		r := config.Request{
			URL: server.URL, Method: "POST",
			CAFile: filepath.Join(dir, "ca"), CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key"),
		}
		job := HTTP(r, false)
		wantError := func(err error, want string) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		writePEM(t, r.CAFile, "CERTIFICATE", server.Certificate().Raw)
		for _, name := range []string{"first", "second"} {
			issue(t, name, r.CertFile, r.KeyFile)
			if err := job(t.Context(), scheduler.Run{}); err != nil {
				t.Fatal(err)
			}
			if got := <-clients; got != name {
				t.Errorf("the server saw %s, want %s", got, name)
			}
		}
		other := HTTP(config.Request{URL: server.URL, Method: "POST"}, false)
		wantError(other(t.Context(), scheduler.Run{}), "failed to verify certificate")

		issue(t, "stranger", r.CAFile, filepath.Join(dir, "other key"))
		wantError(job(t.Context(), scheduler.Run{}), "failed to verify certificate")
		issue(t, "half rotated", r.CertFile, filepath.Join(dir, "other key"))
		wantError(job(t.Context(), scheduler.Run{}), "cert-file and key-file")
	}
}
