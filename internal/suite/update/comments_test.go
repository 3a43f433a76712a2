package update

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/suite"
)

func TestFindCommentsIgnoresHashesInScalars(t *testing.T) {
	const text = "# one\na: b, 'c # two # more\nd: 'e # f' # three\ng: |  # four\n  # h\ni: j#k\nl: [ # five\r\n  ]\n"
	comments, err := findComments(text)
	var actual []string
	for _, comment := range comments {
		actual = append(actual, comment.text)
	}
	if expected := []string{"# one", "# two # more", "# three", "# four", "# five"}; !slices.Equal(actual, expected) {
		t.Errorf("findComments() = %q, %v; expected %q", actual, err, expected)
	}
}

// Each case of the table is stale. The comments repeat, and are prefixes of one another.
func TestUpdateKeepsACommentOnAnyLine(t *testing.T) {
	const table = `apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
policies:
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: AssignMetadata
    metadata: {name: a}
    spec: {location: metadata.labels.a, parameters: {assign: {value: b}}}
base: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
cases:
  - name: block
    expect:
      allowed: false
      violations:
        - kind: Removed
          message: it's, 'gone
        - {kind: Removed}
      object:
        metadata:
          labels:
            - wrong
            - type
  - name: multi-line flow
    expect: {
      allowed: false,
      violations: [
        {kind: Removed},
        ]
      }
  - {name: flow without expect,
     skip: false
    }
  - expect:
    name: empty
  - name: block without expect
  - name: anchor
    expect: &shared
      allowed: false
      mutated: true
  - name: alias
    expect: *shared
`
	comment := regexp.MustCompile(`# note[ s]*`)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var before strings.Builder
		for line := range strings.Lines(table) {
			indent := line[:len(line)-len(strings.TrimLeft(line, " "))]
			text := []string{"# note", "# notes"}[random.IntN(2)]
			layouts := []string{line, indent + text + "\n" + line, strings.TrimSuffix(line, "\n") + " " + text + "\n"}
			before.WriteString(layouts[random.IntN(len(layouts))])
		}
		path := filepath.Join(t.TempDir(), "table.yaml")
		if err := os.WriteFile(path, []byte(before.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		if updates, err := RewriteTables(t.Context(), []string{path}, suite.Options{}); len(updates) != 7 {
			t.Fatalf("seed %d: %d updates, error %v:\n%s", seed, len(updates), err, &before)
		}
		after, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		expected, actual := comment.FindAllString(before.String(), -1), comment.FindAllString(string(after), -1)
		slices.Sort(expected)
		slices.Sort(actual)
		if !slices.Equal(expected, actual) {
			t.Fatalf("seed %d: the comments changed from:\n%s\nto:\n%s", seed, &before, after)
		}
	}
}
