# promtool test rules packaging/prometheus-alerts_test.yml
rule_files: [prometheus-alerts.yml]
tests:
  - name: SluiceDown
    interval: 1m
    input_series:
      - { series: 'up{job="sluice",instance="a"}', values: 1 0 1 0x5 }
      - { series: 'up{job="other"}', values: 0x9 }
    alert_rule_test:
      - { alertname: SluiceDown, eval_time: 4m }
      - alertname: SluiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: sluice, instance: a }
            exp_annotations: { summary: "Prometheus cannot scrape sluice, so its callers may be failing too." }

  - name: SluiceDown without a target
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x9 }
    alert_rule_test:
      - { alertname: SluiceDown, eval_time: 1m }
      - alertname: SluiceDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: sluice }
            exp_annotations: { summary: "Prometheus cannot scrape sluice, so its callers may be failing too." }

  - name: SluiceStoreFailing
    interval: 1m
    input_series:
      - { series: 'sluice_store_failing{instance="a"}', values: 0 0 1 1 }
    alert_rule_test:
      - { alertname: SluiceStoreFailing, eval_time: 2m }
      - alertname: SluiceStoreFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The store of a is failing. sluice status says why." }

  - name: SluiceLimitFull
    interval: 1m
    input_series:
      - { series: 'sluice_limit_full{limit="a.full"}', values: 0 0 1 1 }
      - { series: 'sluice_limit_full{limit="a.fine"}', values: 0x3 }
    alert_rule_test:
      - { alertname: SluiceLimitFull, eval_time: 2m }
      - alertname: SluiceLimitFull
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, limit: a.full }
            exp_annotations: { summary: "a.full has no room for new keys or ids, whose calls fail." }

  - name: SluiceMemoryNearBound
    interval: 1m
    input_series:
      - { series: 'sluice_memory_used_bytes{instance="a"}', values: 80x10 90x10 }
      - { series: 'sluice_memory_bound_bytes{instance="a"}', values: 100x21 }
      - { series: 'sluice_memory_used_bytes{instance="shared"}', values: 90x21 }
      - { series: 'sluice_memory_bound_bytes{instance="shared"}', values: 0x21 }
    alert_rule_test:
      - { alertname: SluiceMemoryNearBound, eval_time: 20m }
      - alertname: SluiceMemoryNearBound
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "Keys and ids take 90% of --max-memory." }

  - name: SluiceSlowCommits
    interval: 1m
    input_series:
      - { series: 'sluice_sync_duration_seconds_bucket{instance="a",le="0.25"}', values: 0+950x15 }
      - { series: 'sluice_sync_duration_seconds_bucket{instance="a",le="1"}', values: 0+1000x15 }
      - { series: 'sluice_sync_duration_seconds_bucket{instance="a",le="+Inf"}', values: 0+1000x15 }
      - { series: 'sluice_sync_duration_seconds_bucket{instance="fast",le="0.25"}', values: 0+995x15 }
      - { series: 'sluice_sync_duration_seconds_bucket{instance="fast",le="1"}', values: 0+1000x15 }
      - { series: 'sluice_sync_duration_seconds_bucket{instance="fast",le="+Inf"}', values: 0+1000x15 }
    alert_rule_test:
      - { alertname: SluiceSlowCommits, eval_time: 9m }
      - alertname: SluiceSlowCommits
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "More than 1% of commits take over 250 ms." }

  - name: SluicePoliciesNotInForce
    interval: 1m
    input_series:
      - { series: 'sluice_policies_stale{instance="a"}', values: 0 1 0 1x5 }
    alert_rule_test:
      - { alertname: SluicePoliciesNotInForce, eval_time: 7m }
      - alertname: SluicePoliciesNotInForce
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The policies file of a is not in force. sluice status says why." }

  - name: SluiceCredentialsNotInForce
    interval: 1m
    input_series:
      - { series: 'sluice_credentials_stale{instance="a"}', values: 0 1 0 1x5 }
    alert_rule_test:
      - { alertname: SluiceCredentialsNotInForce, eval_time: 7m }
      - alertname: SluiceCredentialsNotInForce
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "A token file or the certificate of a is not in force. sluice status says why." }

  - name: SluiceTurningClientsAway
    interval: 1m
    input_series:
      - { series: 'sluice_listener_drops_total{listener="git"}', values: 0 0 7x9 }
    alert_rule_test:
      - { alertname: SluiceTurningClientsAway, eval_time: 10m }
      - alertname: SluiceTurningClientsAway
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, listener: git }
            exp_annotations: { summary: "The git port has closed or refused clients for lack of room." }

  - name: SluiceAlertsNotDelivered
    interval: 1m
    input_series:
      - { series: 'sluice_alerts_failing{instance="a"}', values: 0 1 0 1x5 }
    alert_rule_test:
      - { alertname: SluiceAlertsNotDelivered, eval_time: 7m }
      - alertname: SluiceAlertsNotDelivered
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The webhook of a is missing alerts. sluice status says why." }

  - name: SluiceAlertsNotDelivered after a loss
    interval: 1m
    input_series:
      - { series: 'sluice_alerts_dropped_total{instance="a"}', values: 0 3x20 }
    alert_rule_test:
      - { alertname: SluiceAlertsNotDelivered, eval_time: 20m }
      - alertname: SluiceAlertsNotDelivered
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The webhook of a is missing alerts. sluice status says why." }

  - name: SluiceDenyingMuch
    interval: 1m
    input_series:
      - { series: 'sluice_decisions_total{limit="a.hot",outcome="denied",instance="a"}', values: 0+60x20 }
      - { series: 'sluice_decisions_total{limit="a.hot",outcome="allowed",instance="b"}', values: 0+60x20 }
      - { series: 'sluice_decisions_total{limit="a.hot",outcome="shadow",instance="b"}', values: 0+600x20 }
      - { series: 'sluice_decisions_total{limit="a.quiet",outcome="denied",instance="a"}', values: 0+1x20 }
      - { series: 'sluice_decisions_total{limit="a.busy",outcome="denied",instance="a"}', values: 0+60x20 }
      - { series: 'sluice_decisions_total{limit="a.busy",outcome="allowed",instance="a"}', values: 0+600x20 }
    alert_rule_test:
      - { alertname: SluiceDenyingMuch, eval_time: 9m }
      - alertname: SluiceDenyingMuch
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, limit: a.hot }
            exp_annotations: { summary: "a.hot denies 50% of its calls." }

  - name: SluiceLongWait
    interval: 1m
    input_series:
      - { series: 'sluice_queue_longest_wait_seconds{limit="a.slots"}', values: 0+60x7 }
    alert_rule_test:
      - { alertname: SluiceLongWait, eval_time: 6m }
      - alertname: SluiceLongWait
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, limit: a.slots }
            exp_annotations: { summary: "A call has waited for a.slots for over 5 minutes." }

  - name: SluiceManyKeysNearCap
    interval: 1m
    input_series:
      - { series: 'sluice_keys_near_cap{limit="a.low"}', values: 20x15 }
      - { series: 'sluice_keys{limit="a.low"}', values: 100x15 }
      - { series: 'sluice_keys_near_cap{limit="a.small"}', values: 2x15 }
      - { series: 'sluice_keys{limit="a.small"}', values: 2x15 }
      - { series: 'sluice_keys_near_cap{limit="a.large"}', values: 20x15 }
      - { series: 'sluice_keys{limit="a.large"}', values: 1000x15 }
    alert_rule_test:
      - { alertname: SluiceManyKeysNearCap, eval_time: 14m }
      - alertname: SluiceManyKeysNearCap
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: info, limit: a.low }
            exp_annotations: { summary: "20% of the keys of a.low are near their cap." }

  - name: SluiceEnvoyNotLimited
    interval: 1m
    input_series:
      - { series: 'sluice_envoy_unknown_calls_total{instance="a"}', values: 0+9x10 }
      - { series: 'sluice_envoy_failures_total{instance="a"}', values: 0x10 }
      - { series: 'sluice_envoy_unknown_calls_total{instance="once"}', values: 0x10 }
      - { series: 'sluice_envoy_failures_total{instance="once"}', values: 0 1x9 }
    alert_rule_test:
      - { alertname: SluiceEnvoyNotLimited, eval_time: 5m }
      - alertname: SluiceEnvoyNotLimited
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "Calls from Envoy fail or have no policy. sluice status says which." }
