package pack

import (
	"cmp"
	"maps"
	"slices"
)

// Request is the settings input of a command. Unspecified values come from the installed library.
type Request struct {
	// File is the parsed settings file, or nil.
	File *Settings
	// Only lists the packs to act on. Empty means all.
	Only []string
	// Enforcement, if set, overrides the enforcement of every policy in those packs.
	Enforcement Enforcement
}

// Covers reports whether r applies to pack. It always applies to Shared and Servers.
func (r Request) Covers(pack string) bool {
	return len(r.Only) == 0 || slices.Contains(r.Only, pack) || pack == Shared || pack == Servers
}

// ResolveSettings applies r to previous, which is nil before the first install.
func (r Request) ResolveSettings(c Catalog, previous *Settings) *Settings {
	requested := cmp.Or(r.File, previous, c.DefaultSettings()).clone()
	if r.Enforcement != "" {
		requested.Enforcement, requested.Policies = r.Enforcement, nil
	}
	switch {
	case len(r.Only) > 0 && previous != nil:
		return r.mergeSettings(requested, previous)
	case len(r.Only) > 0:
		requested.Packs = r.Only
	case len(requested.Packs) > 0:
	case previous != nil:
		requested.setImplicitPacks(previous.Packs, previous.listActiveControllers())
	default:
		requested.setImplicitPacks(slices.DeleteFunc(slices.Clone(c), func(pack *Pack) bool { return !pack.Default }).Names(), nil)
	}
	return requested
}

// setImplicitPacks sets the packs when the user named none, without starting additional controllers.
func (s *Settings) setImplicitPacks(packs, controllers []string) {
	s.Packs = packs
	if s.sections[Servers][controllersSetting] == nil {
		s.setControllers(controllers)
	}
}

// mergeSettings takes the packs in r.Only from requested, and all others from previous.
func (r Request) mergeSettings(requested, previous *Settings) *Settings {
	next := previous.clone()
	next.Packs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(previous.Packs, r.Only))))
	maps.Copy(next.sections[Servers], requested.sections[Servers])
	requested.Packs, next.Exceptions = next.Packs, requested.Exceptions
	var controllers []string
	enforcement := map[string]Enforcement{}
	for _, pack := range next.EnabledPacks() {
		source := previous
		if r.Covers(pack.Name) {
			source = requested
		}
		next.sections[pack.Name] = source.sections[pack.Name]
		if source.RunsController(pack.Name) {
			controllers = append(controllers, pack.Name)
		}
		for _, policy := range pack.Policies {
			enforcement[policy.Kind] = source.GetEnforcement(policy.Kind)
		}
	}
	next.setEnforcement(enforcement)
	next.setControllers(controllers)
	return next
}

// WithoutPacks returns a copy of s without the packs that match isRemoved, or nil if none remains.
func (s *Settings) WithoutPacks(isRemoved func(pack string) bool) *Settings {
	remaining := s.clone()
	remaining.Packs = slices.DeleteFunc(s.EnabledPacks().Names(), isRemoved)
	if len(remaining.Packs) == 0 {
		return nil
	}
	remaining.setControllers(slices.DeleteFunc(s.listActiveControllers(), isRemoved))
	return remaining
}

// setEnforcement sets the enforcement of each kind, and picks the default that needs the fewest overrides.
func (s *Settings) setEnforcement(byKind map[string]Enforcement) {
	var best *Settings
	for _, defaultEnforcement := range []Enforcement{Deny, Warn, DryRun} {
		candidate := &Settings{Catalog: s.Catalog, Enforcement: defaultEnforcement, Policies: map[string]Enforcement{}}
		for kind, enforcement := range byKind {
			if candidate.GetEnforcement(kind) != enforcement {
				candidate.Policies[kind] = enforcement
			}
		}
		if best == nil || len(candidate.Policies) < len(best.Policies) {
			best = candidate
		}
	}
	s.Enforcement, s.Policies = best.Enforcement, best.Policies
}
