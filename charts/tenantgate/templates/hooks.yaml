{{- /* Helm waits for these, so a release succeeds only once the library is enforced, and fails if the plan has blockers. */}}
{{- range $command, $hooks := dict "install" "post-install,post-upgrade,post-rollback" "uninstall" "pre-delete" }}
{{- $installs := eq $command "install" }}
{{- $labels := merge (dict "app.kubernetes.io/component" $command) (include "tenantgate.labels" $ | fromYaml) }}
{{- $annotations := merge (ternary (dict "tenantgate.dev/settings" (toYaml ($.Values.settings | default dict))) dict $installs) $.Values.podAnnotations }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tenantgate-{{ $command }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ toJson $labels }}
  annotations:
    helm.sh/hook: {{ $hooks }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 2
  # Exit code 1 means a blocked plan, which a retry does not fix.
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [1]}
  template:
    metadata:
      labels: {{ merge (deepCopy $labels) $.Values.podLabels | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      restartPolicy: Never
      {{- include "tenantgate.pod" $ | nindent 6 }}
      containers:
        - args:
            - {{ $command }}
            {{- if $installs }}
            - --settings=/etc/tenantgate/settings.yaml
            {{- if $.Values.force }}
            - --force
            {{- end }}
            {{- end }}
          {{- include "tenantgate.container" $ | nindent 10 }}
      {{- if $installs }}
          volumeMounts:
            - {name: settings, mountPath: /etc/tenantgate, readOnly: true}
      volumes:
        - name: settings
          downwardAPI:
            items:
              - path: settings.yaml
                fieldRef: {fieldPath: "metadata.annotations['tenantgate.dev/settings']"}
      {{- end }}
{{- end }}
