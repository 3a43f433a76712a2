package regoengine

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// A Namespace that was not supplied is an error only if a rule reads it. The analysis finds the expressions that can
// read one, and a tracer detects whether the query evaluates any of them.

var (
	// namespaceObjectPath is the request's own Namespace, under input.
	namespaceObjectPath = []string{"review", "namespaceObject"}
	// namespacesPath is the map of all Namespaces, under data.inventory.
	namespacesPath = []string{"cluster", "v1", "Namespace"}
)

// expressionID identifies an expression, and any copy that OPA makes of it.
type expressionID struct {
	location *ast.Location
	index    int
}

// resultID is the zero expressionID. Its reads happen when the query returns a violation.
var resultID expressionID

// namespaceRead is a way in which an expression can read a Namespace.
type namespaceRead struct {
	// keys evaluates to one key or an array of keys, of which keyCount lead to a name in the map of all Namespaces.
	// It is nil for a read that always includes the request's own Namespace.
	keys     *ast.Term
	keyCount int
}

// recordExtentRead records a read of a Namespace if extent of field includes one.
func (a *analyzer) recordExtentRead(field *readset.Field, extent readset.Extent) {
	distance := max(field.DistanceTo(a.input, namespaceObjectPath...), field.DistanceTo(a.inventory, namespacesPath...))
	if distance == 0 || distance > 0 && extent != readset.Size {
		a.addNamespaceRead(namespaceRead{})
	}
}

// recordKeyRead records a read of a Namespace if looking up key in field is one.
func (a *analyzer) recordKeyRead(field *readset.Field, key value, read namespaceRead) {
	if field.DistanceTo(a.input, namespaceObjectPath...) == 0 {
		a.addNamespaceRead(namespaceRead{})
	}
	if field.DistanceTo(a.inventory, namespacesPath...) == 0 {
		a.addNamespaceRead(read)
		isOwnName := len(key.Fields) == 1 && key.Fields[0] == a.input.Descendant("review", "namespace")
		key.Fields = nil
		a.readsOtherNamespaces = a.readsOtherNamespaces || !key.IsEmpty() || !isOwnName
	}
}

func (a *analyzer) addNamespaceRead(read namespaceRead) {
	if !slices.Contains(a.namespaceReads[a.expression], read) {
		a.namespaceReads[a.expression] = append(a.namespaceReads[a.expression], read)
	}
}

// assumeAllNamespaceReads is the fallback for a program that the analysis does not understand: it always reads the
// request's own Namespace, and each direct reference to the inventory may look up another.
func (a *analyzer) assumeAllNamespaceReads() {
	a.readsOtherNamespaces = true
	a.index.walkExpressions(func(expression *ast.Expr) {
		a.expression = expressionID{expression.Location, expression.Index}
		a.addNamespaceRead(namespaceRead{})
		ast.WalkRefs(expression, func(ref ast.Ref) bool {
			if ref.HasPrefix(InventoryRef) {
				a.addNamespaceRead(namespaceRead{ast.ArrayTerm(ref[len(InventoryRef):]...), len(namespacesPath) + 1})
			}
			return false
		})
	})
}

// namespaceDetector is a tracer that records the first missing Namespace that a query reads.
type namespaceDetector struct {
	reads   map[expressionID][]namespaceRead // empty if the query cannot read a missing Namespace
	request *Request
	missing string
}

func newNamespaceDetector(analysis *analysis, request *Request) *namespaceDetector {
	detector := &namespaceDetector{request: request}
	if analysis != nil &&
		(request.MissingNamespace != "" || request.IsUnknownNamespace != nil && analysis.readsOtherNamespaces) {
		detector.reads = analysis.namespaceReads
	}
	return detector
}

func (d *namespaceDetector) Enabled() bool { return len(d.reads) > 0 }

func (*namespaceDetector) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (d *namespaceDetector) TraceEvent(event topdown.Event) {
	expression, isExpression := event.Node.(*ast.Expr)
	if event.Op != topdown.EvalOp || !isExpression || expression.Location == nil {
		return
	}
	for _, read := range d.reads[expressionID{expression.Location, expression.Index}] {
		if d.missing == "" {
			d.missing = d.resolveRead(read, event.Plug)
		}
	}
}

// resolveRead returns the name of the missing Namespace that read refers to under the current bindings, or "".
func (d *namespaceDetector) resolveRead(read namespaceRead, plug func(*ast.Term) *ast.Term) string {
	if read.keys == nil {
		return d.request.MissingNamespace
	}
	plugged := plug(read.keys)
	keys, isArray := plugged.Value.(*ast.Array)
	if !isArray {
		keys = ast.NewArray(plugged)
	}
	if keys.Len() < read.keyCount {
		return ""
	}
	nameIndex := read.keyCount - 1
	for offset := 1; offset <= min(nameIndex, len(namespacesPath)); offset++ {
		key, isString := keys.Elem(nameIndex - offset).Value.(ast.String)
		if isString && string(key) != namespacesPath[len(namespacesPath)-offset] {
			return ""
		}
	}
	key, isString := keys.Elem(nameIndex).Value.(ast.String)
	switch name := string(key); {
	case !isString: // An unbound variable iterates over all Namespaces.
		return d.request.MissingNamespace
	case name == d.request.MissingNamespace, d.request.IsUnknownNamespace != nil && d.request.IsUnknownNamespace(name):
		return name
	}
	return ""
}

// getMissingNamespace returns the name of a missing Namespace that the finished query depends on, or "".
func (d *namespaceDetector) getMissingNamespace(hasViolations bool) string {
	if d.missing == "" && hasViolations && d.reads[resultID] != nil {
		return d.request.MissingNamespace
	}
	return d.missing
}
