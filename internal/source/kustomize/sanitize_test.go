package kustomize

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

var sharedFiles = map[string]string{
	"base/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]",
	"base/web.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: settings}}]}]}}}}`,
	"app/merge.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, minReadySeconds: 1}}",
	"app/empty.yaml": "# no patch\n",
	"json.yaml": `- {op: replace, path: /metadata/namespace, value: patched}
- {op: add, path: /spec/template/spec/containers/-, value: {name: sidecar, image: web}}`,
	"plugins/kustomization.yaml": "resources: [prefix.yaml]",
	"plugins/prefix.yaml": `{apiVersion: builtin, kind: PrefixTransformer, prefix: p-, fieldSpecs: [{path: metadata/name}],
  metadata: {name: a, annotations: {config.kubernetes.io/local-config: "true"}}}`,
	"component/kustomization.yaml": "kind: Component\ncommonLabels: {c: d}\npatchesStrategicMerge: [../app/merge.yaml]",
}

func TestBuildMatchesTheLibrary(t *testing.T) {
	for name, kustomization := range map[string]string{
		"deprecated fields": `bases: [../base]
namespace: shop
namePrefix: x-
commonLabels: {tier: live}
commonAnnotations: {path: "https://example.com"}
imageTags: [{name: web, newTag: "2"}]
patchesStrategicMerge: [merge.yaml, empty.yaml]
patches: [{target: {kind: Deployment}, patch: "- {op: replace, path: /spec/minReadySeconds, value: 3}"}]
patchesJson6902: [{target: {group: apps, version: v1, kind: Deployment, name: web}, path: ../json.yaml}]`,
		"empty fields":     "resources: [../base]\nbases: []\nvars: []\ncommonLabels: {}\npatchesStrategicMerge: []",
		"vars":             "resources: [../base]\nvars: [{name: A, objref: {apiVersion: apps/v1, kind: Deployment, name: web}}]",
		"component":        "resources: [../base]\ncomponents: [../component]\nsortOptions: {order: legacy}",
		"plugin directory": "resources: [../base]\ntransformers: [../plugins]",
		"plugin file":      "transformers: [../plugins/prefix.yaml]\ngenerators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}}']",
	} {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{"app/kustomization.yaml": {Data: []byte(kustomization)}}
			for path, text := range sharedFiles {
				files[path] = &fstest.MapFile{Data: []byte(text)}
			}
			t.Chdir(t.TempDir())
			requireNoError(t, os.CopyFS(".", files))

			index := NewIndex(&manifest.Parser{})
			output := index.Build(index.Load("app"))
			if len(output.Errors) > 0 {
				t.Fatalf("Build() returned the errors %v", output.Errors)
			}

			options := krusty.MakeDefaultOptions()
			options.LoadRestrictions = types.LoadRestrictionsNone
			resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), "app")
			requireNoError(t, err)
			var expected, actual []string
			for _, resource := range resources.Resources() {
				fields, err := resource.Map()
				requireNoError(t, err)
				expected = append(expected, manifest.FormatJSON(fields))
			}
			for _, document := range output.Documents {
				actual = append(actual, manifest.FormatJSON(document.Value))
			}
			if diff := cmp.Diff(expected, actual); diff != "" {
				t.Errorf("output differs (-expected +actual):\n%s", diff)
			}
		})
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
