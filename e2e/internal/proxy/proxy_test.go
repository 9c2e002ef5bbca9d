package proxy_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/leadcron/leadcron/e2e/internal/proxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo proxies a server that returns each byte, and also reports it.
func echo(t *testing.T) (*proxy.Proxy, <-chan byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	received := make(chan byte, 16)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for b := make([]byte, 1); ; {
					if _, err := conn.Read(b); err != nil {
						return
					}
					received <- b[0]
					_, _ = conn.Write(b)
				}
			}()
		}
	}()
	return proxy.Start(t, listener.Addr().String()), received
}

func dial(t *testing.T, p *proxy.Proxy) net.Conn {
	conn, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func ping(conn net.Conn, patience time.Duration) error {
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func wantAnswer(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := ping(conn, time.Minute); err != nil {
		t.Fatal(err)
	}
}

func wantSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := ping(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v; want silence", err)
	}
}

func TestSwallowedTrafficReachesNobody(t *testing.T) {
	p, received := echo(t)
	p.Swallow()
	wantSilence(t, dial(t, p))
	if len(received) > 0 {
		t.Fatal("the server was reached")
	}
	p.Heal()
	wantAnswer(t, dial(t, p))
}

func TestSwallowedRepliesLetRequestsThrough(t *testing.T) {
	p, received := echo(t)
	p.SwallowReplies()
	wantSilence(t, dial(t, p))
	<-received
}

func TestDelayHoldsTrafficBack(t *testing.T) {
	p, _ := echo(t)
	p.Delay(time.Hour)
	wantSilence(t, dial(t, p))
	p.Delay(time.Millisecond)
	wantAnswer(t, dial(t, p))
}

func TestCutClosesOldAndNewConnections(t *testing.T) {
	p, _ := echo(t)
	old := dial(t, p)
	wantAnswer(t, old)
	p.Cut()
	for _, conn := range []net.Conn{old, dial(t, p)} {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v; want a closed connection", err)
		}
	}
	p.Heal()
	wantAnswer(t, dial(t, p))
}
