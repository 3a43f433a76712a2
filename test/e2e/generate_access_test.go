//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// accessSubjects are users, with the groups that the API server gives them.
var accessSubjects = map[string][]string{
	"system:serviceaccount:one:robot": {"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:one"},
	"system:serviceaccount:two:robot": {"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:two"},
	"robot":                           {"system:authenticated"},
}

// accessTarget identifies a resource in the terms of both a generate rule and the authorizer.
type accessTarget struct {
	apiVersion, kind string
	authorizationv1.ResourceAttributes
}

func listAccessTargets() []accessTarget {
	var targets []accessTarget
	add := func(apiVersion, kind, group, resource, subresource string, namespaces ...string) {
		for _, namespace := range namespaces {
			attributes := authorizationv1.ResourceAttributes{Group: group, Resource: resource, Subresource: subresource, Namespace: namespace}
			targets = append(targets, accessTarget{apiVersion, kind, attributes})
		}
	}
	add("v1", "Pod", "", "pods", "", "one", "two", "")
	add("v1", "Pod/status", "", "pods", "status", "one", "two", "")
	add("apps/v1", "Deployment", "apps", "deployments", "", "one", "two", "")
	add("apps/v1", "Deployment/scale", "apps", "deployments", "scale", "one", "two", "")
	add("example.com/v1", "Pod", "example.com", "pods", "", "one", "two", "")
	add("v1", "Node", "", "nodes", "", "")
	return targets
}

func TestGenerateAccessAgreesWithTheAuthorizer(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Controllers: true})
	addKyvernoKinds(t, c)
	c.AddNamespace(t, "one", nil)
	c.AddNamespace(t, "two", nil)
	offline := installAccessChecks(t, c)
	// Each review would otherwise go through both webhooks, which takes most of the time.
	for _, kind := range []string{"mutating", "validating"} {
		c.RunKubectl(t, "patch", kind+"webhookconfiguration", "gatekeeper-"+kind+"-webhook-configuration", "--type=json",
			`--patch=[{"op": "add", "path": "/webhooks/0/matchConditions", "value": [
				{"name": "not-authorization", "expression": "!request.resource.group.endsWith('authorization.k8s.io')"}]}]`).ExpectExitCode(t, 0)
	}
	targets := listAccessTargets()
	policy := buildGeneratePolicy(targets)

	decisions := map[bool]int{}
	for seed := range uint64(30) {
		written := generateRBAC(t, rand.New(rand.NewPCG(seed, 0)))
		stored, err := admission.ConvertToStored(written)
		requireNoError(t, err)
		replaceRBAC(t, c, written, stored, seed)

		verdict, err := offline.WithInventory(admission.NewInventory(stored)).Admit(t.Context(), admission.Request{Object: policy})
		requireNoError(t, err)
		denied := map[string]sets.Set[string]{
			"the runner": parseDeniedVerbs(fmt.Sprint(verdict.Violations)),
			"Gatekeeper": parseDeniedVerbs(fmt.Sprint(c.Client.Create(t.Context(), policy.DeepCopy(), client.DryRunAll))),
		}
		for subject := range accessSubjects {
			for i, target := range targets {
				for _, target.Verb = range []string{"get", "create", "update", "delete"} {
					allowed := isAuthorized(t, c, subject, target.ResourceAttributes)
					decisions[allowed]++
					for evaluator, verbs := range denied {
						if verbs.Has(fmt.Sprint(i, " ", subject, " ", target.Verb)) == allowed {
							t.Errorf("seed %d: the authorizer says %t to %s for %+v, and %s does not", seed, allowed, subject, target, evaluator)
						}
					}
				}
			}
		}
	}
	t.Logf("%d decisions allow and %d deny", decisions[true], decisions[false])
	if decisions[true]+decisions[false] < 5000 || min(decisions[true], decisions[false]) < 1000 {
		t.Error("too few decisions of each kind")
	}
}

