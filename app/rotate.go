package app

import (
	"sync/atomic"

	"github.com/leadcron/leadcron/config"
)

// secrets are the settings outside the jobs that follow a reload.
type secrets struct {
	token atomic.Pointer[string]
	// dsn is the one in use. setDSN is nil unless the backend has one.
	dsn    string
	setDSN func(dsn string) error
}

func (s *secrets) currentToken() string { return *s.token.Load() }

// rotateSecrets takes over the token and the DSN of c where that is safe. It
// returns the config of the start, with the ones that are in use now.
func (s *setup) rotateSecrets(c *config.Config) *config.Config {
	// Losing the token would open the API to every reader.
	if token := c.HTTP.Token; token != "" && token != s.secrets.currentToken() {
		s.secrets.token.Store(&token)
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
	running.HTTP.Token, running.Leader.DSN = s.secrets.currentToken(), s.secrets.dsn
	return &running
}
