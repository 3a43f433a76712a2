package apiserver

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/apis/core"
)

// prepareService copies the allocated fields of old to object, if it is a Service. No new values are allocated, so it
// returns a predicate for the validation errors that allocation would prevent.
func prepareService(object, old runtime.Object) (isAllocationError func(message string) bool) {
	service, ok := object.(*core.Service)
	if !ok {
		return func(string) bool { return false }
	}
	spec := &service.Spec
	if stored, ok := old.(*core.Service); ok && spec.Type != core.ServiceTypeExternalName {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, stored.Spec.ClusterIP)
		if spec.ClusterIP == stored.Spec.ClusterIP && spec.ClusterIPs == nil {
			spec.ClusterIPs = stored.Spec.ClusterIPs
		}
		if spec.IPFamilies == nil {
			spec.IPFamilies = stored.Spec.IPFamilies
		}
		spec.IPFamilyPolicy = cmp.Or(spec.IPFamilyPolicy, stored.Spec.IPFamilyPolicy)
	}
	if spec.ClusterIP != "" && spec.ClusterIPs == nil {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	return func(message string) bool {
		return spec.HealthCheckNodePort == 0 && strings.HasPrefix(message, "spec.healthCheckNodePort")
	}
}
