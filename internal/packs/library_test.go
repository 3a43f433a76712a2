package packs_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

func tryParseSettings(text string) (*pack.Settings, error) {
	documents, err := manifest.Parse("settings.yaml", []byte(text), manifest.Kubectl)
	if err != nil {
		return nil, err
	}
	return packs.Catalog().ParseSettings(documents[0])
}

func parseSettings(t *testing.T, text string) *pack.Settings {
	t.Helper()
	settings, err := tryParseSettings(text)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// Commands skip validation of the built-in library, so this test validates it.
func TestGatekeeperAcceptsTheLibrary(t *testing.T) {
	example, err := manifest.Read([]string{"../../testdata/example"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"{}", "placement: {mode: lookup}", "enforcement: warn", "placement: {poolKey: a.b/C_d, pools: ['1']}"} {
		library, err := pack.Build(parseSettings(t, text), example.Objects)
		if err == nil {
			_, err = new(simulator.Loader).Load(simulator.Options{Policies: library.Objects()})
		}
		if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestPoolMutatorNamesAreValidAndDistinct(t *testing.T) {
	source := sample.New(1, 1, 1)
	pools := map[string]bool{"007": true, "true": true, strings.Repeat("a", 63): true, strings.Repeat("a", 62) + "b": true}
	for len(pools) < 500 {
		middle := source.Text(0, 4, "a", "A", "-", "_", ".", strings.Repeat("x", 15))
		pools[sample.OneOf(source, "a", "A", "0")+middle+sample.OneOf(source, "a", "A", "1")] = true
	}
	var list []string
	for pool := range pools {
		list = append(list, pool)
	}
	library, err := pack.Build(parseSettings(t, "placement: {pools: "+manifest.FormatJSON(list)+"}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, object := range library.Objects() {
		if name := object.GetName(); object.GetKind() == "Assign" {
			names[name] = true
			if len(name) > 63 || len(validation.IsDNS1123Subdomain(name)) > 0 {
				t.Errorf("%q is not a valid name", name)
			}
		}
	}
	if len(names) != 2*len(pools) {
		t.Errorf("%d pools gave %d distinct mutators, expected one for Pods and one for DaemonSets each", len(pools), len(names))
	}
}

func TestInvalidSettingsAreRejectedWithTheirLine(t *testing.T) {
	for text, expected := range map[string]string{
		"packs: [placement]\nenforcment: warn":                                                       `2: unknown setting enforcment; did you mean "enforcement"?`,
		"placement:\n  mode: static\n  poolkey: eks":                                                 `3: unknown setting placement.poolkey; did you mean "poolKey"?`,
		"policies:\n  K8sNodePoolPim: warn":                                                          `2: unknown setting policies.K8sNodePoolPim; did you mean "K8sNodePoolPin"?`,
		"policies:\n  K8sPoolAffinityConflict: deny":                                                 "2: policies.K8sPoolAffinityConflict should be one of [warn dryrun]",
		"enforcement: block":                                                                         "1: enforcement should be one of [deny warn dryrun]",
		"packs:\n- placement\n- ports":                                                               "3: packs[1] should be one of",
		"packs: []":                                                                                  "1: packs should have at least 1 items",
		"placement:\n  tenantValue: true":                                                            "2: placement.tenantValue: expected a string, got true; quote it",
		"placement:\n  pools:\n  - a\n  - 007":                                                       "4: placement.pools[1]: expected a string, got 7; quote it",
		"placement:\n  poolKey: \"a\\\" || true\"":                                                   `2: placement.poolKey: "a\" || true" is not a valid label-key`,
		"placement:\n  exemptNamespaces: [kube_system]":                                              "2: placement.exemptNamespaces[0] should match",
		"exceptions:\n- namespaces: [a]":                                                             "2: exceptions[0].reason is required",
		"exceptions:\n- namespaces: [a]\n  reason: r\n  untyl: x":                                    `4: unknown setting exceptions.0.untyl; did you mean "until"?`,
		"exceptions:\n- namespaces: [a]\n  reason: r\n  until: 01/03/2027":                           `4: exceptions[0].until: "01/03/2027" is not a valid date-or-time`,
		"exceptions:\n- namespaces: [a]\n  reason: r\n  policies:":                                   "4: exceptions[0].policies: expected array",
		"exceptions:\n- namespaces: [a]\n  reason: r\n  labels: {}":                                  "4: exceptions[0].labels should have at least 1",
		"exceptions:\n- namespaces: [a]\n  reason: r\n  labels: {'a b': c}":                          `4: exceptions[0].labels: "a b" is not a valid label-key`,
		"exceptions:\n- namespaces: [a]\n  reason: r\n  labels: {a: 'b,c=d'}":                        `4: exceptions[0].labels.a: "b,c=d" is not a valid label-value`,
		"exceptions:\n- reason: r\n  namespaces: [\"a\\nb\"]":                                        "3: exceptions[0].namespaces[0] should match",
		"exceptions:\n- namespaces: [a]\n  reason: r\n  policies: [tenantgate-label-lock-placement]": "4: exceptions[0].policies[0] should be one of",
		"- placement": "1: settings must be a map",
	} {
		if _, err := tryParseSettings(text); err == nil || !strings.HasPrefix(err.Error(), "settings.yaml:"+expected) {
			t.Errorf("%q: got %v, expected %s", text, err, expected)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("packs: [placement]\nplacement: {mode: lookup, pools: [a], poolKey: eks}\npolicies: {K8sNodePoolPin: warn}")
	f.Add("placement:\nnodeports: {}\nenforcement: dryrun")
	var loader simulator.Loader
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := manifest.Parse("settings.yaml", []byte(text), manifest.Kubectl)
		if err != nil || len(documents) == 0 {
			return
		}
		settings, err := packs.Catalog().ParseSettings(documents[0])
		if err != nil {
			return
		}
		// Settings that are accepted must give policies that Gatekeeper accepts.
		if library, err := pack.Build(settings, nil); err == nil {
			if _, err := loader.Load(simulator.Options{Policies: library.Objects()}); err != nil {
				t.Error(err)
			}
		}
	})
}
