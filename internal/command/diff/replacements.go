package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Rename declares that the policy New replaces the policy Old. Each is "name" or "Kind/name".
type Rename struct{ Old, New string }

// ParseRename parses "OLD=NEW".
func ParseRename(text string) (Rename, error) {
	oldName, newName, _ := strings.Cut(text, "=")
	if oldName == "" || newName == "" {
		return Rename{}, fmt.Errorf("--renamed %q: expected OLD=NEW, each a policy's name or Kind/name", text)
	}
	return Rename{oldName, newName}, nil
}

// findReplacements returns the pairs that renames declare, and then the pairs of a removed and an added policy that
// are the only ones with their name.
func findReplacements(renames []Rename, fromPolicies, toPolicies []admission.PolicyRef) ([]result.Replacement, error) {
	from, to := listNames(fromPolicies), listNames(toPolicies)
	removed, added := subtractNames(from, to), subtractNames(to, from)
	var replacements []result.Replacement
	for _, rename := range renames {
		replacement, err := rename.resolveNames(from, to)
		if err != nil {
			return nil, fmt.Errorf("--renamed %s=%s: %w", rename.Old, rename.New, err)
		}
		replacements = append(replacements, replacement)
		removed = subtractNames(removed, []result.Name{replacement.Old})
		added = subtractNames(added, []result.Name{replacement.New})
	}
	for _, old := range removed {
		candidates := selectNames(added, old.Name)
		if len(candidates) == 1 && len(selectNames(removed, old.Name)) == 1 {
			replacements = append(replacements, result.Replacement{Old: old, New: candidates[0]})
		}
	}
	return replacements, nil
}

func (r Rename) resolveNames(from, to []result.Name) (result.Replacement, error) {
	oldName, err := resolveName(from, r.Old, "old")
	if err != nil {
		return result.Replacement{}, err
	}
	newName, err := resolveName(to, r.New, "new")
	if err != nil {
		return result.Replacement{}, err
	}
	if slices.Contains(to, oldName) {
		return result.Replacement{}, fmt.Errorf("%s was not replaced: the new side has it too", oldName)
	}
	return result.Replacement{Old: oldName, New: newName}, nil
}

// resolveName returns the only one of names that selector selects. side is "old" or "new", for errors.
func resolveName(names []result.Name, selector, side string) (result.Name, error) {
	switch selected := selectNames(names, selector); len(selected) {
	case 0:
		return result.Name{}, fmt.Errorf("the %s side has no constraint or ValidatingAdmissionPolicy %q", side, selector)
	case 1:
		return selected[0], nil
	default:
		return result.Name{}, fmt.Errorf("%q is ambiguous on the %s side; use one of %v", selector, side, selected)
	}
}

// selectNames returns the names that equal selector, which is "name" or "Kind/name".
func selectNames(names []result.Name, selector string) []result.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name result.Name) bool { return name.Name != selector && name.String() != selector })
}

func subtractNames(names, others []result.Name) []result.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name result.Name) bool { return slices.Contains(others, name) })
}

func listNames(policies []admission.PolicyRef) (names []result.Name) {
	for _, policy := range policies {
		names = append(names, policy.Name)
	}
	slices.SortFunc(names, result.Name.Compare)
	return names
}
