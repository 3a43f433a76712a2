//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

// generateObject returns a realistic object. About one in four has a typo.
func generateObject(t *testing.T, source *sample.Source, name, namespace string) *manifest.Object {
	t.Helper()
	pod := source.Pods(1)[0]
	spec := &pod.Spec
	spec.NodeName = ""
	spec.ServiceAccountName = sample.OneOf(source, "", "", "quiet")
	if source.Chance(15) {
		spec.PriorityClassName = sample.OneOf(source, "low", "system-node-critical")
	}
	if source.Chance(10) {
		spec.RuntimeClassName = new("sandbox")
	}
	switch resources := &spec.Containers[0].Resources; source.IntN(4) {
	case 0:
		resources.Requests = nil
	case 1:
		*resources = corev1.ResourceRequirements{}
	}
	labels, podSpec := manifest.FormatJSON(pod.Labels), manifest.FormatJSON(spec)
	template := func(restart corev1.RestartPolicy) string {
		spec.RestartPolicy = restart
		return fmt.Sprintf("template: {metadata: {labels: %s}, spec: %s}", labels, manifest.FormatJSON(spec))
	}
	selected := "selector: {matchLabels: " + labels + "}, " + template("")
	number := func(choices ...int) string { return strconv.Itoa(sample.OneOf(source, choices...)) }
	shape := sample.OneOf(source, [][3]string{
		{"v1", "Pod", "spec: " + podSpec}, {"v1", "Pod", "spec: " + podSpec}, {"v1", "Pod", "spec: " + podSpec},
		{"v1", "Pod", "spec: " + podSpec}, {"v1", "Pod", "spec: " + podSpec}, {"v1", "Pod", "spec: " + podSpec},
		{"apps/v1", "Deployment", "spec: {" + sample.OneOf(source, "", "replicas: 3, ", "replicas: -1, ") + selected + "}"},
		{"apps/v1", sample.OneOf(source, "DaemonSet", "StatefulSet", "ReplicaSet"), "spec: {" + selected + "}"},
		{"batch/v1", "Job", "spec: {" + template(sample.OneOf[corev1.RestartPolicy](source, "Never", "OnFailure", "")) + "}"},
		{"batch/v1", "CronJob", "spec: {schedule: " + sample.OneOf(source, "'@daily'", "'0 0 * * *'", "often") + ", jobTemplate: {spec: {" + template("Never") + "}}}"},
		{"v1", "Service", "spec: {" + sample.OneOf(source, "", "clusterIP: None, ", "type: NodePort, ", "type: LoadBalancer, externalTrafficPolicy: Local, ") +
			"selector: " + labels + ", ports: [{port: " + number(80, 443, 70000) + "}" + sample.OneOf(source, "", "", ", {port: 81}") + "]}"},
		{"example.com/v1", "Widget", "spec: {size: " + number(0, 1, 2, 4, 9) + sample.OneOf(source, "", ", colour: blue", ", colour: green", ", parts: [{name: a}]", ", shape: round") + "}"},
		{"example.com/v1", "Widget", "spec: {size: 1}, status: {ready: true}"},
		// The value must not occur in a validation message, where the simulator would redact it.
		{"v1", sample.OneOf(source, "ConfigMap", "Secret"), "data: {" + sample.OneOf(source, "key", "a key") + ": cGxhY2Vob2xkZXI=}"},
		{"v1", "PersistentVolumeClaim", "spec: {accessModes: [" + sample.OneOf(source, "ReadWriteOnce", "Any") + "], resources: {requests: {storage: 1024Mi}}}"},
		{"networking.k8s.io/v1", "Ingress", "spec: {rules: [{host: " + sample.OneOf(source, "a.example.com", "A_B") +
			", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}"},
		{"networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}, ingress: [{from: [{ipBlock: {cidr: " + sample.OneOf(source, "10.0.0.0/8", "ten") + "}}], ports: [{port: 80}]}]}"},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: " + number(0, 3, 3) + "}"},
		{"policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1" + sample.OneOf(source, "", ", maxUnavailable: 1") + "}"},
	}...)
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s, labels: %s}, %s}", shape[0], shape[1], name, namespace, labels, shape[2])
	if source.Chance(25) {
		typo := sample.OneOf(source, [][2]string{
			{`"image"`, `"Image"`}, {`"ports"`, `"port"`}, {`"name":"http"`, `"name":"HTTP"`}, {`"mountPath":"/data","name":"data"`, `"mountPath":"/data","name":"gone"`},
			{"name: " + name, "name: " + strings.ToUpper(name)}, {`"app":"`, `"app":"-`}, {`"name":"SHARD"`, `"name":""`}, {"spec: {", "specs: {"},
			{`"name":"sidecar"`, `"name":"proxy"`}, {`"operator":"Exists"`, `"operator":"Equal","tolerationSeconds":5`}, {`"env":[`, `"env":[{"name":"SHARD"},`},
		}...)
		text = strings.Replace(text, typo[0], typo[1], 1)
	}
	return testutil.ParseObjects(t, text)[0]
}

// generateEdit changes a stored object in a way that may or may not be allowed.
func generateEdit(t *testing.T, source *sample.Source, stored *manifest.Object) *manifest.Object {
	t.Helper()
	edit := sample.OneOf(source, [][2]string{
		{`"labels":{`, `"labels":{"edited":"yes",`}, {`"image":"`, `"image":"other.`}, {`"name":"SHARD"`, `"name":"SHARE"`},
		{`"colour":"red"`, `"colour":"blue"`}, {`"size":`, `"size":1`}, {`"tolerations":[`, `"tolerations":[{"key":"new","operator":"Exists"},`},
	}...)
	return testutil.ParseObjects(t, strings.Replace(manifest.FormatJSON(stored.Object), edit[0], edit[1], 1))[0]
}
