package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	endpoints "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/core/validation"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Call is the API server's state for one request. The Review's objects are what policies receive, and Verdict.Object is the
// submitted object with only the mutations of policies.
type Call struct {
	*admission.Review
	Server *Server
	// Attributes hold the objects in the server's internal version. They are nil once an object fails to decode.
	Attributes apiadmission.Attributes

	kind    *kind
	plugins []plugin
	source  string // the Constraint of new violations: a plugin's name, or ServerSource
}

// ServerSource is the Constraint of a violation that the API server reports outside a plugin.
const ServerSource = "api-server"

// BeginCall decodes and defaults the objects of review. An object that does not decode is a violation, not an error.
func (s *Server) BeginCall(ctx context.Context, review *admission.Review) (*Call, error) {
	plugins, err := s.getPlugins()
	if err != nil {
		return nil, fmt.Errorf("initialize admission plugins: %w", err)
	}
	c := &Call{Review: review, Server: s, kind: s.getKind(review.Subject().GroupVersionKind()), plugins: plugins, source: ServerSource}
	if c.kind.definitionErr != nil {
		return nil, c.kind.definitionErr
	}
	c.Header.UserInfo = addImpliedGroups(c.Header.UserInfo)
	c.Header.Resource = cmp.Or(c.Header.Resource, metav1.GroupVersionResource(c.findResource()))
	if c.kind.unservedReason != "" {
		c.addViolations(admission.Deny, c.kind.unservedReason)
		return c, nil
	}
	if c.kind.deprecation != "" {
		c.addViolations(admission.Warn, c.kind.deprecation)
	}
	c.moveMetadataToHeader()
	var object, old runtime.Object
	if c.OldObject != nil {
		old = c.decodeOldObject(ctx)
		if old == nil {
			return c, nil
		}
	}
	if c.Object != nil {
		object, _ = c.decode(c.Object.Object)
		if object == nil {
			return c, nil
		}
		fillMetadata(object, old)
		object = c.updateManagedFields(object, old)
	}
	c.Attributes = c.newAttributes(object, old)
	return c, nil
}

// moveMetadataToHeader handles the options of a CONNECT, whose built-in types have no metadata. A table writes the
// name and namespace of the request's target there.
func (c *Call) moveMetadataToHeader() {
	isOptions := strings.HasSuffix(c.kind.Kind, "Options") && scheme.Recognizes(c.kind.GroupVersionKind)
	if c.Header.Operation != admissionv1.Connect || c.Object == nil || !isOptions {
		return
	}
	c.Header.Name, c.Header.Namespace = c.DisplayName(), c.Namespace()
	c.Object = c.Object.CloneMetadata()
	delete(c.Object.Object, "metadata")
}

// parentResources maps the kind of a subresource to its parent resource.
var parentResources = map[string]schema.GroupVersionResource{
	"Binding": podsResource, "Eviction": podsResource,
	"PodExecOptions": podsResource, "PodAttachOptions": podsResource, "PodPortForwardOptions": podsResource,
	"Scale": {Group: "apps", Version: "v1", Resource: "deployments"},
}

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")

func (c *Call) findResource() schema.GroupVersionResource {
	if parent, found := parentResources[c.kind.Kind]; found && c.Header.SubResource != "" && c.kind.strategy == nil {
		return parent
	}
	return c.kind.resource
}

// decode returns the object for content, or nil if it does not decode. It adds the errors and warnings to the verdict.
func (c *Call) decode(content map[string]any) (object runtime.Object, isPruned bool) {
	object, unknownFields, err := c.kind.decode(content)
	if err != nil {
		c.addViolations(admission.Deny, err.Error())
	}
	c.addViolations(admission.Warn, unknownFields...)
	return object, len(unknownFields) > 0
}

