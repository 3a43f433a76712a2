package pack

import (
	"fmt"
	"slices"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// MigrateFrom calls the Migrate hook of each pack that both s and previous enable. previous may be nil.
func (s *Settings) MigrateFrom(previous *Settings, clusterObjects []*manifest.Object) {
	for _, pack := range s.EnabledPacks() {
		if pack.Migrate != nil && previous != nil && previous.IsEnabled(pack.Name) {
			pack.Migrate(previous, s, clusterObjects)
		}
	}
}

// FindBreakingChanges returns the protection that replacing library with the library of s would remove. previous may be nil.
func (s *Settings) FindBreakingChanges(previous *Settings, library, clusterObjects []*manifest.Object) (findings []result.Finding) {
	installedPacks, controllers := s.Catalog.DetectPacks(library)
	for _, name := range installedPacks {
		switch {
		case !s.IsEnabled(name):
			findings = append(findings, result.NewFinding("pack "+name, "It would be removed.", "To keep it, name it in the setting packs."))
		case slices.Contains(controllers, name) && !s.RunsController(name):
			findings = append(findings, result.NewFinding("pack "+name, "Its controller would be removed.",
				"To keep it, set serve.image, and leave serve.controllers out or name the pack there."))
		}
	}
	if previous == nil {
		return findings
	}
	for _, pack := range previous.EnabledPacks() {
		if pack.FindBreakingChanges != nil {
			findings = append(findings, pack.FindBreakingChanges(previous, s, clusterObjects)...)
		} else if s.IsEnabled(pack.Name) {
			findings = append(findings, findOrphanedNamespaces(pack.Name, previous.GetLocks(pack), s.GetLocks(pack), clusterObjects)...)
		}
	}
	return findings
}

// FindUninstallBreakingChanges is like FindBreakingChanges, but ignores the removal of packs. next is nil if no pack remains.
func (s *Settings) FindUninstallBreakingChanges(next *Settings, clusterObjects []*manifest.Object) (findings []result.Finding) {
	for _, pack := range s.EnabledPacks() {
		if pack.FindBreakingChanges != nil {
			findings = append(findings, pack.FindBreakingChanges(s, next, clusterObjects)...)
		}
	}
	return findings
}

func findOrphanedNamespaces(pack string, previousKeys, nextKeys Locks, clusterObjects []*manifest.Object) (findings []result.Finding) {
	for _, object := range clusterObjects {
		if object.Is("", "Namespace") && previousKeys.IsLockedOn(object) && !nextKeys.IsLockedOn(object) {
			findings = append(findings, result.NewFinding("Namespace "+object.GetName(),
				fmt.Sprintf("The %s pack identifies it by %s, and would read %s instead.", pack, previousKeys, nextKeys), SettingsRemediation))
		}
	}
	return findings
}

// SettingsRemediation is the fix for settings that unintentionally differ from the stored ones.
const SettingsRemediation = "Relabel it first, or start from the stored settings, which `tenantgate settings` prints."
