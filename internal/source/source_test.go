package source_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenantgate/tenantgate/internal/source"
)

// readFiles creates files in a new working directory, and reads its subdirectory app.
func readFiles(t *testing.T, files map[string]string) *source.Tree {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return source.Reader{}.Read([]string{"app"})
}

func assertOneError(t *testing.T, tree *source.Tree, expected string) {
	t.Helper()
	if len(tree.Errors) != 1 || !strings.Contains(tree.Errors[0].Error(), expected) || len(tree.Objects()) > 0 {
		t.Errorf("got %d objects and the errors %v, expected one with %q", len(tree.Objects()), tree.Errors, expected)
	}
}

func TestNoFieldReachesTheNetwork(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	for _, field := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "transformers: [URL]", "generators: [URL]", "validators: [URL]",
		"resources: ['git::URL']", "crds: [URL]", "configurations: [URL]", "openapi: {path: URL}", "patches: [{path: URL}]",
		"patchesStrategicMerge: [URL]", "replacements: [{path: URL}]", "configMapGenerator: [{name: a, files: [key=URL]}]",
		"transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: \"URL\"}']",
	} {
		t.Run(field, func(t *testing.T) {
			assertOneError(t, readFiles(t, map[string]string{"app/kustomization.yaml": strings.ReplaceAll(field, "URL", server.URL+"/org/repo")}), "needs the network")
		})
	}
	const plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, Path: PATH}"
	for _, path := range []string{"'" + server.URL + "'", "!!binary " + base64.StdEncoding.EncodeToString([]byte(server.URL))} {
		assertOneError(t, readFiles(t, map[string]string{
			"app/kustomization.yaml": "transformers: [plugin]", "app/plugin": strings.Replace(plugin, "PATH", path, 1),
		}), "needs the network")
	}
	assertOneError(t, readFiles(t, map[string]string{
		"app/kustomization.yaml": "transformers: [../plugins]", "plugins/plugin": plugin,
		"plugins/kustomization.yaml": "resources: [plugin]\npatches: [{target: {name: a}, patch: " +
			`"- {op: replace, path: /Path, value: '` + server.URL + `'}"}]`,
	}), "needs the network")
	// kustomize reads a field's name in any case.
	if tree := readFiles(t, map[string]string{"app/kustomization.yaml": "Components: [" + server.URL + "/org/repo]"}); len(tree.Errors) != 1 {
		t.Errorf("got %v", tree.Errors)
	}
	if requests.Load() > 0 {
		t.Errorf("the server got %d requests", requests.Load())
	}
}

func TestKustomizationCannotReadOutsideItsRepository(t *testing.T) {
	assertOneError(t, readFiles(t, map[string]string{
		"app/.git/HEAD": "", "notes.txt": "private",
		"app/kustomization.yaml": "configMapGenerator: [{name: a, files: [../notes.txt]}]",
	}), "outside the Git repository")
}

func TestKustomizeErrorsOmitSecretValues(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hunter2}"
	for name, files := range map[string][2]string{
		"literal":       {"secretGenerator: [{name: a, literals: [hunter2]}]"},
		"inline object": {"resources: ['" + secret + "}']"},
		"literal map":   {"secretGenerator: [{name: a, literals: [{key: hunter2}]}]"},
		"same key":      {"secretGenerator: [{name: a, literals: [a=hunter2, a=hunter2]}]"},
		"env file":      {"secretGenerator: [{name: a, envs: [other]}]", "key=hunter2\xff"},
		"no name":       {"resources: [other]", strings.Replace(secret, "name: key", "", 1) + "}"},
		"anchor":        {"patches: [{path: other}]", "kind: Secret\nstringData:\n  key: *hunter2"},
		"inline patch":  {"patches: [{patch: 'stringData: hunter2'}]"},
		"no target":     {`patches: [{patch: '[{op: add, path: /stringData/key, value: hunter2}]'}]`},
		"old patch":     {"patchesStrategicMerge: ['stringData: {key: hunter2}']"},
		"twice":         {"resources: [other, other]", secret + "}"},
		"replacement":   {"resources: [other]\nreplacements: [{source: {kind: Secret, fieldPath: stringData.key, options: {delimiter: x, index: 5}}, targets: [{select: {kind: Secret}}]}]", secret + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := readFiles(t, map[string]string{"app/kustomization.yaml": files[0], "app/other": files[1]})
			if len(tree.Errors) == 0 || strings.Contains(tree.Err().Error(), "hunter2") {
				t.Errorf("got %v", tree.Errors)
			}
		})
	}
}

