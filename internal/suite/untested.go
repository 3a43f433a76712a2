package suite

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
	"github.com/tenantgate/tenantgate/internal/suite/regotest"
)

// untestedPolicies are the policies under a run's paths that no test loaded. Coverage counts them as not covered.
type untestedPolicies struct {
	rules   []admission.PolicyRef
	modules []regoengine.Module
	// unreadable are the documents that may hold a policy but fail to parse.
	unreadable []result.Notice
}

// policyAPIVersion matches the text of a document that may be a template, constraint, mutator or native policy.
var policyAPIVersion = regexp.MustCompile(
	`((templates|constraints|mutations)\.gatekeeper\.sh|admissionregistration\.k8s\.io)\\?/v\d`)

// findUntestedPolicies compares the policies under the run's paths with those that the finished cases loaded.
func (p *Plan) findUntestedPolicies() untestedPolicies {
	policies, unreadable := p.readPolicies()
	untested := untestedPolicies{unreadable: unreadable}
	loadedRego := map[string]bool{}
	for _, sim := range p.harness.Recorder.Simulators {
		for _, module := range sim.Constraints.ListModules() {
			loadedRego[module.Text] = true
		}
	}
	constraintKinds := map[string]bool{}
	for _, rule := range p.listLoadedRules() {
		constraintKinds[rule.Kind] = true
	}
	isLoaded := newLoadedPredicate(p.harness.Recorder)
	isCounted := map[policyDefinition]bool{}
	for _, policy := range slices.DeleteFunc(slices.Clone(policies), isTemplate) {
		constraintKinds[policy.GetKind()] = true
		definition := newPolicyDefinition(policy)
		if !isCounted[definition] && !isLoaded(policy) {
			untested.rules = append(untested.rules, listRules(policy)...)
		}
		isCounted[definition] = true
	}
	for _, template := range policies {
		definition := newPolicyDefinition(template)
		if isCounted[definition] {
			continue
		}
		isCounted[definition] = true
		spec := manifest.Document{Value: template.Object}.Field("spec")
		modules, err := p.listModulesToCover(template)
		if err != nil {
			untested.unreadable = append(untested.unreadable, result.NewNotice(err))
			continue
		}
		// CEL has no line coverage, so a template without a constraint would not count at all.
		if len(modules) == 0 && !constraintKinds[spec.Field("crd", "spec", "names").GetString("kind")] {
			untested.rules = append(untested.rules, listRules(template)...)
		}
		isModuleLoaded := func(module regoengine.Module) bool { return loadedRego[module.Text] }
		untested.modules = append(untested.modules, slices.DeleteFunc(modules, isModuleLoaded)...)
	}
	return untested
}

// newLoadedPredicate returns a function that reports whether a test loaded a policy or an identical copy. A rendered
// copy of a built-in policy counts by its name.
func newLoadedPredicate(recorder *harness.Recorder) func(*manifest.Object) bool {
	// A gator suite reads "yes" as a string and kubectl as a boolean, so one document can have two definitions.
	formatLocation := func(policy *manifest.Object) string {
		return fmt.Sprintf("%s:%d:%s", fileutil.ResolvePath(policy.Origin.File), policy.Origin.Line, policy.Title())
	}
	definitions, locations := map[policyDefinition]bool{}, map[string]bool{}
	for _, policy := range recorder.LoadedPolicies {
		definitions[newPolicyDefinition(policy)] = true
		locations[formatLocation(policy)] = true
	}
	return func(policy *manifest.Object) bool {
		return definitions[newPolicyDefinition(policy)] || locations[formatLocation(policy)] ||
			recorder.LoadedBuiltIn[admission.GetPolicyName(policy)]
	}
}

func isTemplate(object *manifest.Object) bool {
	return object.Is("templates.gatekeeper.sh", "ConstraintTemplate")
}

