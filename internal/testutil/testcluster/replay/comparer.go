package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// Comparer holds a real cluster and a simulator with the same objects and policies.
type Comparer struct {
	// Outcomes counts the compared requests by outcome.
	Outcomes map[string]int

	live    *testcluster.Cluster
	offline *simulator.Simulator
	clients map[string]client.Client
	last    *serverResponse
}

// NewComparer stores the objects in order, and waits until the policies among them are enforced.
func NewComparer(t *testing.T, c *testcluster.Cluster, objects []*manifest.Object) *Comparer {
	t.Helper()
	offline, err := new(simulator.Loader).Load(simulator.Options{Policies: objects, Objects: objects, Server: true})
	requireNoError(t, err)
	for _, object := range objects {
		testcluster.WaitUntil(t, object.Title()+" is stored", func() error {
			return c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("test"), client.ForceOwnership)
		})
	}
	for _, object := range objects {
		if simulator.IsPolicy(object) && !native.IsPolicyOrBinding(object) {
			testcluster.WaitUntil(t, object.Title()+" is enforced", func() error { return checkEnforced(t, c, object) })
		}
	}
	c.WaitForFallbackPolicies(t)
	return &Comparer{Outcomes: map[string]int{}, live: c, offline: offline, clients: map[string]client.Client{}, last: &serverResponse{}}
}

func checkEnforced(t *testing.T, c *testcluster.Cluster, object *manifest.Object) error {
	t.Helper()
	live := object.DeepCopy()
	requireNoError(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(live), live))
	status := manifest.FormatJSON(live.Object["status"])
	// The binding of a constraint comes half a minute after its template.
	awaitsBinding := strings.Contains(manifest.FormatJSON(object.Object), "vap.k8s.io") && !strings.Contains(status, `"generated"`)
	if !strings.Contains(status, `"enforced":true`) || awaitsBinding {
		return fmt.Errorf("its status is %s", status)
	}
	return nil
}

// Compare sends a dry-run CREATE, or an UPDATE if old is not nil, to the cluster and the simulator. The user "admin"
// has every permission. It fails t if the responses differ, and reports whether the server admitted the request.
func (c *Comparer) Compare(t *testing.T, user string, object, old *manifest.Object) bool {
	t.Helper()
	request := admission.Request{Object: object, OldObject: old}
	request.Header.Operation, request.Header.UserInfo.Username, request.Header.DryRun = admissionv1.Create, user, new(true)
	if user == "admin" {
		request.Header.UserInfo.Groups = []string{"system:masters"}
	}
	if c.clients[user] == nil {
		config := c.live.NewUserConfig(user, request.Header.UserInfo.Groups...)
		config.WarningHandlerWithContext = c.last
		c.clients[user] = client.NewDryRunClient(testcluster.NewClient(t, config))
	}
	actual := c.last
	*actual = serverResponse{object: object.DeepCopy()}
	if old == nil {
		actual.denial = c.clients[user].Create(t.Context(), actual.object)
	} else {
		request.Header.Operation = admissionv1.Update
		actual.denial = c.clients[user].Update(t.Context(), actual.object)
		c.Outcomes["update"]++
	}
	verdict, err := c.offline.Admit(t.Context(), request)
	requireNoError(t, err)

	var difference string
	switch {
	case verdict.Allowed() != (actual.denial == nil):
		difference = "only one admits it"
	case actual.denial != nil:
		difference = c.compareDenial(actual.denial, verdict)
	default:
		difference = c.compareAdmitted(actual, verdict)
	}
	if difference != "" {
		c.Outcomes["different"]++
		t.Errorf("%s %s of %s (-offline +server):\n%s\nserver: %v\noffline: %q\nobject: %s",
			object.Origin, request.Header.Operation, object.Title(), difference, actual.denial, verdict.Violations, manifest.FormatJSON(object.Object))
	}
	return actual.denial == nil
}

var (
	causedBy      = regexp.MustCompile(` \(caused by [^()]*\)$`)
	nativeDenial  = regexp.MustCompile(`(?s)(?:ValidatingAdmissionPolicy|policy) '[^']+'.*? denied request: (.*)`)
	nativeWarning = regexp.MustCompile(`^Validation failed for ValidatingAdmissionPolicy '[^']+' with binding '[^']+': `)
)

// listMessages returns the normalized messages of the violations that have action and satisfy keep.
func listMessages(verdict *admission.Verdict, action string, keep func(admission.Violation) bool) (messages []string) {
	for _, v := range verdict.Violations {
		if v.Action == action && keep(v) {
			messages = append(messages, causedBy.ReplaceAllString(v.Message, ""))
		}
	}
	return normalizeMessages(messages)
}

func normalizeMessages(messages []string) (normalized []string) {
	for _, message := range messages {
		message = nativeWarning.ReplaceAllString(strings.TrimPrefix(message, "<nil>: "), "")
		if found := gatekeeperFinding.FindStringIndex(message); found != nil {
			message = message[found[1]:]
		}
		message, _, _ = strings.Cut(message, "\n") // The denial of a Pod's update ends in a diff of internal types.
		normalized = append(normalized, tokenVolume.ReplaceAllString(message, "token"))
	}
	slices.Sort(normalized)
	return slices.Compact(normalized)
}

