package app

import (
	"cmp"
	"os"
	"sync/atomic"

	"github.com/leadcron/leadcron/app/internal/httpapi"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/secret"
)

// secrets are those of a config, and the settings outside the jobs that follow a reload.
type secrets struct {
	// known are masked in the log and in all that runs leave behind.
	known  secret.Set
	access atomic.Pointer[httpapi.Access]
	// dsn is the one in use. setDSN is nil unless the backend has one.
	dsn    string
	setDSN func(dsn string) error
}

func (s *secrets) currentAccess() httpapi.Access { return *s.access.Load() }

// learn is called before any job of c can run. Commands inherit the environment, so its secrets count too.
func (s *secrets) learn(c *config.Config) {
	ofConfig := c.Secrets()
	s.known.Use(append(secret.InEnvironment(os.Environ()), ofConfig...))
	s.known.Withhold(secret.VariablesWithToken(os.Environ(), c.HTTP.Token, ofConfig))
}

// rotateSecrets takes over the anonymous rights of c, and its token and DSN where that
// is safe. It returns the config of the start, with the ones that are in use now.
func (s *setup) rotateSecrets(c *config.Config) *config.Config {
	before := s.secrets.currentAccess()
	// Losing the token would lock every operator out, or open a listener on loopback.
	access := httpapi.Access{Token: cmp.Or(c.HTTP.Token, before.Token), Anonymous: c.HTTP.Anonymous}
	s.secrets.access.Store(&access)
	if access.Token != before.Token {
		s.log.Info("the new http.token is in use")
	}
	if dsn := c.Leader.DSN; dsn != s.secrets.dsn && s.secrets.setDSN != nil {
		if err := s.secrets.setDSN(dsn); err != nil {
			s.log.Warn("the new leader.dsn is not in use", "err", err)
		} else {
			s.secrets.dsn = dsn
			s.log.Info("the new leader.dsn is in use for new connections")
		}
	}
	running := *s.config
	running.HTTP.Token, running.HTTP.Anonymous = access.Token, access.Anonymous
	running.Leader.DSN = s.secrets.dsn
	return &running
}
