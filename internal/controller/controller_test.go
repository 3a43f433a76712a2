package controller

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"

	"github.com/tenantgate/tenantgate/internal/pack"
)

func TestStaleWritesRequeueWithoutErrorOrEvent(t *testing.T) {
	recorder := events.NewFakeRecorder(2)
	reporter := Reporter{Recorder: recorder}
	staleErr := reporter.RecordFailure(&corev1.Pod{}, apierrors.NewNotFound(corev1.Resource("pods"), "web"))
	if result, err := NewResult([]error{nil, staleErr}); err != nil || result.RequeueAfter == 0 || len(recorder.Events) != 0 {
		t.Errorf("a stale write returned %+v, %v and recorded %d Events", result, err, len(recorder.Events))
	}
	writeErr := reporter.RecordFailure(&corev1.Pod{}, errors.New(strings.Repeat("x", 2000)))
	if _, err := NewResult([]error{staleErr, writeErr}); !errors.Is(err, writeErr) {
		t.Errorf("a failed write returned %v", err)
	}
	if event := <-recorder.Events; !strings.HasPrefix(event, "Warning WriteFailed") || strings.Count(event, "x") != 1000 {
		t.Errorf("the Event is %q, expected a WriteFailed warning of 1000 bytes", event)
	}
}

func TestRunRejectsDisabledComponent(t *testing.T) {
	factory := func(*pack.Settings, Options) *Component {
		return &Component{Name: "mesh"}
	}
	err := Run(t.Context(), nil, []ComponentFactory{factory}, nil, "pools", Options{})
	if !strings.Contains(fmt.Sprint(err), "the settings do not turn on pools") {
		t.Errorf("Run returned %v", err)
	}
}
