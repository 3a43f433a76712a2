//go:build unix

package fileutil

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFindListsEachFileOnceWithItsState(t *testing.T) {
	t.Chdir(createFiles(t, map[string]string{"a/b.YAML": "", "a/notes.txt": "", ".git/c.yaml": "", "vendor/d.yaml": ""}))
	requireNoError(t, os.Symlink("..", "a/cycle"))
	requireNoError(t, os.Symlink("missing", "dangling.yaml"))
	requireNoError(t, syscall.Mkfifo("pipe.yaml", 0o600))
	exclude, err := NewGlobs(".", []string{"vendor"})
	requireNoError(t, err)
	var actual []string
	for _, file := range (Search{Suffixes: []string{".yaml"}, Exclude: exclude}).Find([]string{"./...", "a/b.YAML"}) {
		actual = append(actual, fmt.Sprintf("%s explicit=%t excluded=%t %v", file.Path, file.IsExplicit, file.Excluded, file.Err))
	}
	expected := []string{
		"a/b.YAML explicit=true excluded=false <nil>",
		"dangling.yaml explicit=false excluded=false the symlink's target does not exist",
		"pipe.yaml explicit=false excluded=false not a regular file, but a named pipe or a device",
		"vendor explicit=false excluded=true <nil>",
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("files differ (-expected +actual):\n%s", diff)
	}
	_, err = Find([]string{"missing"})
	assertErrorContains(t, err, "missing: no such file")
}
