package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/packs"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	t.Chdir("../../..")
	tree, err := buildTree(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	drift, err := tree.Drift()
	if err != nil {
		t.Fatal(err)
	}
	for state, paths := range map[string][]string{"stale": drift.Stale, "an orphan": drift.Orphans, "not generated": drift.Foreign} {
		for _, path := range paths {
			t.Errorf("%s is %s; run `make generate`", path, state)
		}
	}

	var suites []byte
	for path, content := range tree.Files {
		if strings.HasPrefix(path, gatorDirectory) {
			suites = append(suites, content...)
		}
	}
	for _, policy := range packs.Catalog().Policies() {
		if !strings.Contains(string(suites), "/"+strings.ToLower(policy.Kind)+".yaml") {
			t.Errorf("no gator suite reaches %s; give it cases under testdata/%s", policy.Kind, policy.Pack.Name)
		}
	}
}

func TestReferencePagesAreCurrent(t *testing.T) {
	t.Chdir("../../..")
	pages, err := buildReferencePages()
	if err != nil {
		t.Fatal(err)
	}
	for path, expected := range pages {
		if actual, _ := os.ReadFile(path); !bytes.Equal(actual, expected) {
			t.Errorf("%s is stale; run `make generate`", path)
		}
	}
	existingPages, _ := filepath.Glob("docs/policies/*.md")
	for _, path := range existingPages {
		if pages[filepath.ToSlash(path)] == nil {
			t.Errorf("%s describes no policy", path)
		}
	}
}
