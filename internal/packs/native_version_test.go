package packs_test

import (
	"slices"
	"testing"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

// buildNativeLibrary builds the library for settings, and checks the version of its MutatingAdmissionPolicy objects.
func buildNativeLibrary(t *testing.T, settings *pack.Settings, expectedVersion string) []*manifest.Object {
	t.Helper()
	library, err := pack.Build(settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	var versions []string
	for _, object := range library.Objects() {
		if kind := object.GetKind(); kind == "MutatingAdmissionPolicy" || kind == "MutatingAdmissionPolicyBinding" {
			versions = append(versions, object.GroupVersionKind().Version)
		}
	}
	if !slices.Equal(versions, []string{expectedVersion, expectedVersion}) {
		t.Fatalf("the policy and its binding have versions %q, expected %s", versions, expectedVersion)
	}
	return library.Objects()
}

func TestNativeVersionSurvivesStorage(t *testing.T) {
	for name, c := range map[string]struct {
		placement, expectedVersion string
		isStored                   bool
	}{
		"file, default":   {"{native: true}", "v1", false},
		"file, v1beta1":   {"{native: true, nativeVersion: v1beta1}", "v1beta1", false},
		"stored, omitted": {"{native: true}", "v1beta1", true},
		"stored, v1":      {"{native: true, nativeVersion: v1}", "v1", true},
	} {
		t.Run(name, func(t *testing.T) {
			requireNoError := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			catalog, text := packs.Catalog(), "packs: [placement]\nplacement: "+c.placement
			documents, err := manifest.Parse("settings.yaml", []byte(text), manifest.Kubectl)
			requireNoError(err)
			settings, err := catalog.ParseSettings(documents[0])
			requireNoError(err)
			if c.isStored {
				record, err := settings.BuildRecord()
				requireNoError(err)
				record.SetAnnotations(map[string]string{pack.RecordAnnotation: text})
				settings, err = catalog.ParseStoredSettings([]*manifest.Object{record})
				requireNoError(err)
			}
			library := buildNativeLibrary(t, settings, c.expectedVersion)

			// The first release stored no record.
			for _, objects := range [][]*manifest.Object{library, slices.DeleteFunc(slices.Clone(library), pack.IsSettingsRecord)} {
				stored, err := catalog.ParseStoredSettings(objects)
				requireNoError(err)
				buildNativeLibrary(t, stored, c.expectedVersion)
			}
		})
	}
}
