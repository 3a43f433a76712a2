package simulator_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/readset"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// One edit makes this pod's two lists of containers equal, or its two volumes.
const basePod = `
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: tenant-1, labels: {app: a, tier: b}}
spec:
  hostNetwork: false
  priority: 1
  containers: [{name: a, image: a, ports: [{containerPort: 1}], args: [a, b]}]
  initContainers: [{name: a, image: b, ports: [{containerPort: 1}], args: [a, b]}]
  volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]
  tolerations: [{key: a}]
`

// listEdits returns each value that differs from value at one path.
func listEdits(value any) (edits []any) {
	switch typed := value.(type) {
	case map[string]any:
		for _, key := range append(slices.Sorted(maps.Keys(typed)), "added") {
			for _, child := range listEdits(typed[key]) {
				edited := maps.Clone(typed)
				edited[key] = child
				edits = append(edits, edited)
			}
			withoutKey := maps.Clone(typed)
			delete(withoutKey, key)
			edits = append(edits, withoutKey)
		}
	case []any:
		for i, item := range typed {
			for _, child := range listEdits(item) {
				edits = append(edits, slices.Concat(typed[:i], []any{child}, typed[i+1:]))
			}
		}
		edits = append(edits, typed[1:], slices.Concat(typed, typed[:1]))
	case string:
		edits = []any{map[bool]string{true: "b", false: "a"}[typed == "a"]}
	case bool:
		edits = []any{!typed, nil}
	case int64:
		edits = []any{typed + 1, fmt.Sprint(typed)}
	default:
		edits = []any{"a"}
	}
	return edits
}

// listEditedPods returns basePod, followed by every Pod that is one edit from it, or in another namespace.
func listEditedPods(t *testing.T) []*manifest.Object {
	t.Helper()
	pod := testutil.ParseObjects(t, basePod)[0]
	pods := []*manifest.Object{pod}
	add := func(value any, path ...string) {
		edited := manifest.New(runtime.DeepCopyJSON(pod.Object))
		parent, _ := manifest.GetValue(edited.Object, path[:len(path)-1])
		fields, _ := parent.(map[string]any)
		fields[path[len(path)-1]] = value
		pods = append(pods, edited)
	}
	for _, path := range [][]string{{"spec"}, {"metadata", "labels"}, {"metadata", "name"}} {
		value, _ := manifest.GetValue(pod.Object, path)
		for _, edited := range listEdits(value) {
			add(edited, path...)
		}
	}
	for i := range tenantCount {
		add(fmt.Sprint("tenant-", i), "metadata", "namespace")
	}
	return pods
}

// moduleName appears in an evaluation error, and differs because Gatekeeper gives its modules other names.
var moduleName = regexp.MustCompile(`(template|\S+#rego):`)

// compareOnEditedPods caches the result for pods[0], then expects Gatekeeper's result for each pod. It returns the number
// of distinct results, and of cache hits.
func compareOnEditedPods(t *testing.T, policies, pods []*manifest.Object) (resultCount, hitCount int) {
	t.Helper()
	upstream := must(newUpstream(t, policies, newNamespaces(t)))
	sim := must(new(simulator.Loader).Load(simulator.Options{Policies: policies, Objects: newNamespaces(t)}))
	results := map[string]bool{}
	ignoreLocations := cmp.Transformer("", func(text string) string { return moduleName.ReplaceAllString(text, "") })
	warmUp(t, sim, pods[0])
	for _, pod := range pods {
		request := must(admission.NewRequest(admission.Webhook, pod))
		verdict := must(sim.Admit(t.Context(), request))
		expected, actual := upstream.admit(t.Context(), request), summarizeVerdict(verdict)
		for i, violation := range verdict.Violations {
			if violation.IsError && violation.Details == nil { // Gatekeeper gives a Rego error empty details.
				actual.Violations[i] = strings.TrimSuffix(actual.Violations[i], "null")
				expected.Violations[i] = strings.TrimSuffix(strings.TrimSuffix(expected.Violations[i], "null"), "{}")
			}
		}
		if diff := cmp.Diff(expected, actual, cmp.FilterPath(isStringPath, ignoreLocations)); diff != "" {
			t.Fatalf("%s (-upstream +actual):\n%s", manifest.FormatJSON(pod.Object), diff)
		}
		results[strings.Join(actual.Violations, "\n")] = true
		hitCount += verdict.CacheHits
	}
	return len(results), hitCount
}

