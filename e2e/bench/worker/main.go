//go:build unix

// Worker is a replica for the benchmarks of many stored jobs. Its task "report" does nothing, and fails if its payload says so.
//
// It takes the path of its config, how far its clock is ahead, and an address. There, /starts gives what it has
// noted since the last call, as JSON, and /debug/pprof/ has its profiles.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"net/http"
	_ "net/http/pprof"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

// starts is what the worker has noted. Lateness counts the runs by the milliseconds that they were late.
type starts struct {
	Lateness map[int64]int
	// First is when the first run of its life began, on the real clock. CPU is all that it has used.
	First time.Time
	CPU   time.Duration
}

type notes struct {
	mu sync.Mutex
	starts
}

func (n *notes) add(lateness time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.Lateness[lateness.Milliseconds()]++
	if n.First.IsZero() {
		n.First = time.Now()
	}
}

func (n *notes) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are good ones
	n.mu.Lock()
	taken := starts{n.Lateness, n.First, time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
	n.Lateness = map[int64]int{}
	n.mu.Unlock()
	_ = json.NewEncoder(w).Encode(taken) // the client has gone
}

func main() {
	ahead, err := time.ParseDuration(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	now := func() time.Time { return time.Now().Add(ahead) }
	noted := &notes{starts: starts{Lateness: map[int64]int{}}}
	http.Handle("/starts", noted)
	go func() { log.Fatal(http.ListenAndServe(os.Args[3], nil)) }()

	errAsked := errors.New("the provider has answered 503")
	fx.New(app.Module, fx.NopLogger, app.ConfigFile(os.Args[1]),
		app.Logger(slog.New(slog.DiscardHandler)), // like the peers, it logs nothing
		app.Postgres(func(dsn, role string) (*leader.Backend, error) {
			b, err := postgres.New(dsn, role)
			if err == nil {
				backend.Unwrap(b).Clock = now
			}
			return b, err
		}),
		app.TaskFunc("report", func(_ context.Context, run scheduler.Run) error {
			noted.add(now().Sub(run.Tick))
			if strings.HasPrefix(run.Payload, "fail") {
				return errAsked
			}
			return nil
		}),
	).Run()
}