// installAccessChecks gives each subject a constraint, in the cluster and offline.
func installAccessChecks(t *testing.T, c *testcluster.Cluster) *simulator.Simulator {
	t.Helper()
	c.Install(t, "packs: [generate]")
	settings, err := packs.LoadSettings(c.WriteFile(t, "packs: [generate]"))
	requireNoError(t, err)
	built, err := pack.Build(settings, nil)
	requireNoError(t, err)
	objects := built.Objects()
	original := objects[slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.GetKind() == "K8sKyvernoGenerateAccess" })]
	for subject := range accessSubjects {
		constraint := manifest.New(original.DeepCopy().Object)
		constraint.SetName(strings.ReplaceAll(subject, ":", "-"))
		constraint.Object["spec"].(map[string]any)["parameters"].(map[string]any)["subject"] = subject
		c.ApplyObjects(t, &constraint.Unstructured)
		objects = append(objects, constraint)
		testcluster.WaitUntil(t, "the constraint of "+subject+" is enforced", func() error {
			if err := c.Client.Create(t.Context(), buildGeneratePolicy(listAccessTargets()).DeepCopy(), client.DryRunAll); !parseDeniedVerbs(fmt.Sprint(err)).Has("0 " + subject + " get") {
				return fmt.Errorf("the answer is %q", fmt.Sprint(err))
			}
			return nil
		})
	}
	policies, err := new(simulator.Loader).Load(simulator.Options{Policies: objects})
	requireNoError(t, err)
	return policies
}

func buildGeneratePolicy(targets []accessTarget) *manifest.Object {
	var rules []any
	for _, target := range targets {
		namespace := target.Namespace
		if namespace == "" && target.kind != "Node" {
			namespace = "{{any}}"
		}
		rules = append(rules, map[string]any{"generate": map[string]any{
			"apiVersion": target.apiVersion, "kind": target.kind, "name": "a", "namespace": namespace, "synchronize": true,
		}})
	}
	return manifest.New(map[string]any{
		"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": map[string]any{"name": "a"}, "spec": map[string]any{"rules": rules},
	})
}

var missingVerbs = regexp.MustCompile(`spec\.rules\[(\d+)\]\.generate\.kind: (\S+) may not ((?:\w+, )*\w+) `)

// parseDeniedVerbs parses messages into a set of "rule subject verb".
func parseDeniedVerbs(messages string) sets.Set[string] {
	denied := sets.New[string]()
	for _, found := range missingVerbs.FindAllStringSubmatch(messages, -1) {
		for verb := range strings.SplitSeq(found[3], ", ") {
			denied.Insert(found[1] + " " + found[2] + " " + verb)
		}
	}
	return denied
}

func isAuthorized(t *testing.T, c *testcluster.Cluster, subject string, attributes authorizationv1.ResourceAttributes) bool {
	t.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: subject, Groups: accessSubjects[subject], ResourceAttributes: &attributes,
	}}
	requireNoError(t, c.Client.Create(t.Context(), review))
	return review.Status.Allowed
}