func isStringPath(path cmp.Path) bool {
	_, isIndex := path.Last().(cmp.SliceIndex)
	return isIndex
}

// warmUp admits pod until its result is cached.
func warmUp(t *testing.T, sim *simulator.Simulator, pod *manifest.Object) {
	t.Helper()
	for range readset.WarmupCount + 1 {
		must(sim.Admit(t.Context(), must(admission.NewRequest(admission.Webhook, pod))))
	}
}

// expectCacheUse fails unless some edit changes the result and some result comes from the cache.
func expectCacheUse(t *testing.T, policies []*manifest.Object) {
	t.Helper()
	resultCount, hitCount := compareOnEditedPods(t, policies, listEditedPods(t))
	if resultCount < 2 || hitCount == 0 {
		t.Errorf("expected several results and a cache hit, got %d results and %d hits", resultCount, hitCount)
	}
}

func TestRegoCacheMatchesGatekeeperAfterEachEdit(t *testing.T) {
	t.Parallel()
	const helpers = `
all_containers[c] { c := spec.containers[_] }
all_containers[c] { c := spec.initContainers[_] }
lists[l] { l := spec[_]; is_array(l) }
image(c) := c.image
shape([_]) := 1
shape([_, _]) := 2
indexed := 1 { spec.hostNetwork == true }
indexed := 2 { spec.tolerations[0].key == "b" }
conflict := c.image { some c in all_containers }
by_name[c.name] := c { c := spec.containers[_] }
first_image := [c.image | all_containers[c]][0]
skipped_by_index { conflict; input.review.operation == "UPDATE"; spec.priority == 1 }
skipped_by_index { spec.hostNetwork == true }
pick(volume) := volume { volume.name == "b" } else := spec.volumes[0].name
by_field[{"image": c.image, "field": field}] { c := spec[field][_] }
twice(text) := concat("", [text, text])
named(text) := concat("", [text, input.review.name])
`
	for _, expression := range []string{
		`spec.containers[0].image`, `object.get(spec, "added", 0)`, `object.get(spec, ["containers", 0, "added"], 0)`,
		`count(spec)`, `count(spec.volumes)`, `[k | spec[k]]`, `[k | _ = spec.containers[_][k]]`, `[x | x := spec[_][_].name]`,
		`count(all_containers)`, `[c.image | all_containers[c]]`, `count(lists)`, `count({v | v := spec.volumes[_]})`,
		`count({spec.containers, spec.initContainers})`, `count({l | some k in ["containers", "initContainers"]; l := spec[k]})`,
		`count({[spec.containers], [spec.initContainers]})`, `count({{"l": spec.containers}, {"l": spec.initContainers}})`,
		`count({l: 1 | some k in ["containers", "initContainers"]; l := object.get(spec, k, [])})`,
		`[1 | {[{"key": "b"}]}[spec.tolerations]]`, `[1 | {[{"key": "a"}]: 1}[spec.tolerations]]`, `spec.tolerations in {[{"key": "b"}]}`,
		`count({object.union(spec, {}).tolerations, [{"key": "a"}]})`, `count({object.remove(spec, ["a"]).tolerations, [{"key": "a"}]})`,
		`spec.containers == spec.initContainers`, `[1 | spec.containers = spec.initContainers]`, `spec.volumes[0] == spec.volumes[1]`,
		`[1 | {"key": "b"} = spec.tolerations[_]]`, `[k | [{"key": k}] = spec.tolerations]`, `{"key": "b"} in spec.tolerations`,
		`spec.volumes[0].emptyDir == {}`, `spec.volumes[0] < spec.volumes[1]`, `spec.containers[0].args`, `spec.containers`, `spec.volumes[1]`,
		`[image(c) | c := spec[_][_]]`, `shape(spec.volumes)`, `indexed`, `conflict`, `[p | walk(spec, [p, "b"])]`, `json.marshal(spec.volumes)`,
		`[1 | every v in spec.volumes { v.name == "a" }]`, `type_name(spec.priority)`, `[1 | not spec.hostNetwork]`,
		`input.review.name`, `input.review.namespaceObject.metadata.labels`, `data.inventory.cluster.v1.Namespace[input.review.namespace].metadata.name`,
		`[twice(spec.containers[0].image), named("a")]`,
		`count({sprintf("%v", [c.image]) | some c in all_containers})`, `count(sprintf("%v", [spec.volumes]))`, `count(input.review.name)`,
		`object.keys(spec.containers[0])`, `array.concat(spec.containers, spec.initContainers)[1].image`, `by_name.a.image`,
		`{c.name: c.image | some c in spec.containers}`, `object.get(spec, split(spec.tolerations[0].key, "."), spec.containers[0].image)`,
		`object.get(spec, array.concat(["containers"], [0, "image"]), 0)`, `first_image`, `{i | by_field[{"image": i, "field": "initContainers"}]}`, `[spec.priority | spec.added]`,
		`skipped_by_index`, `pick(spec.volumes[1])`,
		`[1 | all_containers[spec.containers[0]]; not lists[[{"key": "b"}]]]`,
		`{k | input.review.object.metadata.labels[k] == spec.containers[0].image}`,
	} {
		t.Run(expression, func(t *testing.T) {
			t.Parallel()
			rules := helpers + `violation[{"msg": sprintf("%v", [result])}] { result := ` + expression + " }"
			policies := newRegoPolicy(t, strings.ReplaceAll(rules, "spec", "input.review.object.spec"))
			if expression == "conflict" { // An error is not cached.
				compareOnEditedPods(t, policies, listEditedPods(t))
			} else {
				expectCacheUse(t, policies)
			}
		})
	}
}

