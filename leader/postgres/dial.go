package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// headStart is how long one address is tried alone before the next is tried too.
	headStart = 250 * time.Millisecond
	// askAgainPeriod is how often the addresses that have refused are tried
	// again, while another is silent. One may be a standby about to be promoted.
	askAgainPeriod = time.Second
)

// access is what a caller needs of a connection.
type access int

const (
	// writing needs a server that takes writes.
	writing access = iota
	// reading prefers such a server, but makes do with a read-only one.
	reading
)

// dialer finds the primary among the hosts of a DSN. It tries them side by
// side, so a silent one takes no time from the others.
type dialer struct {
	dsn         atomic.Pointer[string]
	credentials func(ctx context.Context, address string) (user, password string, err error)

	mu sync.Mutex
	// primary is the address of the last writable connection, or empty. It is
	// tried first, or last if a request to it has timed out since.
	primary  string
	timedOut bool
	// current ends when primary changes.
	current   context.Context
	supersede context.CancelFunc
}

// setDSN gives the connections from now on other credentials and settings. It
// refuses a DSN that could lead to other tables, where a second leader could be.
func (d *dialer) setDSN(dsn string, first *settings) error {
	next, err := parseDSN(dsn)
	if err != nil {
		return err
	}
	if !next.samePlaceAs(first) {
		return fmt.Errorf("it names %s, and a change of hosts, database or search path needs a restart", next.location(next.schema))
	}
	d.dsn.Store(&dsn)
	return nil
}

// target is a host, and one of its IP addresses once they have been looked up.
type target struct {
	host host
	ip   string
}

// outcome is the end of one try. It has a connection, further targets or an error.
type outcome struct {
	target target
	conn   *conn
	ips    []target
	err    error
}

// connect returns the first writable connection that it can make. It fails
// once no try is under way, or ctx has ended.
func (d *dialer) connect(ctx context.Context, need access) (*conn, error) {
	settings, err := parseDSN(*d.dsn.Load())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &search{
		try:      func(t target) outcome { return d.try(ctx, settings, t) },
		outcomes: make(chan outcome),
		waiting:  d.inOrder(settings.hosts()),
		faults:   map[string]error{},
	}
	c, err := s.run(ctx, need)
	if err != nil {
		return nil, err
	}
	if c.writable {
		c.current = d.foundPrimary(c.address)
	}
	return c, nil
}

func (d *dialer) inOrder(hosts []host) (targets []target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	first := slices.IndexFunc(hosts, func(h host) bool { return h.String() == d.primary })
	if first < 0 {
		first = 0
	} else if d.timedOut {
		first++
	}
	for _, h := range slices.Concat(hosts[first:], hosts[:first]) {
		targets = append(targets, target{host: h})
	}
	return targets
}

// foundPrimary returns a context that ends when another address is found to be the primary.
func (d *dialer) foundPrimary(address string) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timedOut = false
	if address == d.primary {
		return d.current
	}
	if d.supersede != nil {
		d.supersede()
	}
	d.primary = address
	d.current, d.supersede = context.WithCancel(context.Background())
	return d.current
}

// noteTimeout lets the other hosts go first next time. A primary that was
// replaced and has lost its standby still accepts connections, but no commit ends.
func (d *dialer) noteTimeout(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if address == d.primary {
		d.timedOut = true
	}
}

// try looks up a target's name, or else connects to it.
func (d *dialer) try(ctx context.Context, settings *settings, t target) outcome {
	o := outcome{target: t}
	if network, _ := pgconn.NetworkAddress(t.host.name, t.host.port); network == "unix" || t.ip != "" {
		o.conn, o.err = d.open(ctx, settings, t)
		return o
	}
	ips := settings.addresses[t.host.String()]
	if ips == nil {
		ips, o.err = settings.LookupFunc(ctx, t.host.name)
	}
	for _, ip := range ips {
		o.ips = append(o.ips, target{t.host, ip})
	}
	return o
}

func (d *dialer) open(ctx context.Context, settings *settings, t target) (*conn, error) {
	// Config.Copy would clone each tls.Config, and pgconn finds a client
	// certificate by the pointers that are in t.host.ways.
	config := *settings.Config
	config.Host, config.Port = t.host.name, t.host.port
	config.TLSConfig, config.Fallbacks = t.host.ways[0].TLSConfig, t.host.ways[1:]
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{t.ip}, nil }
	config.Password = settings.passwordFor(t.host)
	if d.credentials != nil {
		user, password, err := d.credentials(ctx, t.host.String())
		if err != nil {
			return nil, fmt.Errorf("cannot get the credentials for %v: %w", t.host, err)
		}
		config.User = cmp.Or(user, config.User)
		config.Password = cmp.Or(password, config.Password)
	}
	return openConn(ctx, &config, t.host.String())
}

// search is one call of connect.
type search struct {
	try      func(target) outcome
	outcomes chan outcome

	// Each target is waiting, under way or refused.
	waiting  []target
	underWay int
	refused  []target

	// faults has the latest error of each target.
	faults map[string]error
	// readOnly is a connection to fall back on, or nil.
	readOnly *conn
}

func (s *search) run(ctx context.Context, need access) (*conn, error) {
	defer s.abandon()
	askAgain := time.NewTicker(askAgainPeriod)
	defer askAgain.Stop()
	for len(s.waiting) > 0 || s.underWay > 0 {
		s.startNext()
		select {
		case o := <-s.outcomes:
			s.underWay--
			if o.conn != nil && o.conn.writable {
				return o.conn, nil
			}
			s.note(o, need)
		case <-time.After(headStart):
		case <-askAgain.C:
			if s.readOnly != nil {
				return s.takeReadOnly(), nil
			}
			s.waiting = append(s.waiting, s.refused...)
			s.refused = nil
		case <-ctx.Done():
			return nil, errors.Join(fmt.Errorf("no server that takes writes has answered: %w", ctx.Err()), s.fault())
		}
	}
	if s.readOnly != nil {
		return s.takeReadOnly(), nil
	}
	return nil, cmp.Or(s.fault(), errors.New("the DSN's hosts have no address"))
}

func (s *search) startNext() {
	if len(s.waiting) == 0 {
		return
	}
	next := s.waiting[0]
	s.waiting = s.waiting[1:]
	s.underWay++
	go func() { s.outcomes <- s.try(next) }()
}

// note takes an outcome that does not end the search.
func (s *search) note(o outcome, need access) {
	switch {
	case o.conn != nil && need == reading && s.readOnly == nil:
		s.readOnly = o.conn
	case o.conn != nil:
		o.conn.close()
		s.refuse(o.target, fmt.Errorf("%v: %w", o.target.host, errReadOnly))
	case o.err != nil:
		s.refuse(o.target, o.err)
	default:
		s.waiting = append(o.ips, s.waiting...)
	}
}

func (s *search) refuse(t target, err error) {
	s.refused = append(s.refused, t)
	s.faults[t.host.String()+" "+t.ip] = err
}

func (s *search) fault() error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		faults = append(faults, s.faults[name])
	}
	return errors.Join(faults...)
}

func (s *search) takeReadOnly() *conn {
	c := s.readOnly
	s.readOnly = nil
	return c
}

// abandon closes the connections that the search has not returned, including
// those of the tries that are still under way.
func (s *search) abandon() {
	if s.readOnly != nil {
		s.readOnly.close()
	}
	for range s.underWay {
		go func() {
			if late := <-s.outcomes; late.conn != nil {
				late.conn.close()
			}
		}()
	}
}
