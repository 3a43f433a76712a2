package main

import (
	"archive/tar"
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const binaryName = "tenantgate"

// writeImage writes an image that holds only the binary. It records no time, so
// the same binary gives the same digest.
func writeImage(outputDirectory string, binary []byte, arch string) (v1.Hash, error) {
	layer, err := buildLayer(binary)
	if err != nil {
		return v1.Hash{}, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch,
		RootFS: v1.RootFS{Type: "layers"},
		// The kubelet can check runAsNonRoot only for a numeric user.
		Config: v1.Config{Entrypoint: []string{"/" + binaryName}, User: "65532:65532"},
	})
	if err != nil {
		return v1.Hash{}, err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return v1.Hash{}, err
	}
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:      image,
		Platform: &v1.Platform{OS: "linux", Architecture: arch},
	})
	if _, err := layout.Write(outputDirectory, index); err != nil {
		return v1.Hash{}, err
	}
	return image.Digest()
}

func buildLayer(binary []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	if err := files.WriteHeader(&tar.Header{Name: binaryName, Mode: 0o555, Size: int64(len(binary))}); err != nil {
		return nil, err
	}
	if _, err := files.Write(binary); err != nil {
		return nil, err
	}
	if err := files.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
