package manifest

import (
	"bytes"
	"errors"
	"regexp"
)

// ErrEncrypted is the error for a document that SOPS encrypted.
var ErrEncrypted = errors.New("encrypted with SOPS; to evaluate it, run `sops decrypt FILE | tenantgate check -`")

const substitutionHint = "a variable that Flux fills in; run `flux envsubst < FILE | tenantgate check -`"

var variablePattern = regexp.MustCompile(`\$\{[A-Za-z_]\w*[^}]*\}`)

func isVariable(value any) bool {
	text, _ := value.(string)
	return variablePattern.MatchString(text)
}

// NewSubstitutionError returns an error at o if the message cause contains an unsubstituted Flux variable, and
// otherwise nil.
func (o Origin) NewSubstitutionError(cause string) error {
	if found := variablePattern.FindString(cause); found != "" {
		return o.Errorf("%s is %s", found, substitutionHint)
	}
	return nil
}

func (s *documentSource) mayBeEncrypted() bool { return bytes.Contains(s.data, []byte("ENC[")) }

// checkPreprocessed returns an error if d must be decrypted, filtered or substituted before a cluster can accept it.
func (d Document) checkPreprocessed() error {
	fields, _ := d.Value.(map[string]any)
	sops, _ := fields["sops"].(map[string]any)
	if sops["version"] != nil && d.Origin.source != nil && d.Origin.source.mayBeEncrypted() {
		return d.Origin.Errorf("%w", ErrEncrypted)
	}
	if fields["Pulled"] != nil && fields["kind"] == nil {
		return d.Origin.Errorf("these lines are what Helm prints when it pulls a chart, and kubectl rejects them too; " +
			"drop them with `sed '/^Pulled: /d;/^Digest: /d'`")
	}
	// Policies match on these fields, and a cluster accepts a dollar sign in none of them.
	metadata, _ := fields["metadata"].(map[string]any)
	for _, name := range []string{"name", "namespace"} {
		if isVariable(metadata[name]) {
			return (&typeError{[]string{"metadata", name}, substitutionHint}).locate(d.Origin)
		}
	}
	labels, _ := metadata["labels"].(map[string]any)
	for _, value := range labels {
		if isVariable(value) {
			return (&typeError{[]string{"metadata", "labels"}, substitutionHint}).locate(d.Origin)
		}
	}
	return nil
}
