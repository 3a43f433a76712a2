package admission

import (
	"cmp"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// EnforcementPoint selects the Gatekeeper component that evaluates a request.
type EnforcementPoint int

const (
	// Webhook mutates, and passes the operation, the user and the Namespace.
	Webhook EnforcementPoint = iota
	// Audit passes the Namespace and no operation.
	Audit
	// Gator is `gator verify`, which passes only the contents of the test's files.
	Gator
)

// Engine selects the code to run in a template that has both Rego and CEL.
type Engine string

// The engines. Gatekeeper runs CEL when a template has both.
const (
	CEL  Engine = "cel"
	Rego Engine = "rego"
)

// Request is one request to the API server.
type Request struct {
	Point EnforcementPoint
	// Header holds the operation, the user and other attributes. Its objects are ignored; unset fields are derived from
	// Object.
	Header admissionv1.AdmissionRequest
	// Object is nil for a DELETE, and OldObject for a CREATE.
	Object, OldObject *manifest.Object
	// SkipMutation simulates a timeout of the mutating webhook.
	SkipMutation bool
	// GatekeeperDown simulates an outage of Gatekeeper, so that only the API server and its native policies run.
	GatekeeperDown bool
	// ReportAllFallbacks reports a fallback policy's violation even if its constraint has reported one.
	ReportAllFallbacks bool
	// Providers override those of the inventory.
	Providers map[string]Provider

	// Explain fills the verdict's Steps and Prints.
	Explain bool
	// DisableCache evaluates every policy, even if an equivalent request has been evaluated.
	DisableCache bool
	// Tracer, when set, traces every Rego evaluation.
	Tracer regoengine.Tracer

	// Verbatim passes Header to policies unchanged, as a gator test does.
	Verbatim bool
}

// NewRequest returns the request in object if that is an AdmissionReview, and otherwise the default request for object at
// point.
func NewRequest(point EnforcementPoint, object *manifest.Object) (Request, error) {
	request := Request{Point: point, Object: object}
	if !object.IsAdmissionReview() {
		if point == Webhook {
			request.Header.Operation = admissionv1.Create
		}
		return request, nil
	}
	if err := request.readReview(object); err != nil {
		return request, err
	}
	switch point {
	case Gator:
		request.Verbatim = true
	case Audit:
		request = Request{Point: Audit, Object: request.SubjectInNamespace()}
	case Webhook:
		request.Header.Operation = cmp.Or(request.Header.Operation, admissionv1.Create)
		return request, request.Validate(object.Origin.At("request"))
	}
	return request, nil
}

func (r *Request) readReview(object *manifest.Object) error {
	var review admissionv1.AdmissionReview
	document := manifest.Document{Origin: object.Origin, Value: object.DeepCopy().Object}
	if fields, ok := document.Value.(map[string]any); ok {
		delete(fields, "metadata") // kubectl and Helm add it
	}
	if err := document.Decode(&review); err != nil {
		return err
	}
	if review.Request == nil || review.Request.Object.Raw == nil && review.Request.OldObject.Raw == nil {
		return object.Origin.Errorf("the AdmissionReview has no request.object or request.oldObject")
	}
	r.Header = *review.Request
	r.Header.Object.Raw, r.Header.OldObject.Raw = nil, nil

	var err error
	if r.Object, err = r.decodeEmbeddedObject(document.Field("request").Field("object"), object.Origin); err != nil {
		return err
	}
	r.OldObject, err = r.decodeEmbeddedObject(document.Field("request").Field("oldObject"), object.Origin)
	return err
}

// decodeEmbeddedObject decodes an object of an AdmissionReview and gives it origin. It returns nil for a null document.
func (r *Request) decodeEmbeddedObject(document manifest.Document, origin manifest.Origin) (*manifest.Object, error) {
	if document.Value == nil {
		return nil, nil
	}
	decode := document.Object
	if r.Point == Gator {
		decode = document.LooseObject
	}
	object, err := decode()
	if err == nil && r.Point != Gator {
		err = object.ValidateTypes()
		// The options object of a CONNECT has no metadata.
		if object.GetNamespace() == "" && !match.IsNamespace(object) && r.Header.Operation != admissionv1.Connect {
			object.SetNamespace(r.Header.Namespace)
		}
	}
	if err != nil {
		return nil, err
	}
	object.Origin = origin
	return object, nil
}

// Validate returns an error at origin if the operation is unknown, or lacks or has an object that it should not.
func (r *Request) Validate(origin manifest.Origin) error {
	operation := r.Header.Operation
	needsObject, needsOldObject := operation != admissionv1.Delete, operation == admissionv1.Update || operation == admissionv1.Delete
	switch operation {
	case admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect:
	default:
		return origin.At("operation").Errorf("operation: expected CREATE, UPDATE, DELETE or CONNECT, got %q", operation)
	}
	switch {
	case needsObject && r.Object == nil:
		return origin.Errorf("operation %s needs an object", operation)
	case needsOldObject && r.OldObject == nil:
		return origin.Errorf("operation %s needs an oldObject", operation)
	case !needsOldObject && r.OldObject != nil:
		return origin.Errorf("operation %s has no oldObject; did you mean UPDATE?", operation)
	}
	return nil
}

// Subject returns Object, or OldObject if Object is nil.
func (r *Request) Subject() *manifest.Object { return cmp.Or(r.Object, r.OldObject) }

// DisplayName is the subject's name, or the header's if the subject has none, as with the options of a CONNECT.
func (r *Request) DisplayName() string { return cmp.Or(r.Subject().DisplayName(), r.Header.Name) }

// SubjectInNamespace returns the subject, or a copy with the request's namespace if the subject has none.
func (r *Request) SubjectInNamespace() *manifest.Object {
	subject := r.Subject()
	if subject.GetNamespace() != "" || r.Namespace() == "" {
		return subject
	}
	subject = subject.CloneMetadata()
	subject.SetNamespace(r.Namespace())
	return subject
}

// Namespace returns the name of the request's namespace, or "" for a cluster-scoped object.
func (r *Request) Namespace() string {
	if match.IsNamespace(r.Subject()) {
		return ""
	}
	if r.Verbatim {
		return r.Header.Namespace
	}
	return cmp.Or(r.Header.Namespace, r.Subject().GetNamespace())
}
