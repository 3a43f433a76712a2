// Package update rewrites the expectations of admission tables to match the actual verdicts.
package update

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

// RewriteTables writes the actual result of each selected table case under paths into its expect, if that is empty or
// fails. It writes all files or none.
func RewriteTables(ctx context.Context, paths []string, options suite.Options) ([]result.Update, error) {
	options.Updating = true
	plan, err := suite.Load(paths, options)
	if err != nil {
		return nil, err
	}
	if err := plan.Err(); err != nil {
		return nil, fmt.Errorf("%w\nno table was updated, because a test file failed to load", err)
	}
	var files []*tableFile
	for _, file := range plan.Files {
		if file.Table == nil {
			continue
		}
		staleCases, err := findStaleCases(ctx, file)
		switch {
		case err != nil:
			return nil, err
		case staleCases == nil:
		case len(files) > 0 && files[len(files)-1].path == file.Path:
			files[len(files)-1].staleCases = append(files[len(files)-1].staleCases, staleCases...)
		default:
			files = append(files, &tableFile{path: file.Path, staleCases: staleCases})
		}
	}
	updates, err := parallel.Map(files, (*tableFile).rewrite)
	if err != nil {
		return nil, err
	}
	changes := make([]fileutil.Change, len(files))
	for i, file := range files {
		changes[i] = fileutil.Change{Path: file.path, Content: file.output}
	}
	if err := fileutil.ApplyChanges(ctx, changes); err != nil {
		return nil, err
	}
	return slices.Concat(updates...), nil
}

// staleCase is a case whose expect is empty or does not match its verdict.
type staleCase struct {
	*table.Case
	verdict  *admission.Verdict
	redactor *redact.Redactor
}

func findStaleCases(ctx context.Context, file *suite.File) ([]staleCase, error) {
	staleCases, err := parallel.Map(file.Table.Cases, func(c *table.Case) ([]staleCase, error) {
		if c.Skip || !slices.ContainsFunc(file.Cases, func(selected *harness.Case) bool { return selected.Name == c.Name }) {
			return nil, nil
		}
		verdict, redactor, err := file.Table.Admit(ctx, c)
		if err != nil || !c.Expect.IsEmpty() && c.Expect.ListFailures(verdict, nil) == nil {
			return nil, err
		}
		// A policy that fails to evaluate denies every request, which must not become the expectation.
		if i := slices.IndexFunc(verdict.Violations, func(v admission.Violation) bool { return v.IsError }); i >= 0 {
			return nil, c.Origin.Errorf("nothing was updated, because a policy fails to evaluate: %s", verdict.Violations[i])
		}
		return []staleCase{{c, verdict, redactor}}, nil
	})
	return slices.Concat(staleCases...), err
}

// updateExpect changes the fields of expect that do not match c.verdict.
func (c staleCase) updateExpect(expect *yaml.Node) {
	expected, actual, isNew := c.Expect, c.verdict, c.Expect.IsEmpty()
	isVerdictChanged := expected.Allowed != nil && *expected.Allowed != actual.Allowed()
	if isNew || isVerdictChanged {
		setField(expect, "allowed", actual.Allowed())
	}
	if expected.Mutated != nil {
		setField(expect, "mutated", len(actual.Patch) > 0)
	}
	if isNew && len(actual.Patch) > 0 {
		setField(expect, "object", diffMutatedFields(c.Request.Object.Object, actual.Object.Object))
	}
	if expected.Object != nil && !isNew {
		setField(expect, "object", selectActualValues(expected.Object, actual.Object.Object))
	}
	if expected.Stored != nil && !isNew {
		setField(expect, "stored", selectActualValues(expected.Stored, actual.Stored.Object))
	}
	// An expected denial without violations would match a denial for any reason.
	if isNew || expected.Violations != nil || isVerdictChanged && !actual.Allowed() {
		c.updateViolations(expect)
	}
}

