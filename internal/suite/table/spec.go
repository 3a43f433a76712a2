package table

import (
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
)

// Source is a path relative to the table, or an inline value.
type Source any

// Spec is the schema of an admission table file. Its jsonschema tags are the descriptions that editors show.
type Spec struct {
	APIVersion string   `json:"apiVersion" jsonschema:"tenantgate.dev/v1alpha1"`
	Kind       string   `json:"kind" jsonschema:"AdmissionTable"`
	Policies   []Source `json:"policies,omitempty" jsonschema:"Gatekeeper's policies and native ones. The default is the built-in library."`
	Server     bool     `json:"server,omitempty" jsonschema:"Adds the API server's defaults, validation, plugins and native policies to Gatekeeper."`
	SharedSpec `json:",inline"`
	Cases      []CaseSpec `json:"cases"`
}

// SharedSpec holds the fields that both a table and a case can set.
type SharedSpec struct {
	Settings  Source          `json:"settings,omitempty" jsonschema:"Settings of the built-in library. A case's replace the table's."`
	Inventory []Source        `json:"inventory,omitempty" jsonschema:"What the cluster holds, such as Namespaces. A case's is added to the table's."`
	Base      Source          `json:"base,omitempty" jsonschema:"A known-good object for patches to edit."`
	Providers map[string]Stub `json:"providers,omitempty" jsonschema:"Answers of external data providers, by name."`
}

// CaseSpec is one request and its expected result.
type CaseSpec struct {
	Name        string `json:"name"`
	Skip        bool   `json:"skip,omitempty"`
	SharedSpec  `json:",inline"`
	Object      Source                     `json:"object,omitempty" jsonschema:"The whole object, in place of the base."`
	Patch       map[string]any             `json:"patch,omitempty" jsonschema:"A JSON merge patch to the object: lists are replaced and null removes. In an UPDATE it edits the old object."`
	Operation   admissionv1.Operation      `json:"operation,omitempty" jsonschema:"CREATE (the default), UPDATE, DELETE or CONNECT."`
	OldObject   Source                     `json:"oldObject,omitempty" jsonschema:"The stored object of an UPDATE or DELETE. The default is the base."`
	OldPatch    map[string]any             `json:"oldPatch,omitempty" jsonschema:"A JSON merge patch to the stored object."`
	Parameters  map[string]any             `json:"parameters,omitempty" jsonschema:"A JSON merge patch to the parameters of the table's constraint."`
	Constraint  string                     `json:"constraint,omitempty" jsonschema:"The constraint that the parameters apply to, if the table has several: a name, or Kind/name."`
	SubResource string                     `json:"subResource,omitempty" jsonschema:"As in status. A request to a subresource is not mutated."`
	User        *authenticationv1.UserInfo `json:"user,omitempty" jsonschema:"The user that makes the request."`
	Mutation    string                     `json:"mutation,omitempty" jsonschema:"skipped, as when the mutating webhook times out."`
	Gatekeeper  string                     `json:"gatekeeper,omitempty" jsonschema:"down, which leaves the request to the API server and its native policies."`
	Audit       bool                       `json:"audit,omitempty" jsonschema:"Evaluate a stored object as audit does: no mutation and no operation."`
	Expect      Expectation                `json:"expect"`
}

// Stub mocks an external data provider.
type Stub struct {
	Values      map[string]any    `json:"values,omitempty" jsonschema:"The value of each key."`
	Errors      map[string]string `json:"errors,omitempty" jsonschema:"The error of each key."`
	SystemError string            `json:"systemError,omitempty" jsonschema:"An error of the whole request."`
}

// Expectation holds the assertions of a case.
type Expectation struct {
	Allowed    *bool               `json:"allowed,omitempty" jsonschema:"Whether the request is admitted."`
	Mutated    *bool               `json:"mutated,omitempty" jsonschema:"Whether mutation changes the object."`
	Object     map[string]any      `json:"object,omitempty" jsonschema:"Fields of the object after mutation. A list must have these items and no more; null means absent."`
	Stored     map[string]any      `json:"stored,omitempty" jsonschema:"The same for the object as the API server would store it, with its defaults."`
	Violations []ExpectedViolation `json:"violations,omitempty" jsonschema:"The whole list, in any order, warnings included."`
}

// ExpectedViolation matches a violation by its non-empty fields.
type ExpectedViolation struct {
	Kind       string         `json:"kind,omitempty"`
	Constraint string         `json:"constraint,omitempty"`
	Action     string         `json:"action,omitempty" jsonschema:"deny, warn or dryrun."`
	Message    string         `json:"message,omitempty" jsonschema:"A part of the message."`
	Details    map[string]any `json:"details,omitempty" jsonschema:"Fields of the details."`
}