func TestAliasBombIsRejectedBeforeTheBuild(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, a0: &a0 [x]")
	for i := 1; i < 30; i++ {
		fmt.Fprintf(&bomb, ", a%d: &a%[1]d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	bomb.WriteString("}")
	for _, kustomization := range []string{"resources: [bomb]", "patches: [{path: bomb}]", "patches: [{patch: '" + bomb.String() + "'}]"} {
		assertOneError(t, readFiles(t, map[string]string{"app/kustomization.yaml": kustomization, "app/bomb": bomb.String()}), "aliases expand")
	}
}

func TestEachObjectHasTheOriginOfItsSource(t *testing.T) {
	newServiceAccount := func(name string) string {
		return "{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}}\n"
	}
	tree := readFiles(t, map[string]string{
		"app/kustomization.yaml": "namePrefix: x-\nresources: [a, b, me@example.yaml]\n" +
			"patches: [{target: {name: me}, patch: \"- {op: add, path: /metadata/annotations, value: {a: b}}\"}]",
		"app/me@example.yaml":      newServiceAccount("me"),
		"app/a/kustomization.yaml": "namespace: a\nresources: [all.yaml]",
		"app/a/all.yaml":           newServiceAccount("web") + "---\n" + newServiceAccount("web-admin"),
		"app/b/kustomization.yml":  "\uFEFFnamespace: b\r\nresources: [all.yaml]\r\n",
		"app/b/all.yaml":           "apiVersion: v1\nkind: List\nitems:\n- " + newServiceAccount("web"),
	})
	var actual []string
	for _, object := range tree.Objects() {
		actual = append(actual, filepath.ToSlash(object.Origin.String())+" "+object.GetName())
	}
	const expected = "app/a/all.yaml:1 x-web, app/a/all.yaml:3 x-web-admin, app/b/all.yaml:4 x-web, app/me@example.yaml:1 x-me"
	if strings.Join(actual, ", ") != expected || tree.Err() != nil {
		t.Errorf("got %q: %v", actual, tree.Err())
	}
}

func TestCyclesAreErrors(t *testing.T) {
	for kustomization, expected := range map[string]string{
		"resources: [.]":    "cycle detected",
		"transformers: [.]": "cycle detected",
	} {
		assertOneError(t, readFiles(t, map[string]string{"app/kustomization.yaml": kustomization}), expected)
	}
}

func TestUnusedFilesAreSkippedWithAReason(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}}"
	tree := readFiles(t, map[string]string{
		"app/kustomization.yaml": "resources:\n- used.yaml\n# - old.yaml\n", "app/used.yaml": pod, "app/old.yaml": pod, "app/patch.yaml": pod,
		"app/component/kustomization.yaml": "kind: Component", "app/chart/Chart.yaml": "name: a", "app/chart/templates/a.yaml": "{{ a }}",
	})
	for _, reason := range []string{"commented out", "a patch that", "a kustomize Component", "a Helm chart's templates"} {
		if !strings.Contains(fmt.Sprint(tree.Skipped), reason) || len(tree.Objects()) != 1 {
			t.Errorf("got %d objects and the skips %v, expected one object and %q", len(tree.Objects()), tree.Skipped, reason)
		}
	}
}
