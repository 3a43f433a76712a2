package rego_test

import (
	"fmt"
	"testing"
)

const (
	rbacHeader = "apiVersion: rbac.authorization.k8s.io/v1\n"
	controller = "{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}"
	// threeRules need permissions cluster-wide, in one namespace, and on a clone source.
	threeRules = `
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: furnish}
spec:
  rules:
    - generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: "{{name}}", synchronize: true, data: {data: {a: b}}}
    - generate: {apiVersion: v1, kind: LimitRange, name: a, namespace: team-1, data: {}}
    - generate: {namespace: "{{name}}", cloneList: {namespace: team-2, kinds: [v1/Secret]}}
`
)

func BenchmarkGenerateAccess(b *testing.B) {
	const bindings = 5000
	const userSubjects = "{kind: User, name: user-%[1]d}, {kind: Group, name: group-%[1]d}"
	for _, layout := range []struct{ name, kind, subjects string }{
		{"RoleBindings in 500 namespaces", "Role", userSubjects + ", " + controller},
		{"ClusterRoleBindings of others", "ClusterRole", userSubjects},
		{"ClusterRoleBindings that all name the controller", "ClusterRole", userSubjects + ", " + controller},
	} {
		gatekeeper := newUpstreamClient(b, "generate")
		grantRole := func(kind, metadata, name, rule, subjects string) {
			gatekeeper.syncObject(b, parseObject(b, fmt.Sprintf(rbacHeader+"kind: %s\nmetadata: {name: %s%s}\nrules: [%s]", kind, name, metadata, rule)))
			gatekeeper.syncObject(b, parseObject(b, fmt.Sprintf(rbacHeader+"kind: %[1]sBinding\nmetadata: {name: %[2]s%[3]s}\nroleRef: {kind: %[1]s, name: %[2]s}\nsubjects: [%[4]s]",
				kind, name, metadata, subjects)))
		}
		for i := range bindings {
			namespace := ""
			if layout.kind == "Role" {
				namespace = fmt.Sprint(", namespace: team-", i%500)
			}
			grantRole(layout.kind, namespace, fmt.Sprint("role-", i),
				fmt.Sprintf("{apiGroups: [example.com], resources: [things-%d, widgets], verbs: [get, list]}", i), fmt.Sprintf(layout.subjects, i))
		}
		grantRole("ClusterRole", "", "kyverno", `{apiGroups: [""], resources: [configmaps, limitranges, secrets], verbs: ["*"]}`, controller)
		gatekeeper.benchmarkReview(b, fmt.Sprint(bindings, " ", layout.name), parseObject(b, threeRules), nil, 0)
	}
}
