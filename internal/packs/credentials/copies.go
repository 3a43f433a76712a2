package credentials

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GrantAnnotation lists, on a source Secret, the namespaces to which its key may be copied.
const GrantAnnotation = "tenantgate.dev/grant-namespaces"

// SecretCopy is a Secret that the controller reconciles in an app's namespace.
type SecretCopy struct {
	Name string

	dataKey    string
	accessType AccessType
}

var (
	keyCopy = SecretCopy{Name: "google-cloud-token", dataKey: "key.json", accessType: FromSecret}
	caCopy  = SecretCopy{Name: "vault-ca", dataKey: "ca.pem", accessType: FromVault}
	// SecretCopies are all the Secrets that the controller may write.
	SecretCopies = []SecretCopy{keyCopy, caCopy}
)

// GetSource returns the name of the Secret in the system namespace to copy for app, or "". app may be nil.
func (c SecretCopy) GetSource(app *App) string {
	switch {
	case app == nil || app.accessType() != c.accessType:
		return ""
	case c == caCopy:
		return c.Name
	case isObjectName(app.Spec.Auth.Access.Secret.Name):
		return app.Spec.Auth.Access.Secret.Name
	}
	return ""
}

// BuildDesiredSecret returns the desired state of the copy, or nil if it should not exist. current is the existing
// Secret with the copy's name, and is returned unchanged if it is unmanaged. Any argument may be nil.
func (c SecretCopy) BuildDesiredSecret(app *App, source, current *corev1.Secret) (*corev1.Secret, []Problem) {
	value, problems := c.readGrantedValue(app, source)
	switch {
	case current == nil && value == nil:
		return nil, problems
	case current == nil:
		current = &corev1.Secret{Namespace: app.Namespace, Name: c.Name, Type: corev1.SecretTypeOpaque}
	case current.Labels[NamespaceLabel] == current.Namespace:
		// A managed copy that is no longer writable is deleted, and then recreated.
		if value == nil || !isWritable(current) {
			return nil, problems
		}
	case value == nil:
		return current, problems
	case !c.isLegacyCopy(current, source):
		return current, app.newProblems("SecretNotOwned",
			"Secret %s is not managed by tenantgate and is not an exact copy of %s, so it will not be rotated. Delete it to have it replaced.", c.Name, source.Name)
	}
	desired := current.DeepCopy()
	metav1.SetMetaDataLabel(&desired.ObjectMeta, NamespaceLabel, desired.Namespace)
	desired.Data = map[string][]byte{c.dataKey: value}
	return desired, nil
}

// readGrantedValue returns the key in source, or nil if it may not be copied for app.
func (c SecretCopy) readGrantedValue(app *App, source *corev1.Secret) ([]byte, []Problem) {
	switch {
	case app == nil || app.accessType() != c.accessType:
		return nil, nil
	case source == nil || source.DeletionTimestamp != nil:
		return nil, app.newProblems("SourceMissing", "The system namespace has no Secret %q to copy to %s.", c.GetSource(app), c.Name)
	case c == keyCopy && !isGrantedTo(source, app.Namespace): // a CA's certificate is public
		return nil, app.newProblems("GrantMissing", "Secret %s/%s does not list %s in its annotation %s.",
			source.Namespace, source.Name, app.Namespace, GrantAnnotation)
	case len(bytes.TrimSpace(source.Data[c.dataKey])) == 0:
		return nil, app.newProblems("SourceEmpty", "Secret %s/%s has nothing under %s.", source.Namespace, source.Name, c.dataKey)
	}
	return source.Data[c.dataKey], nil
}

func isGrantedTo(source *corev1.Secret, namespace string) bool {
	return slices.Contains(strings.Fields(strings.ReplaceAll(source.Annotations[GrantAnnotation], ",", " ")), namespace)
}

func isWritable(secret *corev1.Secret) bool {
	return secret.Type == corev1.SecretTypeOpaque && (secret.Immutable == nil || !*secret.Immutable)
}

// isLegacyCopy reports whether secret matches what anthos-appconfig wrote. Adopting a Secret with additional data or
// another controller would overwrite it.
func (c SecretCopy) isLegacyCopy(secret, source *corev1.Secret) bool {
	for dataKey, value := range secret.Data {
		if original, found := source.Data[dataKey]; !found || !bytes.Equal(value, original) {
			return false
		}
	}
	owner := metav1.GetControllerOf(secret)
	return secret.Data[c.dataKey] != nil && isWritable(secret) && (owner == nil || owner.Kind == AppKind.Kind)
}
