package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Access says who may use the routes that are not open to all.
type Access struct {
	// Token gives every right. If it is empty, nobody may change anything.
	Token string
	// Anonymous has the rights of a request without the token. If it is nil there are none,
	// except that a listener on a loopback address lets anyone read while no token is set.
	Anonymous *[]string
}

const (
	howToGetIn = `set http.token and give it as a Bearer token or as the password, or let anyone read with http.anonymous: [read]`
	readRight  = "read"
)

// loopbackKey marks the context of a request to a listener that only this machine reaches.
type loopbackKey struct{}

// ListenerContext is the BaseContext of leadcron's own server. A handler that an application
// has mounted does not get it, since nothing is known of who can reach that.
func ListenerContext(listener net.Listener) context.Context {
	address, isTCP := listener.Addr().(*net.TCPAddr)
	return context.WithValue(context.Background(), loopbackKey{}, isTCP && address.IP.IsLoopback())
}

// reader lets through those who may read.
func (a *api) reader(next route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := a.Access().checkRead(w, r); err != nil {
			return err
		}
		return next(w, r)
	}
}

// probe is reader for a route that shows only who leads. That is open until a token is set.
func (a *api) probe(next route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if a.Access().Token == "" {
			return next(w, r)
		}
		return a.reader(next)(w, r)
	}
}

func (c Access) checkRead(w http.ResponseWriter, r *http.Request) error {
	_, password, _ := r.BasicAuth()
	onLoopback, _ := r.Context().Value(loopbackKey{}).(bool)
	openLocally := onLoopback && c.Token == "" && c.Anonymous == nil
	switch {
	case c.isToken(bearer(r)), c.isToken(password):
		return nil
	case c.Anonymous != nil && slices.Contains(*c.Anonymous, readRight):
		return nil
	case openLocally && isLocalHost(r.Host):
		return nil
	case openLocally:
		// Another site's page can reach this listener, by pointing its own name at 127.0.0.1.
		return refuse(http.StatusForbidden, "without a token, the address must be localhost or a loopback IP address, not %.100q: use one of those, or %s", r.Host, howToGetIn)
	case c.Token == "":
		// There is no Basic challenge, at which a browser would ask for a password that does not exist.
		w.Header().Set("WWW-Authenticate", `Bearer realm="leadcron"`)
		return refuse(http.StatusUnauthorized, "this replica has no token, and is closed to readers: %s", howToGetIn)
	}
	w.Header().Add("WWW-Authenticate", `Basic realm="leadcron", charset="UTF-8"`)
	w.Header().Add("WWW-Authenticate", `Bearer realm="leadcron"`)
	return refuse(http.StatusUnauthorized, "give http.token as a Bearer token, or as the password of any user name")
}

// isLocalHost reports whether a Host header has a name that no DNS server can give a meaning.
func isLocalHost(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

// writer takes no Basic password, since a browser would add that to the
// requests of other sites' pages.
func (a *api) writer(next route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		switch access := a.Access(); {
		case access.isToken(bearer(r)):
			return next(w, r)
		case access.Token == "":
			return refuse(http.StatusForbidden, "changes over HTTP are off, because http.token is not set")
		case r.Header.Get("X-Requested-With") == "leadcron-page":
			// At a 401, the browser would forget the password with which the page reads.
			return refuse(http.StatusForbidden, "the token is wrong")
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="leadcron"`)
		return refuse(http.StatusUnauthorized, "give http.token as a Bearer token")
	}
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// isToken compares digests, so that its time tells nothing of the token's length either.
func (c Access) isToken(given string) bool {
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(c.Token))
	return c.Token != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
