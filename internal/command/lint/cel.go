package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"

	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

var compileErrorPattern = regexp.MustCompile(`(?s): (spec\.\S+): Invalid value: .*compilation failed: ERROR: <input>:([^\n]*)`)

// checkCEL compiles a template's CEL as the API server would. Gatekeeper loads it either way.
func (l *linter) checkCEL(t *template) {
	policy, err := constraints.GenerateNativePolicy(t.Object)
	if policy == nil || err != nil {
		return
	}
	groups := compileErrorPattern.FindStringSubmatch(fmt.Sprint(apiserver.DecodeAndValidate(policy, &validating.Policy{}, true)))
	if groups == nil {
		return
	}
	invalidExpression, _ := manifest.GetValue(policy.Object, apiserver.SplitFieldPath(groups[1]))
	walkLeaves(toDocument(t.Object).Field("spec", "targets"), nil, func(leaf manifest.Document, segments []string) {
		if text, ok := leaf.Value.(string); ok && text == invalidExpression {
			l.addFinding(CELError, t.Object, t.Origin.At("spec", "targets").At(segments...),
				"this does not compile, so Gatekeeper generates no native policy from the template, and its webhook cannot evaluate it: %s", groups[2])
		}
	})
}

func (l *linter) addNative(object *manifest.Object) {
	if !l.checkLoads(object) {
		return
	}
	var policy validating.Policy
	if kind, isBinding := strings.CutSuffix(object.GetKind(), "Binding"); isBinding {
		name := toDocument(object).Field("spec").GetString("policyName")
		if !slices.ContainsFunc(l.objects, func(o *manifest.Object) bool {
			return native.IsPolicyOrBinding(o) && o.GetKind() == kind && o.GetName() == name
		}) {
			l.addFinding(NoPolicy, object, object.Origin.At("spec", "policyName"),
				"no %s among these files is named %q, so this binding does nothing", kind, name)
		}
	} else if kind == native.Validating && apiserver.DecodeAndValidate(object, &policy, false) == nil {
		l.checkTypes(object, &policy)
	}
}

var typeErrorPattern = regexp.MustCompile(`ERROR: <input>:(\d+):\d+: ([^\n]*)`)

// listConcatenationPattern matches a false positive: the checker gives containers and init containers different types.
var listConcatenationPattern = regexp.MustCompile(`'_\+_' applied to '\(list\(.*, list\(`)

// checkTypes reports a type error that an expression has for every kind that policy matches. An error for only some kinds is
// usually guarded by a test of the kind.
func (l *linter) checkTypes(object *manifest.Object, policy *validating.Policy) {
	// The checker recompiles every variable for each expression, so the expressions are combined into one. The first line fails
	// for every kind, so that each kind has a result.
	combined, originsByLine := "[dyn(unknown),\n", make([]manifest.Origin, 2)
	for _, list := range []string{"matchConditions", "variables", "validations"} {
		for i, item := range toDocument(object).Field("spec", list).Items() {
			for _, name := range []string{"expression", "messageExpression"} {
				if item.GetString(name) != "" {
					text := "dyn(" + item.GetString(name) + "\n),\n"
					combined += text
					origin := object.Origin.At("spec", list, strconv.Itoa(i), name)
					originsByLine = append(originsByLine, slices.Repeat([]manifest.Origin{origin}, strings.Count(text, "\n"))...)
				}
			}
		}
	}
	checker := &validating.TypeChecker{SchemaResolver: l.server, RestMapper: l.buildRESTMapper()}
	results, counts := checker.CheckExpression(checker.CreateContext(policy), combined+"]"), map[string]int{}
	for _, groups := range typeErrorPattern.FindAllStringSubmatch(results.String(), -1) {
		line, _ := strconv.Atoi(groups[1])
		counts[groups[0]]++
		if counts[groups[0]] == len(results) && line > 1 && line < len(originsByLine) && !listConcatenationPattern.MatchString(groups[2]) {
			l.addFinding(CELError, object, originsByLine[line], "this fails on the kinds that the policy matches: %s", groups[2])
		}
	}
}

// buildRESTMapper maps each built-in resource, and each that a CRD in l.objects defines, to its kind.
func (l *linter) buildRESTMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	addMapping := func(group, version, kind, resource string) {
		plural := schema.GroupVersionResource{Group: group, Version: version, Resource: resource}
		mapper.AddSpecific(plural.GroupVersion().WithKind(kind), plural, plural, meta.RESTScopeRoot)
	}
	for _, kind := range kube.BuiltInKinds {
		addMapping(kind.Group, kind.Version, kind.Kind, kind.Resource)
	}
	for _, object := range l.objects {
		if crd := toDocument(object).Field("spec"); object.Is("apiextensions.k8s.io", "CustomResourceDefinition") {
			names := crd.Field("names")
			for _, version := range crd.Field("versions").Items() {
				addMapping(crd.GetString("group"), version.GetString("name"), names.GetString("kind"), names.GetString("plural"))
			}
		}
	}
	return mapper
}
