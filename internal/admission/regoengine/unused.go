package regoengine

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// removeUnusedRules deletes each rule whose name appears nowhere in the rules that violation reaches. It is correct only
// for modules that refer to every rule by its literal name, as the built-in templates do.
func removeUnusedRules(modules map[string]*ast.Module) {
	getName := func(rule *ast.Rule) string { return rule.Head.Ref()[0].Value.String() }
	unused := map[string][]*ast.Rule{}
	for _, module := range modules {
		for _, rule := range module.Rules {
			unused[getName(rule)] = append(unused[getName(rule)], rule)
		}
	}
	var markUsed func(name string)
	markUsed = func(name string) {
		rules := unused[name]
		delete(unused, name)
		for _, rule := range rules {
			ast.WalkTerms(rule, func(term *ast.Term) bool {
				switch value := term.Value.(type) {
				case ast.Var:
					markUsed(string(value))
				case ast.String:
					markUsed(string(value))
				}
				return false
			})
		}
	}
	markUsed("violation")
	for _, module := range modules {
		module.Rules = slices.DeleteFunc(module.Rules, func(rule *ast.Rule) bool { return unused[getName(rule)] != nil })
	}
}
