package main

import (
	"archive/tar"
	"io"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestImageIsValidAndStartsTheBinaryUnprivileged(t *testing.T) {
	out := t.TempDir()
	digest, err := writeImage(out, []byte("the binary"), "arm64")
	must(t, err)
	index, err := layout.ImageIndexFromPath(out)
	must(t, err)
	must(t, validate.Index(index))

	image, err := index.Image(digest)
	must(t, err)
	config, err := image.ConfigFile()
	must(t, err)
	if config.Platform().String() != "linux/arm64" || config.Config.User != "65532:65532" {
		t.Errorf("runs on %s as %q", config.Platform(), config.Config.User)
	}

	files := tar.NewReader(mutate.Extract(image))
	header, err := files.Next()
	must(t, err)
	content, err := io.ReadAll(files)
	must(t, err)
	if !slices.Equal(config.Config.Entrypoint, []string{"/" + header.Name}) || header.Mode&0o001 == 0 || string(content) != "the binary" {
		t.Errorf("the entrypoint is %q, but the image holds %s with mode %o and content %q", config.Config.Entrypoint, header.Name, header.Mode, content)
	}

	again, err := writeImage(out, []byte("the binary"), "arm64")
	must(t, err)
	if again != digest {
		t.Errorf("a second build gave %s, the first %s", again, digest)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
