// Image builds a container image of a Go program in this repository, with no container
// engine. It writes an archive for each architecture, or pushes them all under one tag.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// options are the flags. Their paths are relative to root.
type options struct {
	root, program, version string
	base, tag, archs       string
	out                    string
	push                   bool
}

// credentials are those of docker login, which needs no engine either.
var credentials = remote.WithAuthFromKeychain(authn.DefaultKeychain)

func main() {
	var o options
	flag.StringVar(&o.root, "root", "..", "the module's `directory`")
	flag.StringVar(&o.program, "program", "./cmd/leadcron", "the main `package`")
	flag.StringVar(&o.version, "version", "devel", "the `version` that the program reports")
	flag.StringVar(&o.base, "base", "alpine:3.22", "the `image` to build on: one in a registry, an archive that ends in .tar, or scratch")
	flag.StringVar(&o.tag, "tag", "leadcron:dev", "the new image's `name`")
	flag.StringVar(&o.archs, "archs", "amd64,arm64", "the `architectures`")
	flag.StringVar(&o.out, "out", "dist", "the `directory` for the archives")
	flag.BoolVar(&o.push, "push", false, "push to the tag's registry, and write no archive")
	flag.Parse()
	log.SetFlags(0)
	if err := run(o); err != nil {
		log.Fatal("image: ", err)
	}
}

func run(o options) error {
	tag, err := name.NewTag(o.tag)
	if err != nil {
		return err
	}
	var images []mutate.IndexAddendum
	for arch := range strings.SplitSeq(o.archs, ",") {
		platform := v1.Platform{OS: "linux", Architecture: strings.TrimSpace(arch)}
		image, err := o.build(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
		if !o.push {
			if err := o.writeArchive(tag, image, platform); err != nil {
				return err
			}
		}
	}
	if !o.push {
		return nil
	}
	index := mutate.AppendManifests(mutate.IndexMediaType(empty.Index, types.OCIImageIndex), images...)
	if err := remote.WriteIndex(tag, index, credentials); err != nil {
		return err
	}
	fmt.Println(tag)
	return nil
}

func (o options) build(platform v1.Platform) (v1.Image, error) {
	base, err := o.loadBase(platform)
	if err != nil {
		return nil, fmt.Errorf("the base %s: %w", o.base, err)
	}
	binary, err := o.compile(platform)
	if err != nil {
		return nil, err
	}
	return assemble(base, platform, path.Base(o.program), binary)
}

func (o options) loadBase(platform v1.Platform) (v1.Image, error) {
	switch {
	case o.base == "scratch":
		return empty.Image, nil
	case strings.HasSuffix(o.base, ".tar"):
		return tarball.ImageFromPath(o.path(o.base), nil)
	}
	reference, err := name.ParseReference(o.base)
	if err != nil {
		return nil, err
	}
	return remote.Image(reference, remote.WithPlatform(platform), credentials)
}

// compile returns a static binary.
func (o options) compile(platform v1.Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "leadcron-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "program")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+o.version, "-o", binary, o.program)
	cmd.Dir, cmd.Stderr = o.root, os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("building %s: %w", o.program, err)
	}
	return os.ReadFile(binary)
}

func (o options) writeArchive(tag name.Tag, image v1.Image, platform v1.Platform) error {
	if err := os.MkdirAll(o.path(o.out), 0o755); err != nil {
		return err
	}
	archive := filepath.Join(o.out, fmt.Sprintf("%s_image_%s.tar", path.Base(o.program), platform.Architecture))
	if err := tarball.WriteToFile(o.path(archive), tag, image); err != nil {
		return err
	}
	fmt.Println(archive)
	return nil
}

func (o options) path(p string) string {
	if filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(o.root, p)
}
