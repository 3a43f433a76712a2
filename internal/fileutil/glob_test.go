package fileutil_test

import (
	"testing"

	"github.com/tenantgate/tenantgate/internal/fileutil"
)

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		expected      bool
	}{
		{"vendor", "repo/a/vendor/b.yaml", true},
		{"vendor/", "repo/a/vendor/b.yaml", true},
		{"vendor", "repo/vendors/b.yaml", false},
		{"/vendor", "repo/a/vendor/b.yaml", false},
		{"./vendor", "repo/vendor/b.yaml", true},
		{"*.tmpl.yaml", "repo/a/b.tmpl.yaml", true},
		{"a/*.yaml", "repo/a/b/c.yaml", false},
		{"a/**/c.yaml", "repo/a/c.yaml", true},
		{"a/**", "repo/a/b/c.yaml", true},
		{"repo", "repo/a.yaml", false},
		{"../other", "other/a.yaml", true},
		{".*", "repo/.github/ci.yaml", true},
		{".*", "other/a.yaml", false},
	} {
		globs, err := fileutil.NewGlobs("repo", []string{c.pattern})
		if err != nil || globs.Match(c.path) != c.expected {
			t.Errorf("%s on %s: expected %t: %v", c.pattern, c.path, c.expected, err)
		}
	}
}
