package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/fileutil"
)

const objectHeader = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"

// newAliasedObject returns an object with an anchor of 64 KiB at line 4, and aliasCount aliases of it at line 5.
func newAliasedObject(aliasCount int) string {
	return objectHeader + "a: &a " + strings.Repeat("x", 64<<10) + "\nb: [" + strings.Repeat("*a, ", aliasCount) + "]\n"
}

func TestDocumentLimits(t *testing.T) {
	for _, test := range []struct{ text, expectedError string }{
		{newAliasedObject(63), ""},
		{newAliasedObject(64), "input:5: aliases expand to more than the limit of 4 MiB"},
		{strings.Repeat("---\n"+newAliasedObject(50), 3), "input:13: aliases expand to more than the limit of 8 MiB"},
		{strings.Repeat("---\n"+newAliasedObject(1), 130), ""},
		{"a: " + strings.Repeat("x", maxDocumentBytes), "input:1: the document is larger than the limit of 16 MiB"},
		{strings.Repeat("---\n", maxDocuments+1), "input:1000001: the input has more than the limit of 1000000 documents"},
		{"a: " + strings.Repeat("[", 10_001), "depth"},
	} {
		_, err := Parse("input", []byte(test.text), Kubectl)
		if (err == nil) != (test.expectedError == "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%.80q: error = %v, expected %q", test.text, err, test.expectedError)
		}
	}
}

func TestAliasTotalIsChargedInFileOrderForEachParser(t *testing.T) {
	directory := t.TempDir()
	var files []fileutil.File
	for i, aliasCount := range []int{50, 50, 50, 10, 50} {
		files = append(files, fileutil.File{Path: filepath.Join(directory, fmt.Sprint(i))})
		if err := os.WriteFile(files[i].Path, []byte(newAliasedObject(aliasCount)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for range 5 {
		var parser Parser
		for i, parts := range parser.ReadFiles(files, nil, nil) {
			if expected := i == 2 || i == 4; errors.Is(parts[0].Err, ErrAliases) != expected {
				t.Errorf("file %d: error = %v, expected ErrAliases: %t", i, parts[0].Err, expected)
			}
		}
		if _, err := parser.ParseFile(files[0].Path, Kubectl); !errors.Is(err, ErrAliases) {
			t.Errorf("a later call: error = %v, expected ErrAliases", err)
		}
	}
}

func TestReadTextRejectsAFileAboveTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse.yaml")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, maxFileBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadText(path); err == nil || !strings.Contains(err.Error(), "larger than the limit of 256 MiB") {
		t.Errorf("error = %v, expected the file size limit", err)
	}
}
