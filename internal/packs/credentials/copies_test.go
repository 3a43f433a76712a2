package credentials

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parseYAML[Object any](t *testing.T, text string) *Object {
	t.Helper()
	if text == "" {
		return nil
	}
	object := new(Object)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

// parseSecret converts stringData to data, as the API server does.
func parseSecret(t *testing.T, text string) *corev1.Secret {
	t.Helper()
	parsed := parseYAML[corev1.Secret](t, text)
	if parsed == nil {
		return nil
	}
	parsed.Data = map[string][]byte{}
	for dataKey, value := range parsed.StringData {
		parsed.Data[dataKey] = []byte(value)
	}
	parsed.StringData = nil
	if parsed.Type == "" {
		parsed.Type = corev1.SecretTypeOpaque
	}
	return parsed
}

func TestBuildDesiredSecret(t *testing.T) {
	const (
		secretApp       = "{metadata: {namespace: shop}, spec: {auth: {gcpAccess: {accessType: secret, secretInfo: {name: key}}}}}"
		vaultApp        = "{metadata: {namespace: shop}, spec: {auth: {gcpAccess: {accessType: vault}}}}"
		baseMetadata    = "name: google-cloud-token, namespace: shop"
		managedMetadata = baseMetadata + ", labels: {tenantgate.dev/app-namespace: shop}"
		oldCopy         = "{metadata: {" + managedMetadata + "}, stringData: {key.json: PRIVATE-old}}"
		newCopy         = "{metadata: {" + managedMetadata + "}, stringData: {key.json: PRIVATE-new}}"
		unchanged       = "unchanged"
	)
	formatSource := func(grant, key string) string {
		return "{metadata: {name: key, annotations: {tenantgate.dev/grant-namespaces: '" + grant + "'}}, stringData: {key.json: '" + key + "', other: x}}"
	}
	grantedSource := formatSource("blog, shop", "PRIVATE-new")
	for name, c := range map[string]struct{ app, source, current, expected, reason string }{
		"a granted key is copied, and nothing beside it": {secretApp, grantedSource, "", newCopy, ""},
		"rotation":                          {secretApp, grantedSource, oldCopy, newCopy, ""},
		"no grant":                          {secretApp, formatSource("", "PRIVATE-new"), "", "", "GrantMissing"},
		"a grant to a longer name":          {secretApp, formatSource("shop-2,workshop", "PRIVATE-new"), oldCopy, "", "GrantMissing"},
		"a glob grants nothing":             {secretApp, formatSource("*", "PRIVATE-new"), "", "", "GrantMissing"},
		"the source is gone":                {secretApp, "", oldCopy, "", "SourceMissing"},
		"the source is empty":               {secretApp, formatSource("shop", " "), oldCopy, "", "SourceEmpty"},
		"the app is gone":                   {"", grantedSource, oldCopy, "", ""},
		"the app has moved to Vault":        {vaultApp, grantedSource, oldCopy, "", ""},
		"the copy is immutable":             {secretApp, grantedSource, "{metadata: {" + managedMetadata + "}, immutable: true}", "", ""},
		"a legacy copy is adopted":          {secretApp, grantedSource, "{metadata: {" + baseMetadata + "}, stringData: {key.json: PRIVATE-new}}", newCopy, ""},
		"not without a grant":               {secretApp, formatSource("", "PRIVATE-new"), "{metadata: {" + baseMetadata + "}, stringData: {key.json: PRIVATE-new}}", unchanged, "GrantMissing"},
		"another key is unchanged":          {secretApp, grantedSource, "{metadata: {" + baseMetadata + "}, stringData: {key.json: PRIVATE-own}}", unchanged, "SecretNotOwned"},
		"an empty Secret is unchanged":      {secretApp, grantedSource, "{metadata: {" + baseMetadata + "}}", unchanged, "SecretNotOwned"},
		"a Secret with more is unchanged":   {secretApp, grantedSource, "{metadata: {" + baseMetadata + "}, stringData: {key.json: PRIVATE-new, own: x}}", unchanged, "SecretNotOwned"},
		"another controller's is unchanged": {secretApp, grantedSource, "{metadata: {" + baseMetadata + ", ownerReferences: [{kind: ExternalSecret, controller: true}]}, stringData: {key.json: PRIVATE-new}}", unchanged, "SecretNotOwned"},
		"a tenant's outlives the app":       {"", "", "{metadata: {" + baseMetadata + "}, stringData: {key.json: PRIVATE-own}}", unchanged, ""},
	} {
		t.Run(name, func(t *testing.T) {
			actual, problems := keyCopy.BuildDesiredSecret(parseYAML[App](t, c.app), parseSecret(t, c.source), parseSecret(t, c.current))
			if c.expected == unchanged {
				c.expected = c.current
			}
			if diff := cmp.Diff(parseSecret(t, c.expected), actual); diff != "" {
				t.Error(diff)
			}
			var reasons []string
			for _, problem := range problems {
				reasons = append(reasons, problem.Reason)
				if strings.Contains(problem.Message, "PRIVATE") {
					t.Errorf("the message holds a key: %s", problem.Message)
				}
			}
			if reason := strings.Join(reasons, " "); reason != c.reason {
				t.Errorf("reason: got %q, expected %q", reason, c.reason)
			}
		})
	}

	t.Run("Vault's CA needs no grant, and its private key stays behind", func(t *testing.T) {
		actual, problems := caCopy.BuildDesiredSecret(parseYAML[App](t, vaultApp), parseSecret(t, "{stringData: {ca.pem: public, ca.key: PRIVATE}}"), nil)
		expected := parseSecret(t, "{metadata: {name: vault-ca, namespace: shop, labels: {tenantgate.dev/app-namespace: shop}}, stringData: {ca.pem: public}}")
		if diff := cmp.Diff(expected, actual); diff != "" || problems != nil {
			t.Error(diff, problems)
		}
	})
}
