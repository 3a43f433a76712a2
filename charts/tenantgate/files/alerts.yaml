# Each rule drops the scraped pod's labels, so that an alert outlasts a change of leader.
groups:
  - name: tenantgate
    rules:
      - alert: TenantgateNotProtected
        expr: min without (instance, pod) (tenantgate_protected) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: tenantgate does not protect the cluster.
          description: "`tenantgate status` lists each problem and its fix. The library controller's log has the first ten."
      - alert: TenantgateKeeperBlocked
        expr: max without (instance, pod, reason) (tenantgate_keeper_blocked) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The library controller is blocked, so new pools are not served and drift is not repaired.
          description: "`kubectl events --namespace tenantgate-system --for deployment/tenantgate-keeper` says why."
      - alert: TenantgateExceptionLapsing
        expr: (min without (instance, pod) (tenantgate_exception_expiry_timestamp_seconds) - time() > 0) < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The exception of {{ $labels.namespaces }} expires in {{ $value | humanizeDuration }}.
          description: What it exempts is denied from then on. Fix those workloads, or move its date in the settings.
      - alert: TenantgateStatusUnknown
        expr: absent(time() - tenantgate_status_timestamp_seconds < 600)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No library controller has reported recently, so the other alerts cannot fire.
          description: See that the Deployment tenantgate-system/tenantgate-keeper runs and is scraped, and read its log.
