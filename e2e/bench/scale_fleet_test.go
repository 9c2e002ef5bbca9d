package bench

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file is a store with many jobs, and the processes that run them.

// phase is a time in which some of the jobs are due, each once: evenly spread, or all together if it has no length.
type phase struct {
	jobs   int
	length time.Duration
	// begins is on the replicas' clock, which is set ahead so that the phase begins when it is wanted.
	begins time.Time
}

func atRate(perSecond int, length time.Duration) *phase {
	return &phase{jobs: perSecond * int(length.Seconds()), length: length}
}

// store has jobs whose names, due times and order of storing have nothing to do with each other.
type store struct {
	database
	jobs int
	// largeEvery and failEvery say which jobs have a payload of 4 KiB, and which fail. 0 is none.
	largeEvery, failEvery int
	// Jobs that are in no phase are not due.
	phases []*phase
	// period, unless it is zero, makes all jobs due once in each, in place of phases.
	period time.Duration
	ahead  time.Duration
}

const scaleToken = "a-token-for-the-benchmark"

// scatter gives each number below n another.
func scatter(i, prime, n int) int { return i * prime % n }

func (s *store) nameOf(i int) string {
	return fmt.Sprintf("customer-%08d.report", scatter(i, 32_452_843, s.jobs))
}

// ownerOf gives ten jobs the same one.
func ownerOf(i int) string { return fmt.Sprint("owner-", i/10) }

func (s *store) specOf(i int, now time.Time, dice *rand.ChaCha8) scheduler.Spec {
	const month = 30 * 24 * time.Hour
	ticks, place := schedule.FixedRate(month).WithInitialDelay(month), scatter(i, 15_485_863, s.jobs)
	for _, p := range s.phases {
		if place >= 0 && place < p.jobs {
			ticks = schedule.FixedRate(month).WithInitialDelay(p.begins.Add(p.length / time.Duration(p.jobs) * time.Duration(place)).Sub(now).Truncate(time.Millisecond))
			if p.length == 0 {
				ticks = schedule.MustParse(p.begins.UTC().Format("TZ=UTC 5 4 15 2 1 *"))
			}
		}
		place -= p.jobs
	}
	if s.period > 0 {
		offset := s.period / time.Duration(s.jobs) * time.Duration(place)
		ticks = schedule.FixedRate(s.period).WithInitialDelay((time.Minute + offset - time.Duration(now.UnixNano())%s.period).Truncate(time.Millisecond) + s.period)
	}
	spec := scheduler.Spec{Name: s.nameOf(i), Task: "report", Schedule: ticks, Owner: ownerOf(i)}
	if s.failEvery > 0 && i%s.failEvery == 0 {
		spec.Payload = "fail"
	}
	if s.largeEvery > 0 && i%s.largeEvery == 0 {
		random := make([]byte, scheduler.MaxPayload)
		_, _ = dice.Read(random) // it never fails
		spec.Payload = (spec.Payload + base64.StdEncoding.EncodeToString(random))[:scheduler.MaxPayload]
	}
	return spec
}

// load stores the jobs from two callers, and returns how many that were a second.
func (s *store) load() int {
	const part, callers = 10_000, 2
	s.reset()
	s.ahead = 0
	for i, p := range s.phases {
		p.begins = time.Now().Add(time.Duration(i+2) * time.Hour).Truncate(time.Second)
	}
	leader := s.startWorker("loader")
	defer leader.Stop(s.b)
	control, began := s.control(), time.Now()
	inParallelOf(s.b, callers, (s.jobs+part-1)/part, func(n int) error {
		now, dice := time.Now(), rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)})
		var specs []scheduler.Spec
		for i := n * part; i < min((n+1)*part, s.jobs); i++ {
			specs = append(specs, s.specOf(i, now, dice))
		}
		_, err := control.PutMany(s.b.Context(), specs)
		return err
	})
	return int(float64(s.jobs) / time.Since(began).Seconds())
}

