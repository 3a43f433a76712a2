package regoengine

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

func (a *analyzer) analyzeRef(ref ast.Ref, s *scope) value {
	result, keys := a.analyzeRefHead(ref, s)
	for i, key := range keys {
		var read namespaceRead
		if len(result.Fields) > 0 {
			read = namespaceRead{ast.ArrayTerm(keys[:i+1]...), i + 1}
		}
		if variable, isUnbound := s.getUnboundVar(key); isUnbound {
			s.variables[variable], result = a.iterate(result, s, read)
			continue
		}
		// A pattern such as [x, 1] binds variables too.
		variableCount := len(s.variables)
		result = a.lookUp(result, a.analyzeTerm(key, s), read)
		s.iterates = s.iterates || len(s.variables) > variableCount
	}
	return result
}

// analyzeRefHead returns the value of the variable, rule or root document that ref starts with, and the remaining keys.
func (a *analyzer) analyzeRefHead(ref ast.Ref, s *scope) (value, []*ast.Term) {
	variable, isVar := ref[0].Value.(ast.Var)
	switch {
	case !isVar:
		return a.analyzeTerm(ref[0], s), ref[1:]
	case ref.HasPrefix(ast.InputRootRef):
		return value{Fields: []*readset.Field{a.input}}, ref[1:]
	case ref.HasPrefix(InventoryRef):
		return value{Fields: []*readset.Field{a.inventory}}, ref[len(InventoryRef):]
	case ref.HasPrefix(ast.DefaultRootRef):
		return a.analyzeVirtualDocument(ref, s)
	}
	if _, isBound := s.variables[variable]; !isBound {
		// A variable in a pattern is bound to a part of a value that the unification reads whole.
		s.variables[variable] = unknown
	}
	return s.variables[variable], ref[1:]
}

// iterate returns the keys and the values of collection.
func (a *analyzer) iterate(collection value, s *scope, read namespaceRead) (keys, items value) {
	s.iterates = true
	keys.Unknown = collection.Unknown || collection.Fields != nil || collection.Items != nil
	items.Unknown = collection.Unknown
	for _, constant := range collection.Constants {
		forEachEntry(constant, func(key, item *ast.Term) {
			keys, items = keys.Join(newConstant(key)), items.Join(newConstant(item))
		})
	}
	for _, field := range collection.Fields {
		a.recordKeyRead(field, value{Fields: []*readset.Field{a.input.Descendant("review", "namespace")}}, read)
		items = items.Join(value{Fields: []*readset.Field{field.Wildcard()}})
	}
	if collection.Items != nil {
		items = items.Join(*collection.Items)
	}
	if collection.Members != nil {
		if s.isOrdered {
			a.read(*collection.Members, readset.Whole)
		}
		keys, items = keys.Join(*collection.Members), items.Join(*collection.Members)
	}
	return keys, items
}

func forEachEntry(collection *ast.Term, visit func(key, item *ast.Term)) {
	switch typed := collection.Value.(type) {
	case ast.Object:
		typed.Foreach(visit)
	case ast.Set:
		typed.Foreach(func(member *ast.Term) { visit(member, member) })
	case *ast.Array:
		for i := range typed.Len() {
			visit(ast.InternedTerm(i), typed.Elem(i))
		}
	}
}

// lookUp returns collection[key].
func (a *analyzer) lookUp(collection, key value, read namespaceRead) value {
	a.read(key, readset.Whole)
	names, areNames := getStrings(key)
	result := value{Unknown: collection.Unknown}
	for _, constant := range collection.Constants {
		if !areNames {
			forEachEntry(constant, func(_, item *ast.Term) { result = result.Join(newConstant(item)) })
		}
		for _, name := range names {
			if item := constant.Get(ast.StringTerm(name)); item != nil {
				result = result.Join(newConstant(item))
			}
		}
	}
	for _, field := range collection.Fields {
		a.recordKeyRead(field, key, read)
		if !areNames {
			result = result.Join(value{Fields: []*readset.Field{field.Wildcard()}})
		}
		for _, name := range names {
			result = result.Join(a.getFieldValue(field.Child(name)))
		}
	}
	if collection.Items != nil {
		result = result.Join(*collection.Items)
	}
	if collection.Members != nil {
		a.read(*collection.Members, readset.Whole)
		result = result.Join(*collection.Members)
	}
	return result
}

func (a *analyzer) getFieldValue(field *readset.Field) value {
	if constant, found := a.constants[field]; found {
		return constant
	}
	return value{Fields: []*readset.Field{field}}
}

// getStrings returns the alternatives of v, if all of them are string constants.
func getStrings(v value) (strings []string, ok bool) {
	if !v.IsConstant() {
		return nil, false
	}
	for _, constant := range v.Constants {
		text, isString := constant.Value.(ast.String)
		if !isString {
			return nil, false
		}
		strings = append(strings, string(text))
	}
	return strings, true
}
