package pack

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/result"
)

// newTestCatalog returns the packs a and b, with the policies PolicyA and PolicyB. Only a is a default pack.
func newTestCatalog(t *testing.T) Catalog {
	t.Helper()
	newPolicyFile := func(kind string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("# METADATA\n# title: t\n# description: d\n" +
			"# custom: {kind: " + kind + ", constraint: c, version: 1.0.0, parameters: [limit]}\npackage p\n")}
	}
	const settings = "settings: {limit: {type: integer, default: 1}}\n"
	catalog, err := Load(fstest.MapFS{
		"a/pack.yaml": {Data: []byte(settings + "default: true")}, "a/p/p.rego": newPolicyFile("PolicyA"),
		"b/pack.yaml": {Data: []byte(settings)}, "b/p/p.rego": newPolicyFile("PolicyB"),
	})
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

func parseTestSettings(t *testing.T, text string) *Settings {
	t.Helper()
	settings, err := newTestCatalog(t).parseStoredText("settings.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func assertSameSettings(t *testing.T, expected, actual *Settings) {
	t.Helper()
	expectedText, _ := expected.FormatYAML()
	actualText, err := actual.FormatYAML()
	if diff := cmp.Diff(string(expectedText), string(actualText)); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestResolveSettings(t *testing.T) {
	previous := parseTestSettings(t, "{packs: [a], a: {limit: 2}}")
	file := parseTestSettings(t, "{enforcement: warn, a: {limit: 3}, b: {limit: 4}}")
	for name, c := range map[string]struct {
		request  Request
		previous *Settings
		expected string
	}{
		"first install":      {Request{}, nil, "packs: [a]"},
		"no input":           {Request{}, previous, "{packs: [a], a: {limit: 2}}"},
		"enforcement flag":   {Request{Enforcement: DryRun}, previous, "{packs: [a], enforcement: dryrun, a: {limit: 2}}"},
		"file without packs": {Request{File: file}, previous, "{packs: [a], enforcement: warn, a: {limit: 3}, b: {limit: 4}}"},
		"one more pack": {
			Request{File: file, Only: []string{"b"}}, previous, "{packs: [a, b], policies: {PolicyB: warn}, a: {limit: 2}, b: {limit: 4}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assertSameSettings(t, parseTestSettings(t, c.expected), c.request.ResolveSettings(previous.Catalog, c.previous))
		})
	}
}

func TestStoredSettingsRoundTrip(t *testing.T) {
	settings := parseTestSettings(t, "{packs: [a, b], policies: {PolicyB: warn}, b: {limit: 4}}")
	library, err := Build(settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, hasRecord := range []bool{true, false} {
		objects := library.Objects()
		if !hasRecord {
			objects = slices.DeleteFunc(objects, IsSettingsRecord)
		}
		stored, err := settings.Catalog.ParseStoredSettings(objects)
		if err != nil {
			t.Fatal(err)
		}
		assertSameSettings(t, settings, stored)
	}
}

func TestExceptionExpiry(t *testing.T) {
	settings := parseTestSettings(t, "exceptions: [{namespaces: ['team-*'], policies: [PolicyA], until: '2030-02-01', reason: r}]")
	expiry := *settings.Exceptions[0].ExpiresAt()
	for offset, expected := range map[time.Duration]result.Exception{
		-30 * 24 * time.Hour: {State: result.Active}, -time.Second: {State: result.Expiring}, 0: {State: result.Expired},
	} {
		now := expiry.Add(offset)
		if actual := settings.ListExceptionStates(now)[0].State; actual != expected.State {
			t.Errorf("the state at %s is %s, expected %s", now, actual, expected.State)
		}
		if isExcepted := settings.FindWholeException("PolicyA", "team-1", now) != nil; isExcepted != (offset < 0) {
			t.Errorf("isExcepted at %s is %t", now, isExcepted)
		}
		if settings.FindWholeException("PolicyB", "team-1", now) != nil || settings.FindWholeException("PolicyA", "shop", now) != nil {
			t.Errorf("at %s, the exception applies to another policy or namespace", now)
		}
	}
}

func TestLoadRejectsAnInvalidPolicy(t *testing.T) {
	const metadata = "# METADATA\n# title: t\n# description: d\n"
	for header, expected := range map[string]string{
		"":       "must start with # METADATA",
		metadata: "METADATA needs title",
		metadata + "# custom: {kind: K, constraint: c, version: v, parameters: [limit]}\n": "limit is not a setting",
	} {
		_, err := Load(fstest.MapFS{"a/pack.yaml": {}, "a/p/p.rego": {Data: []byte(header + "package p\n")}})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Load returned %v, expected %q", err, expected)
		}
	}
}
