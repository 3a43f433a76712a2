package provider

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func newNamespaceReader(pools map[string]string) client.Reader {
	builder := fake.NewClientBuilder()
	for name, pool := range pools {
		builder.WithObjects(&corev1.Namespace{Name: name, Labels: map[string]string{"pool": pool}})
	}
	return builder.Build()
}

func sendLookupRequest(t *testing.T, body string) (int, externaldata.Response) {
	t.Helper()
	lookup := poolLookup{
		cached:  newNamespaceReader(map[string]string{"known": "007", "just-pinned": "", "unpinned": ""}),
		live:    newNamespaceReader(map[string]string{"known": "not asked", "just-pinned": "b", "just-made": "c", "unpinned": ""}),
		getPool: func(labels map[string]string) string { return labels["pool"] },

		onReadThrough: func() {},
	}
	recorder := httptest.NewRecorder()
	lookup.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
	var response externaldata.ProviderResponse
	if err := json.Unmarshal(recorder.Body.Bytes(), &response); err != nil {
		t.Fatal(err)
	}
	return recorder.Code, response.Response
}

func TestLookupReadsThroughOnlyWhenTheCacheHasNoPool(t *testing.T) {
	code, actual := sendLookupRequest(t, `{"request": {"keys": ["known", "just-pinned", "just-made"]}}`)
	expected := externaldata.Response{Idempotent: true, Items: []externaldata.Item{
		{Key: "known", Value: "007"},
		{Key: "just-pinned", Value: "b"},
		{Key: "just-made", Value: "c"},
	}}
	if diff := cmp.Diff(expected, actual); diff != "" || code != http.StatusOK {
		t.Errorf("status %d\n%s", code, diff)
	}
}

func TestLookupReportsAFailureAsASystemError(t *testing.T) {
	for namespace, expectedError := range map[string]string{
		"unpinned": "namespace unpinned is not pinned to a pool",
		"absent":   `namespaces "absent" not found`,
	} {
		_, response := sendLookupRequest(t, `{"request": {"keys": ["known", "`+namespace+`"]}}`)
		if diff := cmp.Diff(externaldata.Response{Idempotent: true, SystemError: expectedError}, response); diff != "" {
			t.Error(diff)
		}
	}
}

func TestLookupRejectsAnInvalidRequest(t *testing.T) {
	for name, body := range map[string]string{
		"empty":      "",
		"wrong type": `{"request": {"keys": ["known", 7]}}`,
		"too large":  `{"request": {"keys": ["` + strings.Repeat("x", maxRequestBytes) + `"]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			if code, actual := sendLookupRequest(t, body); code != http.StatusBadRequest || actual.SystemError == "" || actual.Items != nil {
				t.Errorf("status %d, response %+v", code, actual)
			}
		})
	}
}
