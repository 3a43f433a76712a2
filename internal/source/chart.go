package source

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// skipCharts returns files without the templates of Helm charts, and adds one notice for each chart to tree.
func (r Reader) skipCharts(tree *Tree, files []fileutil.File) []fileutil.File {
	return slices.DeleteFunc(files, func(file fileutil.File) bool {
		chart := findChartDirectory(file.Path)
		if chart == "" || file.IsExplicit || file.Err != nil {
			return false
		}
		text, _ := manifest.ReadText(file.Path)
		if !bytes.Contains(text, []byte("{{")) {
			return false
		}
		skip := result.Notice{
			File:   filepath.Join(chart, "templates"),
			Reason: "a Helm chart's templates; pipe in the output of `helm template " + chart + "`",
		}
		tree.addSkip(skip)
		if r.OnlyPolicies && mayContainPolicy(text) && !slices.Contains(tree.Unrendered, skip) {
			tree.Unrendered = append(tree.Unrendered, skip)
		}
		return true
	})
}

// findChartDirectory returns the directory of the chart that has file among its templates, or "".
func findChartDirectory(file string) string {
	for directory := filepath.Dir(file); directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if filepath.Base(directory) != "templates" {
			continue
		}
		if _, err := os.Stat(filepath.Join(directory, "..", "Chart.yaml")); err == nil {
			return filepath.Dir(directory)
		}
	}
	return ""
}