// replaceRBAC returns once the aggregation controller, the authorizer and Gatekeeper have all seen the objects.
func replaceRBAC(t *testing.T, c *testcluster.Cluster, written, stored []*manifest.Object, seed uint64) {
	t.Helper()
	for _, namespace := range []string{"one", "two"} {
		for _, kind := range []client.Object{&rbacv1.RoleBinding{}, &rbacv1.Role{}, &rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRole{}} {
			requireNoError(t, c.Client.DeleteAllOf(t.Context(), kind, client.InNamespace(namespace), client.HasLabels{"random"}))
		}
	}
	for _, object := range written {
		requireNoError(t, c.Client.Create(t.Context(), object.DeepCopy()))
	}
	ruleSet := func(role rbacv1.ClusterRole) sets.Set[string] {
		rules := sets.New[string]()
		for _, rule := range role.Rules {
			rules.Insert(rule.String())
		}
		return rules
	}
	testcluster.WaitUntil(t, "the controller aggregates what the runner does", func() error {
		var live, offline rbacv1.ClusterRole
		requireNoError(t, stored[slices.IndexFunc(stored, func(o *manifest.Object) bool { return o.GetName() == "aggregate" })].DecodeInto(&offline))
		requireNoError(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "aggregate"}, &live))
		if !ruleSet(live).Equal(ruleSet(offline)) {
			return fmt.Errorf("the cluster has %v, and the runner %v", live.Rules, offline.Rules)
		}
		return nil
	})
	// The authorizer watches each kind in order, so it has the others once it has these.
	for kind, namespace := range map[string]string{"Role": "one", "ClusterRole": ""} {
		verb := fmt.Sprint(kind, seed)
		c.Apply(t, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]s
metadata: {name: last, namespace: %[2]q, labels: {random: ""}}
rules: [{apiGroups: [""], resources: [pods], verbs: [%[3]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]sBinding
metadata: {name: last, namespace: %[2]q, labels: {random: ""}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: last}
subjects: [{kind: User, name: last}]
`, kind, namespace, verb))
		testcluster.WaitUntil(t, "the authorizer has every "+kind, func() error {
			if !isAuthorized(t, c, "last", authorizationv1.ResourceAttributes{Resource: "pods", Verb: verb, Namespace: namespace}) {
				return fmt.Errorf("it denies %s", verb)
			}
			return nil
		})
	}
	c.WaitForSync(t)
}

// generateRBAC uses few distinct names, so that partial matches are common.
func generateRBAC(t *testing.T, random *rand.Rand) []*manifest.Object {
	t.Helper()
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	pickOneOrTwo := func(from ...string) []string { return []string{pick(from...), pick(from...)}[:1+random.IntN(2)] }
	rules := func() (result []rbacv1.PolicyRule) {
		for range 1 + random.IntN(4) {
			result = append(result, rbacv1.PolicyRule{
				APIGroups:     pickOneOrTwo("", "", "apps", "example.com", "*"),
				Resources:     pickOneOrTwo("pods", "pods/status", "pods/*", "deployments", "deployments/scale", "*/scale", "*/status", "*/*", "nodes", "*", "*"),
				Verbs:         pickOneOrTwo("get", "create", "update", "delete", "list", "*", "*"),
				ResourceNames: strings.Fields(pick("", "", "", "", "a", "*")),
			})
		}
		return result
	}
	subjects := func(namespace string) (result []rbacv1.Subject) {
		for range 1 + random.IntN(3) {
			subject := rbacv1.Subject{Kind: pick("User", "Group", "ServiceAccount"), Name: pick("robot", "robot", "other")}
			if subject.Kind == "ServiceAccount" {
				subject.Namespace = pick("one", "two", map[bool]string{true: "three"}[namespace == ""]) // only a RoleBinding may leave it out
			} else {
				subject.Name = pick("robot", "system:serviceaccount:one:robot", "system:authenticated", "system:serviceaccounts", "system:serviceaccounts:two")
			}
			result = append(result, subject)
		}
		return result
	}
	var objects []*manifest.Object
	add := func(kind, namespace, name string, typed client.Object) {
		typed.GetObjectKind().SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
		typed.SetName(name)
		typed.SetNamespace(namespace)
		typed.SetLabels(map[string]string{"random": pick("part", "whole")})
		object, err := manifest.FromTyped(typed)
		requireNoError(t, err)
		objects = append(objects, object)
	}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: pick("a", "b", "c", "a", "b", "c", "aggregate", "absent")}
	}
	add("ClusterRole", "", "aggregate", &rbacv1.ClusterRole{AggregationRule: &rbacv1.AggregationRule{
		ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"random": "part"}}},
	}})
	for _, name := range []string{"a", "b", "c"} {
		add("ClusterRole", "", name, &rbacv1.ClusterRole{Rules: rules()})
		add("ClusterRoleBinding", "", name, &rbacv1.ClusterRoleBinding{RoleRef: role("ClusterRole"), Subjects: subjects("")})
		for _, namespace := range []string{"one", "two"} {
			add("Role", namespace, name, &rbacv1.Role{Rules: rules()})
			add("RoleBinding", namespace, name, &rbacv1.RoleBinding{RoleRef: role(pick("Role", "ClusterRole")), Subjects: subjects(namespace)})
		}
	}
	return objects
}