// compareDenial compares the messages of the stage that denied the request. The server stops at that stage, and the
// simulator continues.
func (c *Comparer) compareDenial(denial error, verdict *admission.Verdict) string {
	text := tokenVolume.ReplaceAllString(denial.Error(), "token")
	status, _ := errors.AsType[*apierrors.StatusError](denial)
	invalid := func(v admission.Violation) bool { return v.Kind == admission.Invalid }
	oneOf := func(messages []string) string {
		if !slices.ContainsFunc(messages, func(message string) bool { return strings.Contains(text, message) }) {
			return "the reason differs"
		}
		return ""
	}
	switch {
	case nativeDenial.MatchString(text):
		c.Outcomes["native policy"]++
		return oneOf(listMessages(verdict, admission.Deny, func(v admission.Violation) bool { return !invalid(v) }))
	case strings.Contains(text, `"validation.gatekeeper.sh" denied`):
		c.Outcomes["Gatekeeper"]++
		return cmp.Diff(listMessages(verdict, admission.Deny, func(admission.Violation) bool { return true }), normalizeMessages(strings.Split(text, "\n")))
	case apierrors.IsInvalid(denial):
		c.Outcomes["invalid"]++
		var causes []string
		for _, cause := range status.ErrStatus.Details.Causes {
			causes = append(causes, cause.Field+": "+cause.Message)
		}
		offline := listMessages(verdict, admission.Deny, func(v admission.Violation) bool { return invalid(v) && v.Constraint == apiserver.ServerSource })
		// The wording changes from one version of Kubernetes to the next.
		if !slices.Equal(offline, normalizeMessages(causes)) {
			c.Outcomes["different message"]++
		}
		return cmp.Diff(listFieldPaths(offline), listFieldPaths(normalizeMessages(causes)))
	case strings.Contains(text, `"mutation.gatekeeper.sh" denied`):
		c.Outcomes["mutator failed"]++
		return oneOf(listMessages(verdict, admission.Deny, func(v admission.Violation) bool { return v.Kind == admission.MutationFailed }))
	case apierrors.IsForbidden(denial):
		c.Outcomes["built-in plugin"]++
		return oneOf(listMessages(verdict, admission.Deny, invalid))
	}
	// The server's JSON decoder has a different message for a type error.
	c.Outcomes["not decoded"]++
	if !strings.Contains(text, "cannot unmarshal") || !slices.ContainsFunc(listMessages(verdict, admission.Deny, invalid), func(message string) bool { return strings.Contains(message, ": want ") }) {
		return "the reason differs"
	}
	return ""
}

func listFieldPaths(messages []string) (fields []string) {
	for _, message := range messages {
		field, _, _ := strings.Cut(message, ": ")
		fields = append(fields, field)
	}
	return slices.Compact(fields)
}

func (c *Comparer) compareAdmitted(actual *serverResponse, verdict *admission.Verdict) string {
	c.Outcomes["admitted"]++
	c.Outcomes["mutated"] += min(len(verdict.Patch), 1)
	c.Outcomes["warned"] += min(len(actual.warnings), 1)
	// The server silently drops an unknown field that a mutator adds.
	warnings := listMessages(verdict, admission.Warn, func(v admission.Violation) bool {
		return v.Causes == nil || !strings.HasPrefix(v.Message, "unknown field")
	})
	return cmp.Diff(warnings, normalizeMessages(actual.warnings)) + cmp.Diff(formatStableFields(verdict.Stored.DeepCopy()), formatStableFields(actual.object))
}

var allocatedFieldsPattern = regexp.MustCompile(`(?m)^ *"(clusterIP|ipFamilyPolicy|nodePort|healthCheckNodePort)": .*\n|(?s:^ *"(clusterIPs|ipFamilies)": \[.*?\].*?\n)`)

// newerDefaults has, by kind, a field that Kubernetes sets by default since 1.37 and the test control plane does not.
// Their feature gates are HPAGeneration and MaxUnavailableStatefulSet.
var newerDefaults = map[string][]string{
	"HorizontalPodAutoscaler": {"metadata", "generation"},
	"StatefulSet":             {"spec", "updateStrategy", "rollingUpdate", "maxUnavailable"},
}

// formatStableFields returns the JSON lines of object without random and allocated values.
func formatStableFields(object *unstructured.Unstructured) []string {
	uid := string(object.GetUID())
	for _, name := range []string{"uid", "creationTimestamp", "managedFields", "resourceVersion"} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	unstructured.RemoveNestedField(object.Object, "status", "phase") // a default that only reading from storage gives
	if object.GetGenerateName() != "" {
		object.SetName("")
	}
	if path, differs := newerDefaults[object.GetKind()]; differs {
		unstructured.RemoveNestedField(object.Object, path...)
	}
	encoded, _ := json.MarshalIndent(object.Object, "", " ")
	// Offline, a Job's controller-uid labels have the placeholder.
	replacer := strings.NewReplacer(uid, "uid", apiserver.PlaceholderUID, "uid", ",\n", "\n")
	text := tokenVolume.ReplaceAllString(replacer.Replace(string(encoded)), "token")
	if object.GetKind() == "Service" {
		text = allocatedFieldsPattern.ReplaceAllString(text, "")
	}
	return strings.Split(text, "\n")
}
