package packs_test

import (
	"strconv"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

var (
	labelKeys = []string{sample.PoolKey, sample.PoolKey, "zone"}
	// The last has no mutator.
	poolNames = []string{"pool-a", "007", "true", "Pool_A.1", "unknown"}
)

func generateNode(source *sample.Source, name string) *corev1.Node {
	node := &corev1.Node{Name: name, Labels: map[string]string{}}
	for _, key := range labelKeys {
		if source.Chance(70) {
			node.Labels[key] = sample.OneOf(source, poolNames...)
		}
	}
	if pool, hasPool := node.Labels[sample.PoolKey]; hasPool && source.Chance(50) {
		node.Spec.Taints = []corev1.Taint{{Key: sample.TaintKey, Value: pool, Effect: corev1.TaintEffectNoSchedule}}
	}
	return node
}

func generateTerm(source *sample.Source) (term corev1.NodeSelectorTerm) {
	for range source.IntN(3) {
		requirement := corev1.NodeSelectorRequirement{Key: sample.OneOf(source, labelKeys...)}
		requirement.Operator = sample.OneOf[corev1.NodeSelectorOperator](source, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		switch requirement.Operator {
		case "In", "NotIn":
			requirement.Values = []string{sample.OneOf(source, poolNames...), sample.OneOf(source, poolNames...)}
		case "Gt", "Lt":
			requirement.Values = []string{strconv.Itoa(5 + source.IntN(5))}
		default:
		}
		term.MatchExpressions = append(term.MatchExpressions, requirement)
	}
	return term
}

func generatePod(source *sample.Source, namespace string, nodes []*corev1.Node) *corev1.Pod {
	pod := &corev1.Pod{
		APIVersion: "v1", Kind: "Pod",
		Name: "web", Namespace: namespace,
	}
	if source.Chance(50) {
		pod.Spec.NodeSelector = map[string]string{sample.OneOf(source, labelKeys...): sample.OneOf(source, poolNames...)}
	}
	if source.Chance(50) {
		terms := []corev1.NodeSelectorTerm{generateTerm(source), generateTerm(source)}
		pod.Spec.Affinity = sample.RequiredAffinity(terms[:1+source.IntN(2)]...)
	}
	for range source.IntN(3) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, sample.OneOf(source,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "gpu", Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "spot", Value: "yes"},
			corev1.Toleration{Key: sample.TaintKey, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: sample.TaintKey, Value: sample.OneOf(source, poolNames...)},
		))
	}
	if source.Chance(10) {
		pod.Spec.NodeName = sample.OneOf(source, nodes...).Name
	}
	return pod
}

// canRunOn applies the scheduler's predicates. A pod with nodeName bypasses the scheduler.
func canRunOn(pod *corev1.Pod, node *corev1.Node) bool {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == node.Name
	}
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	_, hasUntoleratedTaint := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, nil, false)
	return selected && !hasUntoleratedTaint
}

func newTenantCluster(t *testing.T, settings *pack.Settings) (*simulator.Simulator, *admission.Inventory, *pack.Library) {
	t.Helper()
	namespaces := sample.New(0, len(poolNames)+1, 1).Namespaces()
	for i, pool := range poolNames {
		namespaces[i].Labels[sample.PoolLabel] = pool
	}
	delete(namespaces[len(poolNames)].Labels, sample.PoolLabel)
	cluster := testutil.ConvertObjects(t, namespaces...)
	library, err := pack.Build(settings, cluster[:len(poolNames)-1])
	if err != nil {
		t.Fatal(err)
	}
	policies, err := new(simulator.Loader).Load(simulator.Options{Policies: library.Objects()})
	if err != nil {
		t.Fatal(err)
	}
	return policies, admission.NewInventory(cluster), library
}

func TestNoAdmittedPodLeavesItsPool(t *testing.T) {
	for _, mode := range []string{"static", "lookup"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			policies, inventory, library := newTenantCluster(t, parseSettings(t, "placement: {alsoAllowed: {pool-a: ['007']}, mode: "+mode+"}"))
			source := sample.New(1, 1, 1)
			var placements, alternatePlacements int
			for range 2000 {
				nodes := make([]*corev1.Node, 8)
				for i := range nodes {
					nodes[i] = generateNode(source, "node-"+strconv.Itoa(i))
				}
				tenant := source.IntN(len(poolNames) + 1)
				request, _ := admission.NewRequest(admission.Webhook, testutil.ConvertObjects(t, generatePod(source, "tenant-"+strconv.Itoa(tenant), nodes))[0])
				request.Providers, request.SkipMutation = library.Providers, source.Chance(20)
				verdict, err := policies.WithInventory(inventory).Admit(t.Context(), request)
				if err != nil {
					t.Fatal(err)
				}
				if !verdict.Allowed() {
					continue
				}
				request.Object = verdict.Object
				if secondVerdict, err := policies.WithInventory(inventory).Admit(t.Context(), request); err != nil || len(secondVerdict.Patch) > 0 {
					t.Fatalf("a second pass over %v gives %v, %v", verdict.Object, secondVerdict, err)
				}
				count, alternateCount := checkPlacements(t, verdict, tenant, nodes)
				placements += count
				alternatePlacements += alternateCount
			}
			if alternatePlacements == 0 {
				t.Error("no pod could run on the pool that is also allowed")
			}
			if placements < 500 {
				t.Errorf("only %d placements were possible, expected at least 500", placements)
			}
		})
	}
}

func checkPlacements(t *testing.T, verdict *admission.Verdict, tenant int, nodes []*corev1.Node) (placements, alternatePlacements int) {
	t.Helper()
	var pod corev1.Pod
	if err := verdict.Object.DecodeInto(&pod); err != nil {
		t.Fatal(err)
	}
	for _, node := range nodes {
		if !canRunOn(&pod, node) {
			continue
		}
		placements++
		switch pinned := tenant < len(poolNames); {
		case tenant == 0 && node.Labels[sample.PoolKey] == "007" && len(verdict.Violations) == 0:
			alternatePlacements++
		case pinned && node.Labels[sample.PoolKey] != poolNames[tenant]:
			t.Fatalf("a pod of pool %s can run on %v: %v", poolNames[tenant], node.Labels, verdict.Object)
		case !pinned && len(node.Spec.Taints) > 0:
			t.Fatalf("an unpinned tenant's pod can run on the tainted %v: %v", node.Labels, verdict.Object)
		case len(verdict.Violations) > 0:
			t.Fatalf("a pod that can run on %v has the violations %v", node.Labels, verdict.Violations)
		}
	}
	return placements, alternatePlacements
}
