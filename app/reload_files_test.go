//go:build unix

package app_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// tree is a directory of files that a config names.
type tree struct {
	*testing.T
	dir string
}

func (d tree) path(name string) string { return filepath.Join(d.dir, name) }

func (d tree) write(name, text string) string { return writeFile(d.T, d.path(name), text) }

func (d tree) remove(name string) {
	if err := os.RemoveAll(d.path(name)); err != nil {
		d.Fatal(err)
	}
}

func TestIncludedFilesAreFollowedAsTheyComeChangeAndGo(t *testing.T) {
	t.Parallel()
	d := tree{t, t.TempDir()}
	r := startReloading(t, d.write("leadcron.yaml", "include: jobs.d/*.yaml\n"+jobsNamed("main")))
	d.write("jobs.d/1.yaml", jobsNamed("a"))
	r.awaitJobs("[a main]")

	d.write("jobs.d/2.yaml", jobsNamed("a"))
	r.awaitLog("config not reloaded", "is given twice")
	d.write("jobs.d/2.yaml", jobsNamed("b"))
	r.awaitJobs("[a b main]")
	r.awaitRefused("0")

	d.write("jobs.d/2.yaml", "")
	r.awaitLog("config not reloaded", "2.yaml: the file is empty")
	d.remove("jobs.d/2.yaml")
	r.awaitJobs("[a main]")

	if err := os.Rename(d.path("jobs.d"), d.path("elsewhere")); err != nil {
		t.Fatal(err)
	}
	r.awaitLog("config not reloaded", "jobs.d has gone")
	r.awaitJobs("[a main]")
}

func TestIncludedFileIsReadOnlyOnceItsWriterClosesIt(t *testing.T) {
	t.Parallel()
	d := tree{t, t.TempDir()}
	d.write("more.yaml", jobsNamed("a"))
	r := startReloading(t, d.write("leadcron.yaml", "include: more.yaml\n"))
	finish := stallWriting(t, d.path("more.yaml"), jobsNamed("b"))
	r.awaitLog("still being written")
	r.awaitJobs("[a]")
	finish("  c: {schedule: '-', command: 'true'}\n")
	r.awaitJobs("[b c]")
}

func (r reloading) statusWith(token string) int {
	request, reply := httptest.NewRequest(http.MethodGet, "/api/v1/leader", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	r.handler.ServeHTTP(reply, request)
	return reply.Code
}

func (r reloading) awaitToken(token, old string) {
	r.Helper()
	r.await("the token "+token, func() bool { return r.statusWith(token) == http.StatusOK })
	if status := r.statusWith(old); status != http.StatusUnauthorized {
		r.Errorf("the token %q gives status %d", old, status)
	}
}

func TestTokenFollowsItsFileAndIsNeverLost(t *testing.T) {
	t.Parallel()
	d := tree{t, t.TempDir()}
	mount := func(token string) { // as the kubelet does
		d.write(token+"/token", token+"\n")
		if err := errors.Join(os.Symlink(token, d.path("..data_tmp")), os.Rename(d.path("..data_tmp"), d.path("..data"))); err != nil {
			t.Fatal(err)
		}
	}
	mount("first")
	const text = "http: {token: '${file:..data/token}'}\n"
	r := startReloading(t, d.write("leadcron.yaml", text))
	mount("second")
	r.awaitToken("second", "first")

	d.write("second/token", "")
	r.awaitLog("config not reloaded", "token is empty")
	d.remove("second/token")
	r.awaitLog("config not reloaded", "no such file")
	r.awaitToken("second", "")

	d.write("leadcron.yaml", "jobs: [")
	r.awaitLog("config not reloaded", "leadcron.yaml:1:7")
	mount("third") // a refused config does not hold up a rotation
	r.awaitToken("third", "second")
	r.awaitRefused("1")

	d.write("leadcron.yaml", "jobs: {}\n")
	r.awaitLog("need a restart", "http.token")
	r.awaitToken("third", "")
}

func TestRequestFollowsTheFilesOfItsURLAndHeaders(t *testing.T) {
	t.Parallel()
	var last atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		last.Store(r.URL.Path + " " + r.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	d := tree{t, t.TempDir()}
	rotate := func(n int) {
		d.write("url", fmt.Sprint(server.URL, "/", n))
		d.write("key", fmt.Sprint("key-", n))
	}
	rotate(1)
	r := startReloading(t, d.write("leadcron.yaml", `jobs: {a: {fixed-rate: 100ms, http: {url: "${file:url}", headers: {Authorization: "Bearer ${file:key}"}}}}`))
	r.await("the first request", func() bool { return last.Load() == "/1 Bearer key-1" })
	rotate(2)
	r.await("a request with the new secrets", func() bool { return last.Load() == "/2 Bearer key-2" })
}
