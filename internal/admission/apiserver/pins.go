//go:build pins

package apiserver

// Kubernetes' go.mod requires this module at a nonexistent version, and only its tests import it. This import pins a real
// version, without which `go mod tidy` fails in a module that imports policytest.
import _ "k8s.io/cri-api/pkg/apis/runtime/v1"
