package leader

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/leadcron/leadcron/internal/defaults"
)

const maxIdentity = 253 // a pod name's

// Config tunes an [Elector]. The zero value is ready to use.
type Config struct {
	// Identity names this replica; in Kubernetes, give the pod's name. The
	// default is the host name and the process ID. Two processes with one
	// identity never both lead.
	Identity string

	// LeaseDuration is how long others wait after the last renewal that they
	// saw. The default is 15 s.
	LeaseDuration time.Duration
	// RenewDeadline is how long a term outlasts its last renewal. Work has the
	// rest of the lease in which to stop. The default is 10 s.
	RenewDeadline time.Duration
	// RetryPeriod is the time between renewals. The default is 2 s.
	RetryPeriod time.Duration
	// UpdatePeriod is about how long a watch may be silent before it is made anew.
	// The default is 60 s.
	UpdatePeriod time.Duration

	// YieldBackoff is how long a replica sits out after it yields. The default
	// is 3 s; a negative value is none.
	YieldBackoff time.Duration
	// ShutdownGrace is how long held work may go on in a planned handover. The
	// default is 10 s; a negative value is none.
	ShutdownGrace time.Duration

	// PublishFailedEvents turns on [OnFailedToAcquire].
	PublishFailedEvents bool

	// Balancer, unless it is nil, spreads this role and those of its other Electors over the replicas.
	Balancer *Balancer

	// Log defaults to [slog.Default]. Lines reach it through a queue, so a log
	// that stalls holds up no renewal or handover.
	Log *slog.Logger
}

func (c *Config) complete() error {
	if c.Identity == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("no identity is given, and there is no host name: %w", err)
		}
		c.Identity = fmt.Sprintf("%s_%d", host, os.Getpid())
	}
	c.LeaseDuration = cmp.Or(c.LeaseDuration, defaults.LeaseDuration)
	c.RenewDeadline = cmp.Or(c.RenewDeadline, defaults.RenewDeadline)
	c.RetryPeriod = cmp.Or(c.RetryPeriod, defaults.RetryPeriod)
	c.UpdatePeriod = cmp.Or(c.UpdatePeriod, defaults.UpdatePeriod)
	c.YieldBackoff = max(0, cmp.Or(c.YieldBackoff, defaults.YieldBackoff))
	c.ShutdownGrace = max(0, cmp.Or(c.ShutdownGrace, defaults.ShutdownGrace))
	c.Log = cmp.Or(c.Log, slog.Default())

	var errs []error
	if len(c.Identity) > maxIdentity || strings.TrimSpace(c.Identity) != c.Identity ||
		strings.ContainsFunc(c.Identity, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		errs = append(errs, fmt.Errorf("identity %.80q must be at most %d bytes of printable text, with no space at either end", c.Identity, maxIdentity))
	}
	if c.RetryPeriod < 0 || c.RetryPeriod >= c.RenewDeadline || c.RenewDeadline >= c.LeaseDuration {
		errs = append(errs, fmt.Errorf("want 0 < retry period (%v) < renew deadline (%v) < lease duration (%v)", c.RetryPeriod, c.RenewDeadline, c.LeaseDuration))
	}
	if c.UpdatePeriod < 0 {
		errs = append(errs, fmt.Errorf("the update period %v is negative", c.UpdatePeriod))
	}
	return errors.Join(errs...)
}
