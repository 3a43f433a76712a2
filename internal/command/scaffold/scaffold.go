// Package scaffold generates a minimal working policy and its admission table.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/tenantgate/tenantgate/internal/fileutil"
)

//go:embed files
var templateFiles embed.FS

// Policy describes the policy to generate.
type Policy struct {
	// Kind is the constraint's kind, such as K8sRequiredOwner.
	Kind string
	// Pack, if set, is the pack to add the policy to, in a checkout of the built-in library.
	Pack string
}

var (
	kindPattern  = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,58}$`) // leaves room for the suffix "List"
	packPattern  = regexp.MustCompile(`^[a-z][a-z0-9]*$`)
	wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	kindPrefix   = regexp.MustCompile(`^K8s([A-Z])`)
)

// FormatName returns the words of p.Kind in lower case, joined by separator, as in "required-owner".
func (p Policy) FormatName(separator string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(kindPrefix.ReplaceAllString(p.Kind, "$1"), "${1}${3}"+separator+"${2}${4}"))
}

// outputFile is a path to write, and the name of the template for its content.
type outputFile struct{ path, template string }

func (p Policy) listFiles(directory string) []outputFile {
	if p.Pack == "" {
		return []outputFile{
			{filepath.Join(directory, p.FormatName("-"), "template.yaml"), "template.tmpl"},
			{filepath.Join(directory, p.FormatName("-"), "constraint.yaml"), "constraint.tmpl"},
			{filepath.Join(directory, p.FormatName("-"), "table.yaml"), "table.tmpl"},
		}
	}
	files := []outputFile{
		{filepath.Join(directory, "rego", p.Pack, p.FormatName("_"), p.FormatName("_")+".rego"), "policy.tmpl"},
		{filepath.Join(directory, "testdata", p.Pack, p.FormatName("-")+".yaml"), "table.tmpl"},
	}
	if pack := filepath.Join(directory, "rego", p.Pack, "pack.yaml"); !pathExists(pack) {
		files = append([]outputFile{{pack, "pack.tmpl"}}, files...)
	}
	return files
}

// Write atomically creates the policy's files under directory and returns their paths, the table's last. None may exist yet.
func (p Policy) Write(ctx context.Context, directory string) ([]string, error) {
	switch {
	case !kindPattern.MatchString(p.Kind):
		return nil, fmt.Errorf("the kind %q must be up to 59 letters and digits that start with a capital, as in K8sRequiredOwner", p.Kind)
	case p.Pack != "" && (!packPattern.MatchString(p.Pack) || p.Pack == "lib"):
		return nil, fmt.Errorf("the pack %q must be lower-case letters and digits, and not lib", p.Pack)
	case p.Pack != "" && !pathExists(filepath.Join(directory, "rego", "lib")):
		return nil, fmt.Errorf("--pack requires a checkout of tenantgate, but %s has no rego/lib", directory)
	}
	var paths []string
	var changes []fileutil.Change
	for _, f := range p.listFiles(directory) {
		if pathExists(f.path) {
			return nil, fmt.Errorf("%s already exists", f.path)
		}
		content, err := p.renderTemplate(f.template)
		if err != nil {
			return nil, fmt.Errorf("rendering %s: %w", f.path, err)
		}
		paths = append(paths, f.path)
		changes = append(changes, fileutil.Change{Path: f.path, Content: []byte(content)})
	}
	return paths, fileutil.ApplyChanges(ctx, changes)
}

func (p Policy) renderTemplate(name string) (string, error) {
	functions := template.FuncMap{"lower": strings.ToLower, "rules": func(indent int) (string, error) {
		rules, err := templateFiles.ReadFile("files/rules.tmpl")
		text := strings.TrimSpace(strings.ReplaceAll(string(rules), "\r\n", "\n"))
		if indent > 0 {
			text = strings.ReplaceAll(text, "\t", "  ") // the file is YAML
		}
		return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, strings.Repeat(" ", indent)+"$1"), err
	}}
	parsed, err := template.New(name).Funcs(functions).ParseFS(templateFiles, "files/"+name)
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, p)
	return out.String(), err
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
