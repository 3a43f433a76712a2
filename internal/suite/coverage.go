package suite

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/result"
)

// ComputeCoverage returns the coverage, by the finished cases, of the policies that they loaded and of all policies
// under the run's paths. It requires Options.Coverage.
func (p *Plan) ComputeCoverage() *result.Coverage {
	coverage := &result.Coverage{}
	untested := p.findUntestedPolicies()
	covered := p.mergeLineCoverage(untested.modules)
	for _, path := range slices.Sorted(maps.Keys(covered)) {
		file := result.FileCoverage{Path: path, Lines: len(covered[path])}
		for _, line := range slices.Sorted(maps.Keys(covered[path])) {
			if !covered[path][line] {
				file.Uncovered = append(file.Uncovered, line)
			}
		}
		coverage.Files = append(coverage.Files, file)
		coverage.Lines += file.Lines
		coverage.CoveredLines += file.Lines - len(file.Uncovered)
	}
	for _, rule := range p.listLoadedRules() {
		coverage.Rules++
		if !p.harness.Recorder.Fired[rule.Name] {
			unfired := result.UnfiredRule{Name: rule.Name, File: rule.Origin.File, Line: rule.Origin.Line}
			coverage.NeverFired = append(coverage.NeverFired, unfired)
		}
	}
	for _, rule := range untested.rules {
		coverage.Rules++
		unfired := result.UnfiredRule{Name: rule.Name, File: rule.Origin.File, Line: rule.Origin.Line, NotLoaded: true}
		coverage.NeverFired = append(coverage.NeverFired, unfired)
	}
	coverage.Unreadable = untested.unreadable
	if total := coverage.Lines + coverage.Rules + len(coverage.Unreadable); total > 0 {
		coverage.Percent = 100 * float64(coverage.CoveredLines+coverage.Rules-len(coverage.NeverFired)) / float64(total)
	}
	return coverage
}

func (p *Plan) listLoadedRules() []admission.PolicyRef {
	var rules []admission.PolicyRef
	for _, sim := range p.harness.Recorder.Simulators {
		rules = slices.Concat(rules, sim.Constraints.ListPolicies(), sim.Mutators.ListPolicies(), sim.Native.ListCoverageTargets())
	}
	slices.SortFunc(rules, func(a, b admission.PolicyRef) int {
		return cmp.Or(a.Compare(b.Name), cmp.Compare(a.Origin.String(), b.Origin.String()))
	})
	return slices.CompactFunc(rules, func(a, b admission.PolicyRef) bool { return a.Name == b.Name })
}

// mergeLineCoverage returns whether each line is covered, by source file. It merges every copy of a module into its
// source file.
func (p *Plan) mergeLineCoverage(untested []regoengine.Module) map[string]map[int]bool {
	trees := map[string]*ast.Module{}
	origins := map[string]manifest.Origin{}
	var sources []pack.Module
	for _, file := range p.unitTests.ListPolicyFiles() {
		trees[file.Path], origins[file.Path] = file.Module, manifest.Origin{File: file.Path, Line: 1}
		sources = append(sources, pack.Module{Path: file.Path, Text: normalizeRego(file.Text)})
	}
	for _, policy := range packs.Catalog().Policies() {
		for _, module := range policy.Modules {
			sources = append(sources, pack.Module{Path: module.Path, Text: normalizeRego(module.Text)})
		}
	}
	var modules []regoengine.Module
	for _, sim := range p.harness.Recorder.Simulators {
		modules = append(modules, sim.Constraints.ListModules()...)
	}
	for _, module := range append(modules, untested...) {
		if trees[module.ID] != nil {
			continue
		}
		if tree, err := module.Parse(); err == nil {
			trees[module.ID], origins[module.ID] = tree, findModuleOrigin(module, sources)
		}
	}
	covered := map[string]map[int]bool{}
	for id, rows := range p.harness.Recorder.Lines.ReportRows(trees) {
		start := origins[id]
		if covered[start.File] == nil {
			covered[start.File] = map[int]bool{}
		}
		for row, isCovered := range rows {
			line := start.Line + row - 1
			covered[start.File][line] = covered[start.File][line] || isCovered
		}
	}
	return covered
}

// normalizeRego removes the whitespace differences that embedding Rego in YAML causes.
func normalizeRego(text string) string { return strings.TrimRight(pack.ExpandTabs(text), "\n") }

// findModuleOrigin returns the location of module's first row: in the first of sources that ends with its text, or else
// in its template.
func findModuleOrigin(module regoengine.Module, sources []pack.Module) manifest.Origin {
	text := normalizeRego(module.Text)
	for _, source := range sources {
		if header, found := strings.CutSuffix(source.Text, text); found {
			return manifest.Origin{File: source.Path, Line: 1 + strings.Count(header, "\n")}
		}
	}
	return module.At(1)
}
