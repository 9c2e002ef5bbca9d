package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// reader lets through all who have the token, or everyone if none is set.
func (a *api) reader(next route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if _, password, _ := r.BasicAuth(); a.Token() == "" || a.isToken(bearer(r)) || a.isToken(password) {
			return next(w, r)
		}
		w.Header().Add("WWW-Authenticate", `Basic realm="leadcron", charset="UTF-8"`)
		w.Header().Add("WWW-Authenticate", `Bearer realm="leadcron"`)
		return refuse(http.StatusUnauthorized, "give http.token as a Bearer token, or as the password of any user name")
	}
}

// writer takes no Basic password, since a browser would add that to the
// requests of other sites' pages.
func (a *api) writer(next route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		switch {
		case a.Token() == "":
			return refuse(http.StatusForbidden, "changes over HTTP are off, because http.token is not set")
		case !a.isToken(bearer(r)) && r.Header.Get("X-Requested-With") == "leadcron-page":
			// At a 401, the browser would forget the password with which the page reads.
			return refuse(http.StatusForbidden, "the token is wrong")
		case !a.isToken(bearer(r)):
			w.Header().Set("WWW-Authenticate", `Bearer realm="leadcron"`)
			return refuse(http.StatusUnauthorized, "give http.token as a Bearer token")
		}
		return next(w, r)
	}
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// isToken compares digests, so that its time tells nothing of the token's length either.
func (a *api) isToken(given string) bool {
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(a.Token()))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
