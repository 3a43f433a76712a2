package fileutil

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestTreeWriteRemovesOnlyGeneratedAndTemporaryFiles(t *testing.T) {
	root := createFiles(t, map[string]string{
		"a/changed": "# 1", "a/orphan": "# 1", "a/foreign": "user", "a/" + temporaryPrefix + "X-new": "# 1",
	})
	tree := Tree{Root: root, Directories: []string{"a"}, Header: "#", Files: map[string][]byte{
		"a/changed": []byte("# 2"), "a/new": []byte("# 2"),
	}}
	removed, err := tree.Write(t.Context())
	if err != nil || !slices.Equal(removed, []string{filepath.Join(root, "a", "orphan")}) {
		t.Errorf("Write() = %v, %v; expected only a/orphan", removed, err)
	}
	assertFiles(t, root, map[string]string{"a/": "", "a/changed": "# 2", "a/new": "# 2", "a/foreign": "user"})
}

func TestTreeWriteChangesNothingOnError(t *testing.T) {
	for _, invalidPath := range []string{"z/../../outside", "a/foreign", "a/new/below"} {
		root := createFiles(t, map[string]string{"a/changed": "# 1", "a/orphan": "# 1", "a/foreign": "user"})
		expected := readFiles(t, root)
		tree := Tree{Root: root, Directories: []string{"a"}, Header: "#", Files: map[string][]byte{
			"a/changed": []byte("# 2"), "a/new": []byte("# 2"), invalidPath: []byte("# 2"),
		}}
		if _, err := tree.Write(t.Context()); err == nil {
			t.Errorf("Write() accepted %s", invalidPath)
		}
		assertFiles(t, root, expected)
	}
}
