package harness

import (
	"path/filepath"
	"strings"
	"sync"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Memo caches one value and error for each key. It is safe for concurrent use.
type Memo[K comparable, V any] struct{ values sync.Map }

// Get returns the cached result for key, and calls compute only if there is none.
func (m *Memo[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	cached, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	value, _ := cached.(func() (V, error))
	return value()
}

// ResolveReference returns path, which the file at origin refers to, relative to the working directory.
func ResolveReference(origin manifest.Origin, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(origin.File), path)
}

// ReadObjects returns the objects of a file or directory that a table refers to at origin, decoded as by kubectl.
func (h *Harness) ReadObjects(origin manifest.Origin, path string) ([]*manifest.Object, error) {
	return readReference(&h.kubectlFiles, origin, path, func(path string) ([]*manifest.Object, error) {
		input, err := h.Parser.Read([]string{path}, strings.NewReader(""))
		kube.SetDefaultNamespace(input.Objects, "")
		return input.Objects, err
	})
}

// ReadGatorObjects returns the objects of a file that a suite refers to at origin. Like gator, it requires only a kind.
func (h *Harness) ReadGatorObjects(origin manifest.Origin, path string) ([]*manifest.Object, error) {
	return readReference(&h.gatorFiles, origin, path, func(path string) (objects []*manifest.Object, err error) {
		documents, err := h.Parser.ParseFile(path, manifest.Gator)
		for _, document := range documents {
			items, err := document.LooseObjects()
			if err != nil {
				return nil, err
			}
			objects = append(objects, items...)
		}
		return objects, err
	})
}

// readReference calls read through cache. If the file is invalid or empty, it returns an error at origin.
func readReference(
	cache *Memo[string, []*manifest.Object], origin manifest.Origin, path string, read func(string) ([]*manifest.Object, error),
) ([]*manifest.Object, error) {
	path = ResolveReference(origin, path)
	objects, err := cache.Get(path, func() ([]*manifest.Object, error) { return read(path) })
	switch {
	case err != nil:
		return nil, origin.Errorf("%w", err)
	case len(objects) == 0:
		return nil, origin.Errorf("%s holds no object", path)
	}
	return objects, nil
}
