package packs_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/pack"
)

func TestFallbackPoliciesFollowEnforcement(t *testing.T) {
	buildActions := func(pin, blanket, reserved, lock string) map[string]string {
		return map[string]string{
			"tenantgate-node-pool-pin": pin, "tenantgate-pod-bindings": pin,
			"tenantgate-no-blanket-tolerations": blanket, "tenantgate-reserved-pool-taint": reserved,
			"tenantgate-label-lock-placement": lock, "tenantgate-namespace-lock": lock,
		}
	}
	for settingsText, expected := range map[string]map[string]string{
		"enforcement: deny":                                     buildActions("Deny", "Deny", "Deny", "Deny"),
		"enforcement: warn":                                     buildActions("Warn", "Warn", "Warn", "Warn"),
		"enforcement: dryrun":                                   buildActions("Audit", "Audit", "Audit", "Audit"),
		"policies: {K8sNoBlanketTolerations: warn}":             buildActions("Deny", "Warn", "Deny", "Deny"),
		"enforcement: dryrun\npolicies: {K8sNodePoolPin: deny}": buildActions("Deny", "Audit", "Audit", "Deny"),
	} {
		t.Run(settingsText, func(t *testing.T) {
			library, err := pack.Build(parseSettings(t, "packs: [placement]\n"+settingsText), nil)
			if err != nil {
				t.Fatal(err)
			}
			actual := map[string]string{}
			for _, object := range library.Objects() {
				if object.GetKind() == "ValidatingAdmissionPolicyBinding" {
					actual[object.GetName()] = fmt.Sprint(object.Object["spec"].(map[string]any)["validationActions"].([]any)...)
				}
			}
			if diff := cmp.Diff(expected, actual); diff != "" {
				t.Error(diff)
			}
		})
	}
}
