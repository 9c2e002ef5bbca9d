// Package proxy is a TCP proxy on loopback that plays a bad network.
package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy passes traffic to one server until it is told otherwise. Each fault
// replaces the one before.
type Proxy struct {
	target   string
	listener net.Listener
	wg       sync.WaitGroup
	accepted atomic.Int64

	mu    sync.Mutex
	fault fault
	open  context.Context // ends the present connections
	drop  context.CancelFunc
}

type fault struct {
	swallowRequests, swallowReplies, refuse bool
	delay                                   time.Duration
}

// Start listens for a test, and forwards to the host and port in target.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := Listen(target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Listen is Start for a caller that calls Close itself.
func Listen(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: target, listener: listener}
	p.open, p.drop = context.WithCancel(context.Background())
	p.wg.Go(p.accept)
	return p, nil
}

// Addr is the host and port for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Connections counts those that clients have opened.
func (p *Proxy) Connections() int { return int(p.accepted.Load()) }

// Swallow discards all traffic and closes nothing. A stream that has lost bytes
// stays silent for good, as behind a NAT that forgot it: clients must dial again.
func (p *Proxy) Swallow() { p.set(fault{swallowRequests: true, swallowReplies: true}) }

// SwallowReplies is Swallow for the server's traffic only, so writes land unconfirmed.
func (p *Proxy) SwallowReplies() { p.set(fault{swallowReplies: true}) }

// Delay holds back all traffic for d in each direction.
func (p *Proxy) Delay(d time.Duration) { p.set(fault{delay: d}) }

// Cut closes every connection, and each new one at once.
func (p *Proxy) Cut() {
	p.set(fault{refuse: true})
	p.Drop()
}

// Heal passes traffic again.
func (p *Proxy) Heal() { p.set(fault{}) }

// Drop closes the present connections only.
func (p *Proxy) Drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
	p.open, p.drop = context.WithCancel(context.Background())
}

// Close ends the proxy and waits for its goroutines.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Cut()
	p.wg.Wait()
}

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
}

func (p *Proxy) state() (context.Context, fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open, p.fault
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.accepted.Add(1)
		p.wg.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	ctx, f := p.state()
	if f.refuse {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { client.Close(); server.Close() })()

	var wg sync.WaitGroup
	wg.Go(func() { p.pipe(ctx, client, server, func(f fault) bool { return f.swallowRequests }) })
	p.pipe(ctx, server, client, func(f fault) bool { return f.swallowReplies })
	wg.Wait()
}

// pipe copies one direction, and passes on its end unless that is swallowed too.
func (p *Proxy) pipe(ctx context.Context, from, to net.Conn, swallowed func(fault) bool) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 256)
	lost := false
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			_, f := p.state()
			if lost = lost || swallowed(f); !lost && n > 0 {
				chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(f.delay)}
			}
			if err != nil {
				return
			}
		}
	}()
	for c := range chunks {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(c.due)):
			if _, err := to.Write(c.data); err != nil {
				from.Close()
			}
		}
	}
	if !lost {
		to.Close()
	}
}