// listRules returns what coverage counts of policy: each validation of a ValidatingAdmissionPolicy, nothing of a
// binding, and otherwise the policy itself.
func listRules(policy *manifest.Object) []admission.PolicyRef {
	if native.IsPolicyOrBinding(policy) {
		if strings.HasSuffix(policy.GetKind(), "Binding") {
			return nil
		}
		if set, err := new(native.Compiler).Load([]*manifest.Object{policy}, true); err == nil {
			return set.ListCoverageTargets()
		}
	}
	return []admission.PolicyRef{{Name: admission.GetPolicyName(policy), Origin: policy.Origin}}
}

// listModulesToCover returns the Rego of template, or nothing if the run would evaluate only its CEL.
func (p *Plan) listModulesToCover(template *manifest.Object) ([]regoengine.Module, error) {
	code := manifest.Document{Value: template.Object}.Field("spec", "targets", "0", "code").Items()
	isCEL := func(entry manifest.Document) bool { return entry.GetString("engine") == "K8sNativeValidation" }
	if slices.ContainsFunc(code, isCEL) && !slices.Contains(p.options.Engines, admission.Rego) {
		return nil, nil
	}
	modules, err := constraints.ListModules(template)
	for _, module := range modules {
		if _, err := module.Parse(); err != nil {
			return nil, err
		}
	}
	return modules, err
}

// readPolicies returns the templates, constraints, mutators and native policies under the run's paths, and the
// errors of the documents that may be one. It skips test inputs and kustomize patches.
func (p *Plan) readPolicies() (policies []*manifest.Object, unreadable []result.Notice) {
	files := fileutil.Search{Suffixes: manifest.Suffixes, Exclude: p.options.Exclude}.Find(p.paths)
	skipped := findKustomizePatches(files)
	for path := range p.harness.Recorder.InputFiles {
		skipped[fileutil.ResolvePath(path)] = true
	}
	objects := slices.Clone(p.harness.Recorder.InlinePolicies)
	for _, file := range files {
		if file.Excluded || file.Err != nil || regotest.IsRegoPath(file.Path) || skipped[fileutil.ResolvePath(file.Path)] {
			continue
		}
		text, err := manifest.ReadText(file.Path)
		if err != nil {
			unreadable = append(unreadable, result.NewNotice(err))
		}
		if !policyAPIVersion.Match(text) {
			continue
		}
		documents, err := manifest.Parse(file.Path, text, manifest.Kubectl)
		if err != nil {
			unreadable = append(unreadable, result.NewNotice(err))
		}
		for _, document := range documents {
			found, _ := document.LooseObjects() // A document without a kind is not a policy.
			objects = append(objects, found...)
		}
	}
	isOther := func(object *manifest.Object) bool { return !simulator.IsPolicy(object) && !isTemplate(object) }
	return slices.DeleteFunc(objects, isOther), unreadable
}

// findKustomizePatches returns the real paths of the patch files of the kustomizations among files. A patch has a
// policy's kind and name, but no test can load it.
func findKustomizePatches(files []fileutil.File) map[string]bool {
	patches := map[string]bool{}
	for _, file := range files {
		if !strings.HasPrefix(filepath.Base(file.Path), "kustomization.") {
			continue
		}
		documents, _ := manifest.ParseFile(file.Path, manifest.Kubectl) // Its patches then count as policies.
		for _, document := range documents {
			items := slices.Concat(document.Field("patches").Items(), document.Field("patchesStrategicMerge").Items())
			for _, item := range items {
				path, isPath := item.Value.(string)
				if !isPath {
					path = item.GetString("path")
				}
				patches[fileutil.ResolvePath(harness.ResolveReference(document.Origin, path))] = true
			}
		}
	}
	return patches
}

// policyDefinition identifies a policy by its content, so that a copy of a tested policy is tested, and a different
// policy with the same name is not.
type policyDefinition struct {
	name admission.Name
	spec string
}

func newPolicyDefinition(policy *manifest.Object) policyDefinition {
	return policyDefinition{admission.GetPolicyName(policy), manifest.FormatJSON(policy.Object["spec"])}
}
