package postgres_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	tenants     = 5000
	reportLimit = 20
)

// reportService is what the tenants' runs call.
type reportService struct {
	mu     sync.Mutex
	starts map[string]int
	// going counts the calls of each replica. most is their highest sum, without a replica that was killed.
	going          map[string]int
	most           int
	latest, killed string
}

func (s *reportService) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	replica := r.Header.Get("Leadcron-Identity")
	s.mu.Lock()
	s.starts[r.Header.Get("Leadcron-Job")]++
	s.going[replica]++
	s.latest = replica
	all := -s.going[s.killed]
	for _, n := range s.going {
		all += n
	}
	s.most = max(s.most, all)
	s.mu.Unlock()

	time.Sleep(20 * time.Millisecond) // the work
	s.mu.Lock()
	defer s.mu.Unlock()
	s.going[replica]--
}

// awaitStarts returns the replica that has called last.
func (s *reportService) awaitStarts(t *testing.T, n int) (replica string) {
	t.Helper()
	daemon.Eventually(t, fmt.Sprint(n, " reports"), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		replica = s.latest
		return len(s.starts) >= n
	})
	return replica
}

// putReports gives each tenant a daily schedule in a zone, so that all are due at one instant.
func putReports(t *testing.T, due time.Time, through ...string) {
	t.Helper()
	zones := []string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Adelaide"}
	var callers errgroup.Group
	callers.SetLimit(32)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	defer client.CloseIdleConnections()
	for i := range tenants {
		zone, err := time.LoadLocation(zones[i%len(zones)])
		must(t, err)
		body := fmt.Sprintf(`{"task": "report", "schedule": "%s * * *", "zone": "%s"}`, due.In(zone).Format("5 4 15"), zone)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, fmt.Sprint("http://", through[i%len(through)], "/api/v1/jobs/report-", i), strings.NewReader(body))
		must(t, err)
		request.Header.Set("Authorization", "Bearer opensesame")
		callers.Go(func() error {
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s gives %s", request.URL, response.Status)
			}
			return nil
		})
	}
	must(t, callers.Wait())
	if time.Now().After(due) {
		t.Fatal("the tick has passed before all jobs were put")
	}
}

func TestFiveThousandReportsGoThroughARollingRestartAndAKill(t *testing.T) {
	t.Parallel()
	service := &reportService{starts: map[string]int{}, going: map[string]int{}}
	server := httptest.NewServer(service)
	defer server.Close()
	p := newPlace(t, pgserver.Start(t))
	config := daemon.WriteConfig(t, t.TempDir(), fmt.Sprintf(`
leader: {role: world, backend: postgres, dsn: %q}
http: {listen: "127.0.0.1:0", token: opensesame}
groups: {database: {max-concurrent: %d}}
tasks: {report: {group: database, http: {url: %q}}}`, p.dsn(), reportLimit, server.URL))

	fleet := map[string]*daemon.Process{}
	start := func(identity string) (address string) {
		fleet[identity] = daemon.Start(t, config, identity)
		return fleet[identity].Await(t, `"listening"`).Str("address")
	}
	start("a")
	fleet["a"].Await(t, "leadership granted")
	putReports(t, time.Now().Add(40*time.Second), start("b"), start("c"))

	for i, old := range []string{"a", "b", "c"} {
		service.awaitStarts(t, (i+1)*tenants/8)
		start("new-" + old)
		fleet[old].Stop(t)
	}
	backend, err := postgres.New(p.dsn(), "world")
	must(t, err)
	defer backend.Close()
	outcomes := func() (succeeded, interrupted int64) {
		status, err := scheduler.NewControl(backend).Status(t.Context())
		must(t, err)
		for _, job := range status.Jobs {
			succeeded += job.Counts[scheduler.Succeeded]
			interrupted += job.Counts[scheduler.Interrupted]
		}
		return succeeded, interrupted
	}
	if _, interrupted := outcomes(); interrupted > 0 {
		t.Errorf("the restarts have interrupted %d runs", interrupted)
	}

	leader := service.awaitStarts(t, tenants*3/4)
	service.mu.Lock()
	service.killed = leader
	service.mu.Unlock()
	fleet[leader].Kill()
	service.awaitStarts(t, tenants-reportLimit)
	var succeeded, interrupted int64
	daemon.Eventually(t, "all results", func() bool {
		succeeded, interrupted = outcomes()
		return succeeded+interrupted == tenants
	})

	service.mu.Lock()
	defer service.mu.Unlock()
	t.Logf("%d succeeded, %d were interrupted, at most %d ran at once", succeeded, interrupted, service.most)
	if interrupted > reportLimit || service.most > reportLimit || int64(len(service.starts)) < succeeded {
		t.Errorf("%d reports have started", len(service.starts))
	}
	for job, starts := range service.starts {
		if starts != 1 {
			t.Errorf("%s has started %d times", job, starts)
		}
	}
}