func (c staleCase) updateViolations(expect *yaml.Node) {
	_, list := findField(expect, "violations")
	if list == nil || len(list.Content) != len(c.Expect.Violations) {
		setField(expect, "violations", c.Expect.Violations)
		_, list = findField(expect, "violations")
	}
	expectedIndexes := c.Expect.MatchViolations(c.verdict.Violations)
	matchedIndexes := slices.Collect(maps.Values(expectedIndexes))
	var entries []*yaml.Node
	for i, entry := range list.Content {
		if slices.Contains(matchedIndexes, i) {
			entries = append(entries, entry)
		}
	}
	for i, found := range c.verdict.Violations {
		if _, expected := expectedIndexes[i]; expected {
			continue
		}
		entry := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
		setField(entry, "kind", found.Kind)
		setField(entry, "constraint", found.Constraint)
		if found.Action != admission.Deny {
			setField(entry, "action", found.Action)
		}
		setField(entry, "message", selectExpectedMessage(found))
		entries = append(entries, entry)
	}
	style := list.Style
	if len(list.Content) == 0 {
		style = 0
	}
	*list = yaml.Node{Kind: yaml.SequenceNode, Style: style, Content: entries}
}

// selectExpectedMessage returns the message to expect of violation. If it quotes a Secret's value, that is the
// longest part without one, so that the value is not copied into the table.
func selectExpectedMessage(violation admission.Violation) string {
	if violation.Original == nil {
		return violation.Message
	}
	parts := strings.Split(violation.Message, redact.Placeholder)
	return slices.MaxFunc(parts, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
}

// diffMutatedFields returns the fields of after that differ from before, with nil for a removed field. A changed list
// is returned in full.
func diffMutatedFields(before, after map[string]any) map[string]any {
	changed := map[string]any{}
	for key, old := range before {
		if _, isKept := after[key]; !isKept && old != nil {
			changed[key] = nil
		}
	}
	for key, value := range after {
		oldMap, wasMap := before[key].(map[string]any)
		switch newMap, isMap := value.(map[string]any); {
		case reflect.DeepEqual(before[key], value):
		case wasMap && isMap:
			changed[key] = diffMutatedFields(oldMap, newMap)
		default:
			changed[key] = value
		}
	}
	return changed
}

// selectActualValues returns the fields that expected has, with their values in actual.
func selectActualValues(expected, actual any) any {
	switch expected := expected.(type) {
	case map[string]any:
		if fields, ok := actual.(map[string]any); (ok || actual == nil) && len(expected) > 0 {
			result := map[string]any{}
			for key, value := range expected {
				result[key] = selectActualValues(value, fields[key])
			}
			return result
		}
	case []any:
		if items, ok := actual.([]any); ok && len(items) == len(expected) {
			result := make([]any, len(expected))
			for i := range expected {
				result[i] = selectActualValues(expected[i], items[i])
			}
			return result
		}
	}
	return actual
}

func findField(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// setField sets the field name of mapping to value. It keeps the existing order, style and comments.
func setField(mapping *yaml.Node, name string, value any) {
	_, node := findField(mapping, name)
	if node == nil {
		key := &yaml.Node{}
		node = &yaml.Node{}
		setNode(key, name)
		mapping.Content = append(mapping.Content, key, node)
	}
	setNode(node, value)
}

func setNode(node *yaml.Node, value any) {
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	_, merged := findField(node, "<<")
	switch {
	case isMap && node.Kind == yaml.MappingNode && merged == nil && len(node.Content) == 2*len(fields):
		for name, field := range fields {
			setField(node, name, field)
		}
	case isList && node.Kind == yaml.SequenceNode && len(node.Content) == len(items):
		for i, item := range items {
			setNode(node.Content[i], item)
		}
	default:
		// This encoder quotes every string that kubectl would decode as another type.
		var document yaml.Node
		text, err := kubeyaml.Marshal(value)
		if cmp.Or(err, yaml.Unmarshal(text, &document)) != nil {
			return // verifyOutput reports the mismatch.
		}
		replacement := document.Content[0]
		if replacement.Kind != yaml.ScalarNode || node.Kind != replacement.Kind ||
			node.Value != replacement.Value || node.ShortTag() != replacement.ShortTag() {
			replacement.Style |= node.Style & yaml.FlowStyle
			replacement.LineComment = node.LineComment
			*node = *replacement
		}
	}
}
