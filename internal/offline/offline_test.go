package offline_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/offline"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

func TestLibraryBuilder(t *testing.T) {
	settings := packs.Catalog().DefaultSettings()
	settings.Set("placement", "mode", "lookup")
	buildLibrary := offline.NewLibraryBuilder(settings)
	library, err := buildLibrary(nil)
	if err != nil {
		t.Fatal(err)
	}
	if len(library.Providers) != 1 || len(library.Notes) != 1 {
		t.Errorf("the library has %d providers and the notes %q, expected one of each", len(library.Providers), library.Notes)
	}
	// pack does not import the simulator, so each declares the annotation.
	isFallbackPolicy := func(object *manifest.Object) bool { return object.GetAnnotations()[native.FollowsAnnotation] != "" }
	if pack.FollowsAnnotation != native.FollowsAnnotation || !slices.ContainsFunc(library.Policies, isFallbackPolicy) {
		t.Error("the simulator does not recognize the library's fallback policies")
	}

	node := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Node"})
	node.SetLabels(map[string]string{"cloud.google.com/gke-nodepool": "a b"})
	if _, err := buildLibrary([]*manifest.Object{node}); err == nil || !strings.Contains(err.Error(), `pool "a b"`) {
		t.Errorf("the error for an invalid pool is %v", err)
	}
}