func TestCELCacheMatchesGatekeeperAfterEachEdit(t *testing.T) {
	t.Parallel()
	for _, expression := range []string{
		`variables.spec.containers[0].image == "a"`, `has(variables.spec.added)`, `"added" in object.spec`, `object.spec[?"added"].hasValue()`,
		`size(object.spec) == 6`, `size(object.spec.volumes) == 2`, `object.spec.all(k, k != "added")`, `object.metadata.labels.all(k, v, v != "b")`,
		`object.spec.containers == object.spec.initContainers`, `object.spec.volumes[0] == object.spec.volumes[1]`,
		`object.spec.tolerations == [{"key": "a"}]`, `[{"key": "a"}] == object.spec.tolerations`, `{"key": "a"} in object.spec.tolerations`,
		`object.spec.containers[0] in object.spec.initContainers`, `sets.equivalent(object.spec.containers, object.spec.initContainers)`,
		`size((object.spec.containers + object.spec.initContainers).distinct()) == 1`, `object.spec.volumes.indexOf(object.spec.volumes[1]) == 1`,
		`optional.ofNonZeroValue(object.spec.volumes[0].emptyDir).hasValue()`, `"%s".format([object.spec.tolerations]).contains("a")`,
		`object.spec.containers[0].args.join("") == "ab"`, `object.spec.containers[0].args.isSorted() && object.spec.containers[0].args[1] == "b"`,
		`type(object.spec.priority) == int`, `object.spec.hostNetwork == null`, `object.spec.priority + 1 == 2`,
		`object.spec.volumes.transformMap(i, v, v.name)[1] == "b"`, `request.name == "web"`, `namespaceObject.metadata.name == "tenant-1"`,
		`size(object.metadata.name + object.spec.containers[0].image) == 4`, `object.spec.containers[0].image + "x" == "ax"`,
		`(object.spec.containers + object.spec.initContainers).filter(c, c.image == "a").size() == 1`, `"b" in object.spec.containers[0].args`,
		`object.spec.?added.orValue(object.spec.containers[0].image) == "a"`, `object.spec.?added.optMap(v, v == "a").orValue(false)`,
		`(request.operation == "UPDATE" ? oldObject : object).spec.containers[0].image == "a"`, `{"x": object.spec.volumes[1]}.x.name == "b"`,
		`object.spec.containers.exists_one(object, object.image == "a")`, `object.spec.containers[0].image in {"a": 1}`,
		`oldObject == null && object.metadata.labels[variables.params.label] == "a"`,
	} {
		t.Run(expression, func(t *testing.T) {
			t.Parallel()
			expectCacheUse(t, newCELPolicy(t, expression, `"denied"`))
		})
	}
}

