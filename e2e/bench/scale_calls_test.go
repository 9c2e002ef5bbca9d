package bench

import (
	"fmt"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file times each call through Go, HTTP and the command line.

// BenchmarkScaleCalls takes the sizes that are too small for the phases of BenchmarkScale. Every job has a payload of 4 KiB, and has failed once.
func BenchmarkScaleCalls(b *testing.B) {
	d := startDatabase(b)
	for _, jobs := range []int{100, 10_000} {
		once := &phase{jobs: jobs, length: 2 * time.Second}
		s := &store{database: d, jobs: jobs, largeEvery: 1, failEvery: 1, phases: []*phase{once}}
		s.load()
		begins := s.skipTo(once)
		leader, follower := s.startWorker("leader"), s.startWorker("follower")
		time.Sleep(time.Until(begins.Add(4 * time.Second)))
		s.timeCalls(follower)
		follower.Stop(b)
		leader.Stop(b)
	}
}

// call is one thing that a user asks for, in each way that it has. i differs each time.
type call struct {
	name string
	inGo func(i int) error
	// route returns a method, a path and a body.
	route   func(i int) (string, string, string)
	command func(i int) []string
	// undo is nil, or follows each.
	undo func() error
}

func failed[T any](_ T, err error) error { return err }

func (s *store) calls() []call {
	ctx, control := s.b.Context(), s.control()
	job := func(i int) string { return s.nameOf(i * 7 % s.jobs) }
	owner := func(i int) string { return ownerOf(i * 70 % s.jobs) }
	get := func(path string) (string, string, string) { return http.MethodGet, "/api/v1/" + path, "" }
	page := func(name, state string) call {
		return call{name: name,
			inGo: func(i int) error {
				return failed(control.StatusPage(ctx, scheduler.StatusQuery{State: state, After: job(i), Limit: 100}))
			},
			route: func(i int) (string, string, string) {
				return get("status?limit=100&state=" + state + "&after=" + job(i))
			},
			command: func(i int) []string { return []string{"status", "-n", "100", "--state", state, "--after", job(i)} },
		}
	}
	return []call{
		{name: "a scrape, or the totals",
			inGo:  func(int) error { return failed(control.Summary(ctx)) },
			route: func(int) (string, string, string) { return http.MethodGet, "/metrics", "" },
		},
		page("a page of 100", "all"),
		page("the same of failing jobs", "failing"),
		{name: "one job",
			inGo:    func(i int) error { return failed(control.JobStatus(ctx, job(i))) },
			route:   func(i int) (string, string, string) { return get("jobs/" + job(i) + "/status") },
			command: func(i int) []string { return []string{"status", job(i)} },
		},
		{name: "one owner's jobs",
			inGo: func(i int) error {
				_, _, err := control.List(ctx, scheduler.ListQuery{Owner: owner(i)})
				return err
			},
			route:   func(i int) (string, string, string) { return get("jobs?owner=" + owner(i)) },
			command: func(i int) []string { return []string{"list", "--owner", owner(i)} },
		},
		{name: "100 failures of the history",
			inGo: func(int) error {
				return failed(control.HistoryPage(ctx, scheduler.HistoryQuery{Outcome: scheduler.Failed, Limit: 100}))
			},
			route:   func(int) (string, string, string) { return get("history/page?outcome=failed&limit=100") },
			command: func(int) []string { return []string{"history", "--outcome", "failed", "-n", "100"} },
		},
		{name: "a put",
			inGo: func(i int) error {
				return control.Put(ctx, scheduler.Spec{Name: fmt.Sprint("new-", i), Task: "report", Schedule: schedule.MustParse("@yearly")})
			},
			route: func(i int) (string, string, string) {
				return http.MethodPut, fmt.Sprint("/api/v1/jobs/new-", i), `{"task": "report", "schedule": "@yearly"}`
			},
			command: func(i int) []string {
				return []string{"put", fmt.Sprint("new-", i), "--task", "report", "--schedule", "@yearly"}
			},
		},
		{name: "`pause --all`",
			inGo:    func(int) error { return failed(control.PauseAll(ctx, scheduler.PauseOptions{})) },
			route:   func(int) (string, string, string) { return http.MethodPost, "/api/v1/pause?state=all", "" },
			command: func(int) []string { return []string{"pause", "--all"} },
			undo:    func() error { return failed(control.ResumeAll(ctx)) },
		},
	}
}

// timeCalls gives the median of three. The rounds are far enough apart that no answer comes from a replica's cache.
func (s *store) timeCalls(through *worker) {
	const rounds = 3
	calls, binary := s.calls(), daemon.Leadcron(s.b)
	times, i := make([][3]sample[time.Duration], len(calls)), 0
	for range rounds {
		for n, c := range calls {
			ways := []func() error{
				func() error { return c.inGo(i) },
				func() error {
					method, path, body := c.route(i)
					return failed(fetch(method, through.url+path, body))
				},
				func() error {
					out, err := exec.Command(binary, append(c.command(i), "-c", through.config)...).CombinedOutput()
					if err != nil {
						return fmt.Errorf("%w: %s", err, out)
					}
					return nil
				},
			}
			if c.command == nil {
				ways = ways[:2]
			}
			for way, do := range ways {
				i++
				began := time.Now()
				must(s.b, do())
				times[n][way] = append(times[n][way], time.Since(began))
				if c.undo != nil {
					must(s.b, c.undo())
				}
			}
		}
		time.Sleep(time.Second)
	}
	table(fmt.Sprint(s.jobs, " stored jobs"), "Go", "HTTP", "Command line")
	for n, c := range calls {
		cells := []string{c.name, "", "", ""}
		for way, sample := range times[n] {
			if len(sample) > 0 {
				cells[1+way] = show(sample.median())
			}
		}
		row(cells...)
	}
}