// decodeOldObject returns the old object, or nil if it does not decode. One with a uid is treated as stored. One without is
// created first, and the changes of the new object are rebased onto the result.
func (c *Call) decodeOldObject(ctx context.Context) runtime.Object {
	original := c.OldObject
	old, _, err := c.kind.decode(original.Object)
	if err != nil {
		c.addViolations(admission.Deny, "the old object: "+err.Error())
		return nil
	}
	if original.GetUID() == "" && c.kind.strategy != nil {
		creation := *c
		creation.Review = &admission.Review{Object: original, Header: c.Header, Verdict: &admission.Verdict{}}
		creation.Header.Operation, creation.Header.SubResource = admissionv1.Create, ""
		old = creation.updateManagedFields(old, nil)
		creation.Attributes = creation.newAttributes(old, nil)
		creation.Admit(ctx)
		c.kind.prepareCreate(c.kind.newRequestContext(ctx, c.Namespace(), ""), old)
		stored, err := c.kind.encode(old)
		if err != nil {
			return old
		}
		// Creation drops what only a later request can set.
		for _, path := range [][]string{{"status"}, {"spec", "ephemeralContainers"}, {"metadata", "creationTimestamp"}} {
			if value, found := manifest.GetValue(original.Object, path); found && value != nil {
				_ = unstructured.SetNestedField(stored, value, path...)
			}
		}
		if c.Object != nil {
			c.Object = c.newObject(admission.RebaseChanges(stored, original.Object, c.Object.Object))
		}
		if decoded, _, err := c.kind.decode(stored); err == nil {
			old = decoded
		}
	} else if custom, ok := old.(*unstructured.Unstructured); ok && original.GetUID() == "" {
		// With no CRD there is no strategy, but every stored object has these fields.
		custom.SetUID(PlaceholderUID)
		if custom.GetCreationTimestamp().Time.IsZero() {
			custom.SetCreationTimestamp(metav1.Now())
		}
	}
	return old
}

// fillMetadata sets the system fields of object as a client and the request handler do before admission. old may be nil.
func fillMetadata(object, old runtime.Object) {
	metadata, err := meta.Accessor(object)
	if err != nil {
		return
	}
	if old == nil {
		rest.WipeObjectMetaSystemFields(metadata)
		metadata.SetResourceVersion("")
	} else if stored, err := meta.Accessor(old); err == nil {
		stored.SetResourceVersion(cmp.Or(stored.GetResourceVersion(), "1"))
		metadata.SetResourceVersion(stored.GetResourceVersion())
	}
}

var optionsByOperation = map[admissionv1.Operation]runtime.Object{
	admissionv1.Create: &metav1.CreateOptions{}, admissionv1.Update: &metav1.UpdateOptions{}, admissionv1.Delete: &metav1.DeleteOptions{},
}

func (c *Call) newAttributes(object, old runtime.Object) apiadmission.Attributes {
	name, namespace := cmp.Or(c.Header.Name, c.Subject().GetName()), c.Namespace()
	if match.IsNamespace(c.Subject()) {
		namespace = name
	}
	return apiadmission.NewAttributesRecord(object, old, c.kind.GroupVersionKind, namespace, name,
		schema.GroupVersionResource(c.Header.Resource), c.Header.SubResource, apiadmission.Operation(c.Header.Operation),
		optionsByOperation[c.Header.Operation], c.Header.DryRun != nil && *c.Header.DryRun, convertUserInfo(c.Header.UserInfo))
}

// EncodeAttributes returns attributes with the unstructured objects of the last UpdateReviewObjects, which CEL reads without
// conversion.
func (c *Call) EncodeAttributes() apiadmission.Attributes {
	var object, old runtime.Object
	if c.Object != nil {
		object = &c.Object.Unstructured
	}
	if c.OldObject != nil {
		old = &c.OldObject.Unstructured
	}
	return unauditedAttributes{c.newAttributes(object, old)}
}

// unauditedAttributes discards audit annotations. Upstream rejects the annotation of a second failure, and logs a warning.
type unauditedAttributes struct{ apiadmission.Attributes }

func (unauditedAttributes) AddAnnotation(string, string) error { return nil }

func (c *Call) newObject(content map[string]any) *manifest.Object {
	object := manifest.New(content)
	object.Origin = c.Subject().Origin
	return object
}

// UpdateReviewObjects encodes the objects of Attributes into the Review, where policies read them.
func (c *Call) UpdateReviewObjects() error {
	if c.Attributes == nil {
		return nil
	}
	objects := map[**manifest.Object]runtime.Object{&c.Object: c.Attributes.GetObject(), &c.OldObject: c.Attributes.GetOldObject()}
	for target, object := range objects {
		if object != nil {
			content, err := c.kind.encode(object)
			if err != nil {
				return fmt.Errorf("encode %s: %w", c.kind.Kind, err)
			}
			*target = c.newObject(content)
		}
	}
	return nil
}

