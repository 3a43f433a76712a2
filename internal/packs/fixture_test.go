package packs_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

// packFixture is the library built for objects, and a simulator with that library.
type packFixture struct {
	objects  []*manifest.Object
	library  *pack.Library
	policies *simulator.Simulator
}

// sharedLoader compiles each template once for all fixtures.
var sharedLoader simulator.Loader

func writeTempFile(tb testing.TB, text string) (path string) {
	tb.Helper()
	path = filepath.Join(tb.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func parseObjects(tb testing.TB, text string) []*manifest.Object {
	tb.Helper()
	input, err := manifest.Read([]string{writeTempFile(tb, text)}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return input.Objects
}

func newPackFixture(tb testing.TB, settingsText, cluster string) packFixture {
	tb.Helper()
	fixture := packFixture{objects: parseObjects(tb, cluster)}
	settings, err := packs.LoadSettings(writeTempFile(tb, settingsText))
	if err == nil {
		fixture.library, err = pack.Build(settings, fixture.objects)
	}
	if err == nil {
		fixture.policies, err = sharedLoader.Load(simulator.Options{Policies: fixture.library.Objects()})
	}
	if err != nil {
		tb.Fatal(err)
	}
	return fixture
}

func (f packFixture) listStageObjects(stage pack.Stage, pack string) (objects []*manifest.Object) {
	for _, item := range f.library.Items {
		if item.Stage == stage && item.Pack == pack {
			objects = append(objects, item.Object)
		}
	}
	return objects
}

func (f packFixture) admit(tb testing.TB, object *manifest.Object) *admission.Verdict {
	tb.Helper()
	request, err := admission.NewRequest(admission.Webhook, object)
	if err != nil {
		tb.Fatal(err)
	}
	verdict, err := f.policies.WithInventory(admission.NewInventory(f.objects)).Admit(tb.Context(), request)
	if err != nil {
		tb.Fatal(err)
	}
	return verdict
}
