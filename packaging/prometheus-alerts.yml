# Alert rules for sluice. List this file under rule_files, and scrape sluice as job "sluice".
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0 or absent(up{job="sluice"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape sluice, so its callers may be failing too.

      - alert: SluiceStoreFailing
        expr: sluice_store_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store of {{ $labels.instance }} is failing. sluice status says why.

      - alert: SluiceLimitFull
        expr: sluice_limit_full == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.limit }} has no room for new keys or ids, whose calls fail."

      # A shared store has a bound of 0 here.
      - alert: SluiceMemoryNearBound
        expr: sluice_memory_used_bytes / (sluice_memory_bound_bytes > 0) > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Keys and ids take {{ $value | humanizePercentage }} of --max-memory.

      - alert: SluiceSlowCommits
        expr: histogram_quantile(0.99, rate(sluice_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 1% of commits take over 250 ms.

      - alert: SluicePoliciesNotInForce
        expr: sluice_policies_stale == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The policies file of {{ $labels.instance }} is not in force. sluice status says why.

      - alert: SluiceCredentialsNotInForce
        expr: sluice_credentials_stale == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A token file or the certificate of {{ $labels.instance }} is not in force. sluice status says why.

      - alert: SluiceTurningClientsAway
        expr: increase(sluice_listener_drops_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.listener }} port has closed or refused clients for lack of room.

      - alert: SluiceEnvoyNotLimited
        expr: increase(sluice_envoy_unknown_calls_total[5m]) + increase(sluice_envoy_failures_total[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Calls from Envoy fail or have no policy. sluice status says which.

      - alert: SluiceAlertsNotDelivered
        expr: sluice_alerts_failing == 1 or increase(sluice_alerts_dropped_total[15m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The webhook of {{ $labels.instance }} is missing alerts. sluice status says why.

      # The floor keeps a few denials of a quiet limit from being a large share.
      - alert: SluiceDenyingMuch
        expr: |
          (sum by (job, limit) (rate(sluice_decisions_total{outcome="denied"}[5m])) > 0.1)
            / sum by (job, limit) (rate(sluice_decisions_total{outcome!="shadow"}[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.limit }} denies {{ $value | humanizePercentage }} of its calls."

      - alert: SluiceLongWait
        expr: sluice_queue_longest_wait_seconds > 300
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A call has waited for {{ $labels.limit }} for over 5 minutes.

      # One key near its cap is that caller's concern. Many mean that the cap may be too low.
      - alert: SluiceManyKeysNearCap
        expr: |
          max by (job, limit) (sluice_keys_near_cap >= 10) / max by (job, limit) (sluice_keys) > 0.1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the keys of {{ $labels.limit }} are near their cap."