// ReplaceObject replaces the request's object with mutated, the result of a webhook, and decodes it again.
func (c *Call) ReplaceObject(mutated *manifest.Object) {
	before, after := c.Object.Object, mutated.Object
	c.Object = mutated
	if c.Attributes == nil {
		c.RecordMutation(before, after)
		return
	}
	object, isPruned := c.decode(after)
	if isPruned {
		pruned, _ := c.kind.encode(object)
		after = admission.KeepKnownFields(after, before, pruned)
	}
	c.RecordMutation(before, after)
	if object == nil {
		c.Attributes = nil
		return
	}
	// The object is overwritten in place, because Attributes hold the reinvocation state.
	reflect.ValueOf(c.Attributes.GetObject()).Elem().Set(reflect.ValueOf(object).Elem())
	c.Attributes.GetReinvocationContext().SetShouldReinvoke()
}

// RecordMutation applies the changes from before to after to Verdict.Object.
func (c *Call) RecordMutation(before, after map[string]any) {
	c.Verdict.Object = c.newObject(admission.RebaseChanges(c.Verdict.Object.Object, before, after))
}

// Admit runs the built-in mutating plugins.
func (c *Call) Admit(ctx context.Context) {
	if c.Attributes == nil {
		return
	}
	if pod, ok := c.Attributes.GetObject().(*core.Pod); ok {
		defer renameTokenVolume(pod, len(pod.Spec.Volumes))
	}
	for _, p := range c.plugins {
		if mutator, ok := p.Interface.(apiadmission.MutationInterface); ok && p.shouldRun(c.Attributes) {
			c.runPlugin(p.name, func() error {
				if p.beforeAdmit != nil {
					defer p.beforeAdmit(c.Attributes.GetObject())()
				}
				return mutator.Admit(ctx, c.Attributes, nil)
			})
		}
	}
}

// Validate prepares and validates the object with its kind's strategy, then runs the built-in validating plugins.
func (c *Call) Validate(ctx context.Context) {
	if c.Attributes == nil {
		return
	}
	ctx = warning.WithWarningRecorder(ctx, c)
	object, old := c.Attributes.GetObject(), c.Attributes.GetOldObject()
	isAllocationError := prepareService(object, old)
	var messages []string
	binding, isBinding := object.(*core.Binding)
	requestCtx := c.kind.newRequestContext(endpoints.WithUser(ctx, c.Attributes.GetUserInfo()), c.Namespace(), c.Header.SubResource)
	switch {
	case isBinding:
		messages = formatErrors(validation.ValidatePodBinding(binding))
	case c.Header.Operation == admissionv1.Create && c.Header.SubResource == "":
		messages = c.kind.prepareCreate(requestCtx, object)
	case c.Header.Operation == admissionv1.Update:
		messages = c.kind.prepareUpdate(requestCtx, c.Header.SubResource, object, old)
	}
	c.addViolations(admission.Deny, slices.DeleteFunc(messages, isAllocationError)...)
	if metadata, err := meta.Accessor(object); object != nil && err == nil && c.Attributes.GetName() == "" {
		c.Header.Name = metadata.GetName()
		c.Attributes = c.newAttributes(object, old)
	}
	for _, p := range c.plugins {
		if validator, ok := p.Interface.(apiadmission.ValidationInterface); ok && p.shouldRun(c.Attributes) {
			c.runPlugin(p.name, func() error { return validator.Validate(ctx, c.Attributes, nil) })
		}
	}
}

var forbiddenPrefixPattern = regexp.MustCompile(`^\S+ (".*?" )?is forbidden: `)

func (c *Call) runPlugin(plugin string, run func() error) {
	c.source = plugin
	if err := run(); err != nil {
		c.addViolations(admission.Deny, forbiddenPrefixPattern.ReplaceAllString(err.Error(), ""))
	}
	c.source = ServerSource
}

// AddWarning implements warning.Recorder.
func (c *Call) AddWarning(_, text string) { c.addViolations(admission.Warn, text) }

func (c *Call) addViolations(action string, messages ...string) {
	for _, message := range messages {
		c.Verdict.AddViolation(admission.Violation{Kind: admission.Invalid, Constraint: c.source, Action: action, Message: message})
	}
}