// newCELPolicy returns a template with one validation, and a constraint that matches everything.
func newCELPolicy(t *testing.T, expression, message string) []*manifest.Object {
	t.Helper()
	return testutil.ParseObjects(t, fmt.Sprintf(`
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: probe}
spec:
  crd: {spec: {names: {kind: Probe}, validation: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: K8sNativeValidation
          source:
            variables: [{name: spec, expression: variables.anyObject.spec}]
            validations: [{expression: %s, messageExpression: %s}]
---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Probe, metadata: {name: probe}, spec: {parameters: {label: app}}}
`, manifest.FormatJSON(expression), manifest.FormatJSON(message)))
}

func TestMutatorCacheMatchesGatekeeperAfterEachEdit(t *testing.T) {
	t.Parallel()
	const pods = "applyTo: [{groups: [''], versions: [v1], kinds: [Pod]}]"
	for _, mutator := range []string{
		`kind: Assign, spec: {` + pods + `, location: "spec.containers[name: a].tty", parameters: {assign: {value: true}}}`,
		`kind: Assign, spec: {` + pods + `, location: spec.added, parameters: {assign: {value: b}, pathTests: [{subPath: spec.added, condition: MustNotExist}]}}`,
		`kind: Assign, spec: {` + pods + `, location: spec.hostname, parameters: {assign: {fromMetadata: {field: name}}}}`,
		`kind: Assign, spec: {` + pods + `, match: {name: web}, location: spec.hostname, parameters: {assign: {value: a}}}`,
		`kind: Assign, spec: {` + pods + `, match: {namespaces: [tenant-1]}, location: spec.hostname, parameters: {assign: {value: a}}}`,
		`kind: Assign, spec: {` + pods + `, match: {labelSelector: {matchLabels: {app: a}}}, location: spec.hostname, parameters: {assign: {value: a}}}`,
		`kind: AssignMetadata, spec: {location: metadata.labels.added, parameters: {assign: {value: b}}}`,
		`kind: ModifySet, spec: {` + pods + `, location: spec.tolerations, parameters: {operation: merge, values: {fromList: [{key: b}]}}}`,
	} {
		policies := testutil.ParseObjects(t, "{apiVersion: mutations.gatekeeper.sh/v1, metadata: {name: probe}, "+mutator+"}")
		// Gatekeeper rejects a list item that lacks its key.
		compareOnEditedPods(t, policies, slices.DeleteFunc(listEditedPods(t), func(pod *manifest.Object) bool {
			containers := manifest.Document{Value: pod.Object}.Field("spec", "containers").Items()
			return slices.ContainsFunc(containers, func(c manifest.Document) bool { return c.GetString("name") == "" })
		}))
	}
}

func TestNondeterministicRegoIsNotCached(t *testing.T) {
	for _, call := range []string{"time.now_ns()", `rand.intn("", 1000000000000)`, `uuid.rfc4122("")`} {
		policies := newRegoPolicy(t, `draw(_) := `+call+"\n"+`violation[{"msg": sprintf("%v", [draw("")])}] { true }`)
		sim, seen := must(new(simulator.Loader).Load(simulator.Options{Policies: policies, Objects: newNamespaces(t)})), map[string]bool{}
		for range 20 {
			request := must(admission.NewRequest(admission.Webhook, testutil.ParseObjects(t, basePod)[0]))
			seen[must(sim.Admit(t.Context(), request)).Violations[0].Message] = true
		}
		if len(seen) != 20 {
			t.Errorf("%s gave %d values in 20 reviews", call, len(seen))
		}
	}
}
