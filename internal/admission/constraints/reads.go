package constraints

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// InventoryReads is an upper bound on the kinds that Rego modules read from data.inventory.
type InventoryReads []kindPattern

// kindPattern holds the constant steps of one reference into the inventory. An empty step matches any value.
type kindPattern struct{ scope, apiVersion, kind string }

// Includes reports whether the Rego could read objects of kind.
func (reads InventoryReads) Includes(kind schema.GroupKind) bool {
	return slices.ContainsFunc(reads, func(pattern kindPattern) bool {
		if pattern.scope == "cluster" && kube.HasPodSpec(kind) {
			return false
		}
		if pattern.apiVersion != "" && schema.FromAPIVersionAndKind(pattern.apiVersion, "").Group != kind.Group {
			return false
		}
		return pattern.kind == "" || pattern.kind == kind.Kind
	})
}

// ReadAnalyzer finds InventoryReads, and parses each module once. The zero value is ready, and is safe for
// concurrent use.
type ReadAnalyzer struct {
	readsByText parallel.OnceMap[string, InventoryReads]
}

// FindReads returns the reads of each constraint in set that has any.
func (a *ReadAnalyzer) FindReads(set *Set) map[admission.Name]InventoryReads {
	readsByName := map[admission.Name]InventoryReads{}
	for _, c := range set.constraints {
		if c.template.selectEngine(set.engine) != admission.Rego {
			continue
		}
		modules, _ := c.template.listModules() // an invalid template fails when it is compiled
		for _, module := range modules {
			// Gatekeeper rejects a reference to data that names neither lib nor inventory.
			if !strings.Contains(module.Text, "inventory") {
				continue
			}
			reads, _ := a.readsByText.GetOrCompute(module.Text, func() (InventoryReads, error) { return parseReads(module), nil })
			if len(reads) > 0 {
				readsByName[c.name] = append(readsByName[c.name], reads...)
			}
		}
	}
	return readsByName
}

// parseReads returns the reads of module. A module that does not parse may read every kind.
func parseReads(module regoengine.Module) InventoryReads {
	tree, err := module.Parse()
	if err != nil {
		return InventoryReads{{}}
	}
	var reads InventoryReads
	// An import, or a variable that holds a subtree, is a shorter reference and so matches more kinds.
	ast.WalkRefs(tree, func(ref ast.Ref) bool {
		root := getConstantStep(ref, 1)
		if ref.HasPrefix(ast.DefaultRootRef) && (root == "" || root == "inventory") {
			reads = append(reads, newKindPattern(ref))
		}
		return false
	})
	return reads
}

func newKindPattern(ref ast.Ref) kindPattern {
	switch scope := getConstantStep(ref, 2); scope {
	case "cluster":
		return kindPattern{scope, getConstantStep(ref, 3), getConstantStep(ref, 4)}
	case "namespace":
		return kindPattern{scope, getConstantStep(ref, 4), getConstantStep(ref, 5)}
	}
	return kindPattern{}
}

// getConstantStep returns ref[index] if it is a string literal, and otherwise "".
func getConstantStep(ref ast.Ref, index int) string {
	if index >= len(ref) {
		return ""
	}
	step, _ := ref[index].Value.(ast.String)
	return string(step)
}
