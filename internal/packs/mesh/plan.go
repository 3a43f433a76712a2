package mesh

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Plan is the desired state of the managed policies in a scope.
type Plan struct {
	Policies []Policy
	Problems []Problem
}

// Policy is one managed policy.
type Policy struct {
	// Current is nil for an app that has no policy yet.
	Current *unstructured.Unstructured
	// Desired is Current itself when there is nothing to write.
	Desired *unstructured.Unstructured
	// Revoked are the callers from outside the project that Current allows.
	Revoked []string
}

// Problem is a conflict in a namespace that needs manual resolution.
type Problem struct {
	Namespace, Reason, Message string
}

// NameTaken is the reason of a Problem that leaves an app with no policy.
const NameTaken = "PolicyNameTaken"

// BuildPlan returns the plan for scope. The result does not depend on the order of Observe calls.
func (s *State) BuildPlan(scope Scope) Plan {
	var plan Plan
	members := s.listMembers(scope)
	getCallerSet := s.buildCallerSets(scope, members)
	for _, namespace := range members {
		if projects := s.listClaimingProjects(namespace); len(projects) > 1 {
			plan.Problems = append(plan.Problems, Problem{namespace, "ProjectConflict", fmt.Sprintf(
				"Projects %s each claim this namespace, so it is in none of them. Take it out of all but one.", strings.Join(projects, " and "))})
		}
		appsWithoutPolicy := sets.New[string]()
		for _, entry := range s.accounts[namespace] {
			appsWithoutPolicy.Insert(entry.app)
		}
		policies := s.policies[namespace]
		for _, name := range slices.Sorted(maps.Keys(policies)) {
			if app, isManaged := s.settings.GetManagedApp(policies[name]); isManaged {
				appsWithoutPolicy.Delete(app)
				plan.Policies = append(plan.Policies, getCallerSet(namespace, app).reconcilePolicy(policies[name]))
			}
		}
		for _, app := range sets.List(appsWithoutPolicy) {
			if name := formatPolicyName(app); policies[name] != nil {
				plan.Problems = append(plan.Problems, Problem{namespace, NameTaken, fmt.Sprintf(
					"App %s has no managed policy, and the name %s belongs to another AuthorizationPolicy. Rename that one.", app, name)})
				continue
			}
			plan.Policies = append(plan.Policies, Policy{Desired: getCallerSet(namespace, app).reconcilePolicy(s.settings.newPolicy(namespace, app)).Desired})
		}
	}
	return plan
}

// buildCallerSets reads accounts only from Pods and ServiceAccounts. If it read other policies, a "*" added to one
// would propagate to the whole project.
func (s *State) buildCallerSets(scope Scope, members []string) func(namespace, app string) callerSet {
	externalPrincipals := s.settings.listExternalPrincipals(scope.Project)
	base := callerSet{settings: s.settings, externalPrincipals: sets.New(externalPrincipals...), members: sets.New(members...)}
	allPrincipals, byApp := sets.New(externalPrincipals...), map[string][]string{}
	for _, namespace := range members {
		for _, entry := range s.accounts[namespace] {
			principal := s.settings.formatPrincipal(namespace, entry.account)
			allPrincipals.Insert(principal)
			if scope.Project == "" {
				byApp[entry.app] = append(byApp[entry.app], principal)
			}
		}
	}
	base.listedPrincipals = allPrincipals
	return func(namespace, app string) callerSet {
		c := base
		c.namespace = namespace
		if scope.Project == "" {
			c.listedPrincipals = sets.New(externalPrincipals...).Insert(byApp[app]...)
		}
		return c
	}
}

var invalidNameCharacter = regexp.MustCompile(`[^-a-z0-9]`)

// formatPolicyName returns a name that differs from Verrazzano's, which is app itself. An altered app name gets a dot
// and a hash, so it cannot collide with an unaltered one.
func formatPolicyName(app string) string {
	name := "tenantgate-" + invalidNameCharacter.ReplaceAllString(strings.ToLower(app), "-")
	if name == "tenantgate-"+app {
		return name
	}
	hash := sha256.Sum256([]byte(app))
	return fmt.Sprintf("%s.%x", name, hash[:6])
}
