package table

import (
	"cmp"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// caseSource is a case and its table, each as a decoded struct and as a document.
type caseSource struct {
	CaseSpec
	document      manifest.Document
	table         SharedSpec
	tableDocument manifest.Document
}

func (t *Table) newCase(source caseSource, allowEmptyExpect bool) (*Case, error) {
	if err := source.validate(t, allowEmptyExpect); err != nil {
		return nil, err
	}
	environment, err := t.extendEnvironment(t.Environment, source.document)
	if err == nil {
		environment, err = t.applyParameters(environment, source)
	}
	if err != nil {
		return nil, err
	}
	request, err := t.newRequest(source)
	return &Case{
		Name: source.Name, Origin: source.document.Origin, Skip: source.Skip,
		Environment: environment, Request: request, Expect: source.Expect,
	}, err
}

func (s caseSource) validate(t *Table, allowEmptyExpect bool) error {
	origin, expect := s.document.Origin, s.Expect
	hasOld := s.Operation == admissionv1.Update || s.Operation == admissionv1.Delete
	switch {
	case s.Name == "":
		return origin.Errorf("the case has no name")
	case expect.IsEmpty() && !allowEmptyExpect:
		return origin.Errorf("the case expects nothing: give expect.allowed, mutated, object or violations, or have --update write them")
	case s.Mutation != "" && s.Mutation != "skipped":
		return origin.At("mutation").Errorf("mutation: expected skipped, got %q", s.Mutation)
	case s.Gatekeeper != "" && s.Gatekeeper != "down":
		return origin.At("gatekeeper").Errorf("gatekeeper: expected down, got %q", s.Gatekeeper)
	case (s.Gatekeeper != "" || expect.Stored != nil) && (!t.Server || s.Audit):
		return origin.Errorf("gatekeeper: down and expect.stored need the API server: give the table server: true, and the case no audit")
	case s.Audit && (s.Operation != "" || s.User != nil || s.SubResource != ""):
		return origin.At("audit").Errorf("audit passes no operation, user or subResource")
	case !hasOld && (s.OldObject != nil || s.OldPatch != nil):
		return origin.Errorf("the case has an old object, so it needs operation UPDATE or DELETE")
	case s.Operation == admissionv1.Delete && (expect.Object != nil || expect.Stored != nil):
		return origin.At("expect", "object").Errorf("a DELETE leaves no object to expect")
	}
	return nil
}

func (t *Table) newRequest(s caseSource) (admission.Request, error) {
	request := admission.Request{
		Header:         admissionv1.AdmissionRequest{Operation: cmp.Or(s.Operation, admissionv1.Create), SubResource: s.SubResource},
		SkipMutation:   s.Mutation != "",
		GatekeeperDown: s.Gatekeeper != "",
		Providers:      map[string]admission.Provider{},
	}
	if s.User != nil {
		request.Header.UserInfo = *s.User
	}
	for _, stubs := range []map[string]Stub{s.table.Providers, s.Providers} {
		for name, stub := range stubs {
			request.Providers[name] = stub.buildResponse
		}
	}
	if err := t.fillObjects(s, &request); err != nil {
		return request, err
	}
	if s.Audit {
		request.Point, request.Header.Operation = admission.Audit, ""
		return request, nil
	}
	return request, request.Validate(s.document.Origin)
}

// fillObjects sets request.OldObject from oldObject or base, and request.Object from object, the old object or base.
func (t *Table) fillObjects(s caseSource, request *admission.Request) (err error) {
	object := s.document.Field("object")
	base := findFirstSet(s.document.Field("base"), s.tableDocument.Field("base"))
	if s.Operation == admissionv1.Update || s.Operation == admissionv1.Delete {
		old := findFirstSet(s.document.Field("oldObject"), base, object)
		if s.Operation == admissionv1.Delete {
			old = findFirstSet(s.document.Field("oldObject"), object, base)
		}
		request.OldObject, err = t.readPatchedObject(s, old, "oldPatch")
		if err != nil {
			return err
		}
		base = manifest.Document{Origin: s.document.Origin, Value: request.OldObject.Object}
	}
	if s.Operation == admissionv1.Delete {
		request.OldObject, err = t.readPatchedObject(s, base, "patch")
		return err
	}
	request.Object, err = t.readPatchedObject(s, findFirstSet(object, base), "patch")
	return err
}

func findFirstSet(documents ...manifest.Document) manifest.Document {
	for _, document := range documents {
		if document.Value != nil {
			return document
		}
	}
	return manifest.Document{}
}

// readPatchedObject reads source and applies the case's patch in patchField. It validates only the metadata's types, so
// that a table can test a policy with a malformed spec.
func (t *Table) readPatchedObject(s caseSource, source manifest.Document, patchField string) (*manifest.Object, error) {
	if source.Value == nil {
		return nil, s.document.Origin.Errorf("the case has no object, and the table no base")
	}
	if path, isPath := source.Value.(string); isPath {
		t.harness.Recorder.RecordInputFile(harness.ResolveReference(source.Origin, path))
		objects, err := t.harness.ReadObjects(source.Origin, path)
		if err != nil {
			return nil, err
		}
		if len(objects) > 1 {
			return nil, source.Origin.Errorf("%s holds %d objects; a case takes one", path, len(objects))
		}
		source = manifest.Document{Origin: objects[0].Origin, Value: objects[0].Object}
	}
	source.Value = runtime.DeepCopyJSONValue(source.Value)
	if patch := s.document.Field(patchField); patch.Value != nil {
		source = manifest.Document{Origin: patch.Origin, Value: mergePatch(source.Value, patch.Value)}
	}
	object, err := source.Object()
	if err == nil && (object.IsAdmissionReview() || object.IsList()) {
		err = source.Origin.Errorf("a case takes one plain object, not a %s", object.GetKind())
	}
	if err == nil {
		err = object.ValidateMetadataTypes()
	}
	if err != nil {
		return nil, err
	}
	kube.SetDefaultNamespace([]*manifest.Object{object}, "")
	object.Origin = s.document.Origin
	return object, nil
}

// mergePatch applies patch to original in place, as in RFC 7386. The json-patch library is not used because it also
// removes nulls inside a list, which a table may contain intentionally.
func mergePatch(original, patch any) any {
	changes, isMap := patch.(map[string]any)
	if !isMap {
		return runtime.DeepCopyJSONValue(patch)
	}
	merged, isMap := original.(map[string]any)
	if !isMap {
		merged = map[string]any{}
	}
	for key, change := range changes {
		if change == nil {
			delete(merged, key)
		} else {
			merged[key] = mergePatch(merged[key], change)
		}
	}
	return merged
}
