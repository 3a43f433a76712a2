package reconciler

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNoKeyIsCachedThroughAnAnnotation(t *testing.T) {
	name := metav1.ObjectMeta{Namespace: "system", Name: "key", ResourceVersion: "1"}
	applied := &metav1.PartialObjectMetadata{ObjectMeta: name}
	applied.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData": {"key.json": "private"}}`}
	cached, err := trimToName(applied)
	if diff := cmp.Diff(&metav1.PartialObjectMetadata{ObjectMeta: name}, cached); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
