package regoengine

import (
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/cover"
)

// Coverage is a Tracer that records which rows of Rego are evaluated. It is safe for concurrent use.
type Coverage struct{ *cover.Cover }

// NewCoverage returns a Coverage with no evaluated rows.
func NewCoverage() *Coverage { return &Coverage{cover.New()} }

// ReportRows returns, by module ID and then by row, whether each executable row of modules was evaluated.
func (c *Coverage) ReportRows(modules map[string]*ast.Module) map[string]map[int]bool {
	rowsByID := map[string]map[int]bool{}
	// The executable rows are those that an empty run does not cover.
	report, emptyReport := c.Report(modules), cover.New().Report(modules)
	for id := range modules {
		rowsByID[id] = map[int]bool{}
		for _, rows := range emptyReport.Files[id].NotCovered {
			for row := rows.Start.Row; row <= rows.End.Row; row++ {
				rowsByID[id][row] = report.IsCovered(id, row)
			}
		}
	}
	return rowsByID
}
