package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tinyDaemon returns options for a program that has the daemon's name and compiles at once.
func tinyDaemon(t *testing.T) options {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, daemon), 0o755))
	must(t, os.WriteFile(filepath.Join(root, "go.mod"), []byte("module tiny\n"), 0o644))
	must(t, os.WriteFile(filepath.Join(root, daemon, "main.go"), []byte("package main\nvar version string\nfunc main() { println(version) }\n"), 0o644))
	return options{root: root, program: "./" + daemon, version: "v7.8.9", base: "scratch", tag: "leadcron:dev", archs: "amd64", out: "dist"}
}

func baseFor(t *testing.T, arch string) v1.Image {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{Env: []string{"PATH=/usr/local/bin"}, Cmd: []string{"sh"}}})
	must(t, err)
	layer, err := layerOf(base, []file{{name: "etc/passwd", content: []byte("root:x:0:0::/root:/bin/sh\n")}, {name: "arch", content: []byte(arch)}})
	must(t, err)
	base, err = mutate.AppendLayers(base, layer)
	must(t, err)
	return base
}

func filesOf(t *testing.T, image v1.Image) map[string][]byte {
	files := map[string][]byte{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		files[header.Name], err = io.ReadAll(archive)
		must(t, err)
	}
}

func TestEachArchitectureIsPushedOnItsOwnBase(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := tinyDaemon(t)
	host := server.Listener.Addr().String()
	o.base, o.tag, o.archs, o.push = host+"/base:1", host+"/leadcron:1", "amd64,arm64", true
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	var bases v1.ImageIndex = empty.Index
	for arch := range machines {
		bases = mutate.AppendManifests(bases, mutate.IndexAddendum{Add: baseFor(t, arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	baseTag, err := name.NewTag(o.base)
	must(t, err)
	must(t, remote.WriteIndex(baseTag, bases))
	must(t, run(o))

	tag, err := name.NewTag(o.tag)
	must(t, err)
	for arch, machine := range machines {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		files := filesOf(t, image)
		binary, err := elf.NewFile(bytes.NewReader(files["usr/local/bin/leadcron"]))
		must(t, err)
		if string(files["arch"]) != arch || binary.Machine != machine || !bytes.Contains(files["usr/local/bin/leadcron"], []byte(o.version)) {
			t.Errorf("the image for %s has a base for %s and a program for %v, or lacks the version", arch, files["arch"], binary.Machine)
		}
		if passwd := string(files["etc/passwd"]); passwd != "root:x:0:0::/root:/bin/sh\nleadcron:x:65532:65532::/tmp:/bin/sh\n" {
			t.Errorf("passwd is %q", passwd)
		}
		config, err := image.ConfigFile()
		must(t, err)
		c := config.Config
		if got := slices.Concat(c.Env, []string{c.User, c.WorkingDir}, c.Entrypoint, c.Cmd); strings.Join(got, " ") != "PATH=/usr/local/bin 65532:65532 /etc/leadcron /usr/local/bin/leadcron run" {
			t.Errorf("the image's settings are %q", got)
		}
	}
}

func TestTheSameInputGivesTheSameArchive(t *testing.T) {
	o := tinyDaemon(t)
	var digests []v1.Hash
	for range 2 {
		must(t, run(o))
		image, err := tarball.ImageFromPath(o.path("dist/leadcron_image_amd64.tar"), nil)
		must(t, err)
		digest, err := image.Digest()
		must(t, err)
		digests = append(digests, digest)
	}
	if digests[0] != digests[1] {
		t.Errorf("the digests are %v", digests)
	}
}

func TestALocalBaseOfAnotherArchitectureIsRefused(t *testing.T) {
	o := tinyDaemon(t)
	o.base = "base.tar"
	must(t, tarball.WriteToFile(o.path(o.base), name.MustParseReference("base:1"), baseFor(t, "arm64")))
	if err := run(o); err == nil || !strings.Contains(err.Error(), "linux/amd64: the base is for arm64") {
		t.Errorf("got %v", err)
	}
}

func TestTheImageStopsOnSIGTERMAndHasNoHealthCheckOfItsBase(t *testing.T) {
	base, err := mutate.Config(baseFor(t, "amd64"), v1.Config{
		StopSignal:  "SIGQUIT",
		Healthcheck: &v1.HealthConfig{Test: []string{"CMD", "php-fpm-healthcheck"}},
	})
	must(t, err)
	image, err := assemble(base, v1.Platform{OS: "linux", Architecture: "amd64"}, daemon, nil)
	must(t, err)
	config, err := image.ConfigFile()
	must(t, err)
	if c := config.Config; c.StopSignal != "SIGTERM" || c.Healthcheck != nil {
		t.Errorf("the stop signal is %q, and the health check %+v", c.StopSignal, c.Healthcheck)
	}
}
