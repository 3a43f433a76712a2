package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/command/render"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/gator"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

const gatorDirectory = "testdata/gator"

// gatorSuiteBuilder converts the tables to one gator suite for each policy. gator cannot mutate, so each object is
// stored after mutation.
type gatorSuiteBuilder struct {
	files map[string][]byte
	// includeAllCases is set for a replay. Otherwise a suite has only the first case with a violation and the first without.
	includeAllCases bool
	tests           map[string][]gator.Test // by directory
}

func addGatorSuites(ctx context.Context, files map[string][]byte, includeAllCases bool) error {
	b := gatorSuiteBuilder{files, includeAllCases, map[string][]gator.Test{}}
	for _, packName := range packs.Catalog().Names() {
		plan, err := suite.Load([]string{filepath.Join("testdata", packName)}, suite.Options{})
		if err != nil {
			return err
		}
		for _, file := range plan.Files {
			if file.Table == nil || file.Table.Policies != nil {
				continue
			}
			for _, c := range file.Table.Cases {
				verdict, _, err := file.Table.Admit(ctx, c)
				if err == nil && !c.Skip {
					err = b.addCase(packName, c, verdict)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	for directory, tests := range b.tests {
		b.addFile(directory, "suite", gator.Suite{
			APIVersion: "test.gatekeeper.sh/v1alpha1", Kind: "Suite",
			Metadata: metav1.ObjectMeta{Name: path.Base(directory)},
			Tests:    tests,
		})
	}
	return nil
}

func (b gatorSuiteBuilder) addCase(packName string, c *table.Case, verdict *admission.Verdict) error {
	hasNoKind := func(v table.ExpectedViolation) bool { return v.Kind == "" }
	if c.Expect.Violations == nil && len(verdict.Violations) > 0 || slices.ContainsFunc(c.Expect.Violations, hasNoKind) {
		return c.Origin.Errorf("list the case's violations, each with its kind, to generate gator assertions")
	}
	inventory, err := admission.ConvertToStored(c.Environment.Inventory)
	if err != nil {
		return err
	}
	library, err := pack.Build(c.Environment.Settings, inventory)
	if err != nil {
		return err
	}
	for _, item := range library.Items {
		name := admission.Name{Kind: item.Object.GetKind(), Name: item.Object.GetName()}
		gatorCase := gator.Case{Name: c.Name, Assertions: buildAssertions(name.Kind, c.Expect.Violations)}
		directory, baseName := path.Join(gatorDirectory, name.Name), "violation"
		if gatorCase.Assertions[0].Violations.IntVal == 0 {
			baseName = "no-violation"
		}
		// Other packs' constraints match these objects too, and have their own tables.
		if !slices.Contains(verdict.Matched, name) || native.IsPolicyOrBinding(item.Object) ||
			item.Pack != packName && (baseName == "no-violation" || !b.includeAllCases) {
			continue
		}
		if b.includeAllCases {
			baseName = fmt.Sprintf("%s-%s-%d", packName, strings.TrimSuffix(filepath.Base(c.Origin.File), ".yaml"), c.Origin.Line)
		} else if b.files[path.Join(directory, baseName+".yaml")] != nil || baseName == "no-violation" && len(verdict.Violations) > 0 {
			continue
		}
		gatorCase.Object = b.addFile(directory, baseName, buildReview(c.Request, verdict.Stored))
		if len(inventory) > 0 {
			gatorCase.Inventory = []string{b.addFile(directory, baseName+"-inventory", listContents(inventory)...)}
		}
		b.addToTest(directory, baseName, item, gatorCase)
	}
	return nil
}

// addToTest adds c to the test of constraint. The test uses the committed constraint file unless the table's settings change it.
func (b gatorSuiteBuilder) addToTest(directory, baseName string, constraint pack.Item, c gator.Case) {
	const root = "../../../"
	test := gator.Test{
		Name:       constraint.Object.GetName(),
		Template:   root + path.Join("templates", constraint.Pack, strings.ToLower(constraint.Object.GetKind())+".yaml"),
		Constraint: root + constraint.Path(),
	}
	if !bytes.Equal(encodeDocuments(render.BuildManifest(constraint)), b.files[constraint.Path()]) {
		test.Constraint = b.addFile(directory, baseName+"-constraint", constraint.Object.Object)
		test.Name += " as in " + test.Constraint
	}
	i := slices.IndexFunc(b.tests[directory], func(existing gator.Test) bool { return existing.Name == test.Name })
	if i < 0 {
		i = len(b.tests[directory])
		b.tests[directory] = append(b.tests[directory], test)
	}
	b.tests[directory][i].Cases = append(b.tests[directory][i].Cases, c)
}

func buildAssertions(kind string, expected []table.ExpectedViolation) []gator.Assertion {
	total := intstr.FromInt32(0)
	assertions := []gator.Assertion{{Violations: &total}}
	for _, violation := range expected {
		if violation.Kind != kind {
			continue
		}
		total.IntVal++
		if violation.Message != "" {
			assertions = append(assertions, gator.Assertion{Message: regexp.QuoteMeta(violation.Message)})
		}
	}
	return assertions
}

// buildReview returns request as the validating webhook receives it or, for audit, the stored object.
func buildReview(request admission.Request, mutated *manifest.Object) map[string]any {
	subject := cmp.Or(mutated, request.OldObject).CloneMetadata()
	if request.Point == admission.Audit {
		subject.SetUID(cmp.Or(subject.GetUID(), "stored"))
		return subject.Object
	}
	subject = admission.WithGeneratedName(subject)
	subject.SetCreationTimestamp(metav1.Time{}) // The server sets the current time, which is not reproducible.
	kind := subject.GroupVersionKind()
	review := map[string]any{
		"kind":      metav1.GroupVersionKind(kind),
		"name":      subject.GetName(),
		"namespace": request.Namespace(),
		"operation": request.Header.Operation,
		"userInfo":  request.Header.UserInfo,
	}
	if request.Header.SubResource != "" {
		review["subResource"] = request.Header.SubResource
	}
	if mutated != nil {
		review["object"] = subject.Object
	}
	if request.OldObject != nil {
		review["oldObject"] = request.OldObject.Object
	}
	return map[string]any{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": review}
}

// addFile returns the name of the file within directory.
func (b gatorSuiteBuilder) addFile(directory, baseName string, documents ...any) string {
	b.files[path.Join(directory, baseName+".yaml")] = encodeDocuments(documents...)
	return baseName + ".yaml"
}

func listContents(objects []*manifest.Object) []any {
	contents := make([]any, len(objects))
	for i, object := range objects {
		contents[i] = object.Object
	}
	return contents
}

func encodeDocuments(documents ...any) []byte {
	encoded := make([][]byte, len(documents))
	for i, document := range documents {
		encoded[i], _ = yaml.Marshal(document) // each was decoded from JSON, or is a plain struct
	}
	return append([]byte(render.Header), bytes.Join(encoded, []byte("---\n"))...)
}
