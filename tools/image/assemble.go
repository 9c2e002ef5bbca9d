package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// user is a number, so that Kubernetes can tell that it is not root.
	user = 65532
	// daemon is the program that gets a directory for its config.
	daemon      = "leadcron"
	defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// file is an entry of a layer. A name that ends in a slash is a directory's.
type file struct {
	name    string
	mode    int64
	owner   int
	content []byte
}

// assemble puts a program and its user on top of base. The same input gives the same image.
func assemble(base v1.Image, platform v1.Platform, program string, binary []byte) (v1.Image, error) {
	config, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.Architecture != "" && config.Architecture != platform.Architecture {
		return nil, fmt.Errorf("the base is for %s", config.Architecture)
	}
	config = config.DeepCopy()
	config.OS, config.Architecture = platform.OS, platform.Architecture
	settings := &config.Config
	settings.User = fmt.Sprint(user, ":", user)
	settings.Entrypoint, settings.Cmd = []string{"/usr/local/bin/" + program}, nil
	// The base's stop signal and health check are for the program that it would run.
	settings.StopSignal, settings.Healthcheck = "SIGTERM", nil
	settings.ExposedPorts = map[string]struct{}{"8080/tcp": {}}
	if !slices.ContainsFunc(settings.Env, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") }) {
		settings.Env = append(settings.Env, defaultPath)
	}

	files, err := accountFiles(base)
	if err != nil {
		return nil, err
	}
	files = append(files, file{name: "usr/local/bin/" + program, mode: 0o755, content: binary})
	if program == daemon {
		settings.WorkingDir, settings.Cmd = "/etc/leadcron", []string{"run"}
		// The second is the file backend's default directory, ready for a volume.
		files = append(files, file{name: "etc/leadcron/", mode: 0o755}, file{name: "etc/leadcron/.leadcron/", mode: 0o775, owner: user})
	}
	layer, err := layerOf(base, files)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(base, config)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// accountFiles returns the base's passwd and group, with the user added. Programs such as ssh and git need that.
func accountFiles(base v1.Image) (files []file, _ error) {
	existing := map[string][]byte{"etc/passwd": nil, "etc/group": nil}
	flat := mutate.Extract(base)
	defer flat.Close()
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(path.Clean(header.Name), "/")
		if _, wanted := existing[name]; !wanted {
			continue
		}
		existing[name], err = io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
	}
	add := func(name, line string) {
		if !hasID(string(existing[name]), user) {
			files = append(files, file{name: name, mode: 0o644, content: append(existing[name], line...)})
		}
	}
	add("etc/passwd", fmt.Sprintf("leadcron:x:%d:%d::/tmp:/bin/sh\n", user, user))
	add("etc/group", fmt.Sprintf("leadcron:x:%d:\n", user))
	return files, nil
}

// hasID reports whether a passwd or group file has an entry with that number.
func hasID(accounts string, id int) bool {
	for line := range strings.Lines(accounts) {
		fields := strings.Split(line, ":")
		if len(fields) > 2 && fields[2] == fmt.Sprint(id) {
			return true
		}
	}
	return false
}

// layerOf returns a layer in the format of the base's, since registries may refuse a mix.
func layerOf(base v1.Image, files []file) (v1.Layer, error) {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Uid: f.owner, Size: int64(len(f.content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	baseFormat, err := base.MediaType()
	if err != nil {
		return nil, err
	}
	format := types.DockerLayer
	if baseFormat == types.OCIManifestSchema1 {
		format = types.OCILayer
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(format), tarball.WithCompressedCaching)
}
