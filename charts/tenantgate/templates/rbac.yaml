{{- /* The permissions name this namespace, which also contains the servers that the settings enable. */}}
{{- if ne .Release.Namespace "tenantgate-system" }}
{{- required "install this chart with --namespace tenantgate-system" "" }}
{{- end }}
{{- $permissions := .Files.Get "files/rights.yaml" | fromYaml }}
{{- $scopes := deepCopy $permissions.always }}
{{- range dig "placement" "workloads" list (.Values.settings | default dict) }}
{{- $_ := set $scopes "cluster" (append $scopes.cluster (dict "apiGroups" (list .group) "resources" (list "*") "verbs" (list "list"))) }}
{{- end }}
{{- if dig "serve" "image" "" (.Values.settings | default dict) }}
{{- range $scope, $rules := $permissions.withServers }}
{{- $_ := set $scopes $scope (concat (get $scopes $scope) $rules) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tenantgate.metadata" . | nindent 2 }}
{{- range $scope, $rules := $scopes }}
{{- $kind := ternary "ClusterRole" "Role" (eq $scope "cluster") }}
{{- $metadata := dict "name" "tenantgate-keeper" "labels" (include "tenantgate.labels" $ | fromYaml) }}
{{- if eq $kind "Role" }}
{{- $_ := set $metadata "namespace" $scope }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: tenantgate-keeper}
subjects:
  - {kind: ServiceAccount, name: tenantgate-keeper, namespace: {{ $.Release.Namespace }}}
{{- end }}