// control has the replicas' present clock.
func (s *store) control() *scheduler.Control {
	b, ahead := s.open(""), s.ahead
	s.b.Cleanup(b.Close)
	backend.Unwrap(b).Clock = func() time.Time { return time.Now().Add(ahead) }
	return scheduler.NewControl(b)
}

// skipTo makes the replicas that start from now on begin a phase shortly, and returns when that is on the real clock.
func (s *store) skipTo(p *phase) (begins time.Time) {
	begins = time.Now().Add(3 * time.Second)
	s.ahead = p.begins.Sub(begins)
	return begins
}

// ask returns one value.
func ask[T any](d database, sql string) (value T) {
	conn, err := pgx.Connect(d.b.Context(), d.DSN())
	must(d.b, err)
	defer conn.Close(d.b.Context())
	must(d.b, conn.QueryRow(d.b.Context(), sql).Scan(&value))
	return value
}

// worker is a process of the program in ./worker, which is scraped each 5 s.
type worker struct {
	*daemon.Process
	s                  *store
	config, url, notes string
}

func (s *store) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.b, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startWorker returns once the role has a leader with the task.
func (s *store) startWorker(identity string) *worker {
	api, notes := s.freeAddress(), s.freeAddress()
	config := daemon.WriteConfig(s.b, s.b.TempDir(), fmt.Sprintf(
		"leader: {role: bench, backend: postgres, dsn: %q, identity: %s}\nhttp: {listen: %q, token: %s}\n", s.DSN(), identity, api, scaleToken))
	command := daemon.Command{Name: identity, Path: daemon.Build(s.b, "e2e/bench/worker"), Args: []string{config, s.ahead.String(), notes}}
	w := &worker{Process: command.Start(s.b), s: s, config: config, url: "http://" + api, notes: "http://" + notes}
	daemon.Eventually(s.b, "a leader", func() bool {
		metrics, err := fetch(http.MethodGet, w.url+"/metrics", "")
		return err == nil && strings.Contains(metrics, `leadcron_has_leader{role="bench"} 1`)
	})
	time.Sleep(200 * time.Millisecond) // for its first write
	go func() {
		for ; !w.Ended(); time.Sleep(5 * time.Second) {
			_, _ = fetch(http.MethodGet, w.url+"/metrics", "") // it may be ending
		}
	}()
	if *profile {
		fmt.Println("profiles of", identity, "are at", w.notes+"/debug/pprof/")
	}
	return w
}

func fetch(method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+scaleToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %.200s", method, url, response.Status, answer)
	}
	return string(answer), err
}

// noted is what a worker has noted since it was last asked.
type noted struct {
	Lateness map[int64]int
	First    time.Time
	CPU      time.Duration
}

func (w *worker) take() (n noted) {
	answer, err := fetch(http.MethodGet, w.notes+"/starts", "")
	must(w.s.b, err)
	must(w.s.b, json.Unmarshal([]byte(answer), &n))
	return n
}

func (n noted) sample() (lateness sample[time.Duration]) {
	for _, millis := range slices.Sorted(maps.Keys(n.Lateness)) {
		for range n.Lateness[millis] {
			lateness = append(lateness, time.Duration(millis)*time.Millisecond)
		}
	}
	return lateness
}

// observe lets one window pass.
func (w *worker) observe(length time.Duration) outcome {
	bytes, before := w.s.walBytes(), w.take()
	time.Sleep(length)
	after := w.take()
	return outcome{lateness: after.sample(), bytes: w.s.walBytes() - bytes, cpu: after.CPU - before.CPU}
}

// peakMemory is the most that has been resident. Only Linux tells.
func (w *worker) peakMemory() string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID()))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(after, &kib); err != nil {
		return "not known"
	}
	return megabytes(int64(kib) << 10)
}

func megabytes(bytes int64) string { return fmt.Sprintf("%d MB", bytes/1e6) }
