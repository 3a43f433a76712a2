package suite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/gator"
	"github.com/tenantgate/tenantgate/internal/suite/regotest"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

func (p *Plan) discoverFiles(paths []string) error {
	found := fileutil.Search{Suffixes: []string{".yaml", ".yml", ".rego"}, Exclude: p.options.Exclude}.Find(paths)
	for _, file := range found {
		if file.Excluded {
			p.omissions.Skipped = append(p.omissions.Skipped, result.Notice{File: file.Path, Reason: result.Excluded})
		} else if regotest.IsRegoPath(file.Path) && file.Err == nil {
			p.unitTests.Paths = append(p.unitTests.Paths, file.Path)
		}
	}
	type loadResult struct {
		files []*File
		err   error
	}
	for _, loaded := range parallel.Each(found, func(file fileutil.File) loadResult {
		files, err := p.loadFile(file)
		return loadResult{files, err}
	}) {
		p.Files = append(p.Files, loaded.files...)
		if loaded.err != nil {
			p.omissions.Errors = append(p.omissions.Errors, result.NewNotice(loaded.err))
		}
	}
	if p.options.KeepGoing && len(p.Files) > 0 {
		return nil
	}
	return p.omissions.Err()
}

func (p *Plan) loadFile(file fileutil.File) ([]*File, error) {
	switch {
	case file.Excluded:
		return nil, nil
	case file.Err != nil:
		return nil, manifest.Origin{File: file.Path}.LocateError(file.Err)
	case !regotest.IsRegoPath(file.Path):
		return p.loadYAML(file)
	}
	cases, err := p.unitTests.LoadCases(file.Path)
	if cases == nil {
		return nil, err
	}
	return []*File{{Path: file.Path, Cases: cases}}, nil
}

func (p *Plan) loadYAML(file fileutil.File) ([]*File, error) {
	data, err := manifest.ReadText(file.Path)
	if err != nil {
		return nil, err
	}
	// Fixtures are not parsed here: one may be intentionally invalid, and most are never needed.
	containsKeyword := func(keyword string) bool { return bytes.Contains(data, []byte(keyword)) }
	keywords := []string{table.APIVersion, table.Kind, gator.Group, "kind: " + gator.Kind, "\ncases:", "\ntests:"}
	if !file.IsExplicit && !slices.ContainsFunc(keywords, containsKeyword) {
		return nil, nil
	}
	documents, err := p.harness.Parser.Parse(file.Path, data, manifest.Kubectl)
	if err != nil {
		return nil, err
	}
	var files []*File
	for _, document := range documents {
		loaded, err := p.loadDocument(document)
		if err != nil {
			return nil, err
		}
		if loaded != nil {
			files = append(files, loaded)
		}
	}
	if file.IsExplicit && len(files) == 0 {
		return nil, manifest.Origin{File: file.Path}.Errorf("the file holds no %s and no gator %s", table.Kind, gator.Kind)
	}
	return files, nil
}

// loadDocument returns the table or suite that document holds, or nil. A document that resembles one but has another
// apiVersion or kind is an error, so that a typo does not skip its tests.
func (p *Plan) loadDocument(document manifest.Document) (*File, error) {
	fields, _ := document.Value.(map[string]any)
	apiVersion, kind := document.GetString("apiVersion"), document.GetString("kind")
	group, _, _ := strings.Cut(apiVersion, "/")
	switch {
	case apiVersion == table.APIVersion && kind == table.Kind:
		loaded, cases, err := table.Load(p.harness, document, p.options.Updating)
		return &File{Path: document.Origin.File, Cases: cases, Table: loaded}, err
	case group == gator.Group && kind == gator.Kind:
		cases, err := gator.Load(p.harness, document)
		return &File{Path: document.Origin.File, Cases: cases, IsGatorSuite: true}, err
	case kind == table.Kind || fields["cases"] != nil && (group == "tenantgate.dev" || firstItemHasField(fields["cases"], "expect")):
		return nil, document.Origin.Errorf(
			"expected apiVersion %s and kind %s, got %q and %q", table.APIVersion, table.Kind, apiVersion, kind)
	case group == gator.Group || firstItemHasField(fields["tests"], "constraint"):
		return nil, document.Origin.Errorf(
			"expected apiVersion %s/v1alpha1 and kind %s, got %q and %q", gator.Group, gator.Kind, apiVersion, kind)
	}
	return nil, nil
}

func firstItemHasField(value any, field string) bool {
	list, _ := value.([]any)
	if len(list) == 0 {
		return false
	}
	fields, _ := list[0].(map[string]any)
	return fields[field] != nil
}
