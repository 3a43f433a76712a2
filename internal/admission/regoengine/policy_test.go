package regoengine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

type object = map[string]any

func newModule(rules string) regoengine.Module {
	origin := manifest.Origin{File: "template.yaml", Line: 10}
	return regoengine.Module{ID: "entry", Text: "package probe\n" + rules, Version: ast.RegoV1, Origin: origin}
}

func newPolicy(tb testing.TB, rules string) *regoengine.Policy {
	tb.Helper()
	program, err := regoengine.Compile([]regoengine.Module{newModule(rules)}, regoengine.CompileOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	policy, err := regoengine.NewPolicy(program, object{"field": "spec"})
	if err != nil {
		tb.Fatal(err)
	}
	return policy
}

// newInventory returns an inventory of nodeCount Nodes, and the number of reads from it so far.
func newInventory(nodeCount int) (inventory *regoengine.Inventory, readCount *int) {
	nodes := object{}
	for i := range nodeCount {
		nodes[fmt.Sprint("node-", i)] = object{"spec": object{"zone": fmt.Sprint("zone-", i%3)}}
	}
	readCount = new(0)
	return regoengine.NewInventory(func(context.Context, []string) map[string]any {
		*readCount++
		return object{"cluster": object{"v1": object{"Node": nodes}}}
	}), readCount
}

func evaluate(tb testing.TB, policy *regoengine.Policy, inventory *regoengine.Inventory, request regoengine.Request) regoengine.Result {
	tb.Helper()
	result, err := policy.Evaluate(tb.Context(), inventory, &request)
	if err != nil {
		tb.Fatal(err)
	}
	return result
}

func newRequest(subject object) regoengine.Request {
	return regoengine.Request{Review: object{"operation": "CREATE", "object": subject, "namespaceObject": object{}}}
}

func TestCacheIgnoresFieldsThatThePolicyCannotRead(t *testing.T) {
	// The two objects differ in spec.items[0].other and in status.
	newSubject := func(text string) object {
		return object{"spec": object{"items": []any{object{"name": "a", "other": text}}}, "status": object{"items": text}}
	}
	const helpers = `
items contains item if some item in input.review.object.spec.items
get_name(item) := item.name
by_field contains {"field": field, "value": value} if value := input.review.object[field].items[_].name
`
	for condition, expectHit := range map[string]bool{
		`get_name(items[_]) == "b"`:                                             true,
		`input.review.object[input.parameters.field].items[0].name == "b"`:      true,
		`object.get(input.review.object, split("spec.name", "."), 1) == "b"`:    true,
		`input.review.operation == "UPDATE"; input.review.object.status == "b"`: true,
		`input.review.object.absent; json.marshal(input.review.object) == "b"`:  true,
		`by_field[{"field": "spec", "value": "b"}]`:                             true,
		`count(items) == 2`:                                                      false,
		`[item.name | some item in items] == []`:                                 false,
		`json.marshal(input.review.object.spec) == ""`:                           false,
		`input.review.object[lower("STATUS")].items == "b"`:                      false,
		`contains(sprintf("%v", [input.review.object.status]), "no such value")`: false,
		`time.now_ns() < 0`:                                                      false,
	} {
		t.Run(condition, func(t *testing.T) {
			policy := newPolicy(t, helpers+`violation contains {"msg": "denied"} if { `+condition+" }")
			inventory, _ := newInventory(0)
			for range readset.WarmupCount + 1 {
				evaluate(t, policy, inventory, newRequest(newSubject("first")))
			}
			result := evaluate(t, policy, inventory, newRequest(newSubject("other")))
			if result.CacheHit != expectHit || len(result.Violations) > 0 {
				t.Errorf("expected no violation and CacheHit %t, got %+v", expectHit, result)
			}
		})
	}
}

const zoneRules = `
zones contains node.spec.zone if some node in data.inventory.cluster.v1.Node
violation contains {"msg": "unknown zone"} if not input.review.object.zone in zones
`

func TestRequestIndependentRuleIsEvaluatedOnce(t *testing.T) {
	policy := newPolicy(t, zoneRules)
	inventory, readCount := newInventory(3)
	for i := range 20 {
		result := evaluate(t, policy, inventory, newRequest(object{"zone": fmt.Sprint("zone-", i)}))
		if isDenied := len(result.Violations) > 0; isDenied != (i >= 3) {
			t.Errorf("zone-%d got %+v", i, result)
		}
	}
	if *readCount != 1 {
		t.Errorf("expected 1 read of the inventory, got %d", *readCount)
	}
}

func TestUnsupportedRegoDependsOnItsMissingNamespace(t *testing.T) {
	policy := newPolicy(t, `
read_labels(review) := review.namespaceObject.metadata.labels
ignore(_) := 1
violation contains {"msg": "denied"} if ignore(input.review) with ignore as read_labels`)
	inventory, _ := newInventory(0)
	request := newRequest(object{})
	request.MissingNamespace = "shop"
	if result := evaluate(t, policy, inventory, request); result.MissingNamespace != "shop" {
		t.Errorf("expected the Namespace shop to be missing, got %+v", result)
	}
}

func TestCompileErrorHasTheLineInTheTemplate(t *testing.T) {
	_, err := regoengine.Compile([]regoengine.Module{newModule("\nviolation contains x if http.send({}, x)")}, regoengine.CompileOptions{})
	if err == nil || !strings.HasPrefix(err.Error(), "template.yaml:12: ") {
		t.Errorf("expected an error at template.yaml:12, got %v", err)
	}
}

// Every request differs, so only the cache of request-independent rules saves work.
func BenchmarkRuleCache(b *testing.B) {
	for _, disableCache := range []bool{false, true} {
		b.Run(fmt.Sprint("disabled=", disableCache), func(b *testing.B) {
			policy := newPolicy(b, zoneRules)
			inventory, _ := newInventory(1000)
			for i := 0; b.Loop(); i++ {
				request := newRequest(object{"zone": fmt.Sprint("zone-", i)})
				request.DisableCache = disableCache
				evaluate(b, policy, inventory, request)
			}
		})
	}
}
