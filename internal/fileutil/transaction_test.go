package fileutil

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("error = %v, expected it to contain %q", err, expected)
	}
}

// createFiles returns a new directory that holds files, which maps paths to content.
func createFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for path, content := range files {
		requireNoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755))
		requireNoError(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o644))
	}
	return root
}

// readFiles maps each path below root to its content. A directory's key ends in "/", and a symlink's value is
// "-> target".
func readFiles(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	requireNoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case entry.IsDir():
			files[path+"/"] = ""
			return nil
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(root, path))
			files[path] = "-> " + target
			return err
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		files[path] = string(content)
		return err
	}))
	return files
}

func assertFiles(t *testing.T, root string, expected map[string]string) {
	t.Helper()
	if diff := cmp.Diff(expected, readFiles(t, root)); diff != "" {
		t.Errorf("files differ (-expected +actual):\n%s", diff)
	}
}

// createScenario returns a directory, and changes that replace, create and remove files in it.
func createScenario(t *testing.T) (root string, changes []Change) {
	t.Helper()
	root = createFiles(t, map[string]string{"first": "old", "obsolete": "old", "last": "old"})
	return root, []Change{
		{Path: filepath.Join(root, "first"), Content: []byte("new")},
		{Path: filepath.Join(root, "a", "b", "created"), Content: []byte("new")},
		{Path: filepath.Join(root, "obsolete"), Remove: true},
		{Path: filepath.Join(root, "last"), Content: []byte("new")},
	}
}

func TestApplyChangesAppliesEveryChange(t *testing.T) {
	root, changes := createScenario(t)
	requireNoError(t, ApplyChanges(t.Context(), changes))
	assertFiles(t, root, map[string]string{"first": "new", "a/": "", "a/b/": "", "a/b/created": "new", "last": "new"})
}

func TestFailureOrCancellationAtEachRenameRollsBack(t *testing.T) {
	for failingCall := 1; failingCall <= 4; failingCall++ {
		for _, cause := range []error{syscall.ENOSPC, context.Canceled} {
			root, changes := createScenario(t)
			expected := readFiles(t, root)
			ctx, cancel := context.WithCancel(t.Context())
			callCount := 0
			tx := &transaction{rename: func(oldPath, newPath string) error {
				callCount++
				if callCount == failingCall && errors.Is(cause, context.Canceled) {
					cancel()
				} else if callCount == failingCall {
					return cause
				}
				return os.Rename(oldPath, newPath)
			}}
			if err := tx.run(ctx, changes); !errors.Is(err, cause) {
				t.Errorf("rename %d: error = %v, expected %v", failingCall, err, cause)
			}
			cancel()
			assertFiles(t, root, expected)
		}
	}
}

func TestFailedRollbackKeepsAndNamesTheBackup(t *testing.T) {
	_, changes := createScenario(t)
	callCount := 0
	tx := &transaction{rename: func(oldPath, newPath string) error {
		callCount++
		if callCount > 1 {
			return syscall.EIO
		}
		return os.Rename(oldPath, newPath)
	}}
	err := tx.run(t.Context(), changes)
	assertErrorContains(t, err, "original content is in "+tx.files[0].backupPath)
	if content, err := os.ReadFile(tx.files[0].backupPath); string(content) != "old" {
		t.Errorf("backup = %q, %v", content, err)
	}
}

func TestReadOnlyLastFileChangesNothing(t *testing.T) {
	root, changes := createScenario(t)
	expected := readFiles(t, root)
	requireNoError(t, os.Chmod(filepath.Join(root, "last"), 0o444))
	assertErrorContains(t, ApplyChanges(t.Context(), changes), "last: the file is read-only; no file was changed")
	assertFiles(t, root, expected)
}
