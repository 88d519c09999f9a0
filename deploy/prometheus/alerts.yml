# docs/runbook.md says what to do about each. Every rule is "measure, comparison, limit".
groups:
  - name: dfutag
    rules:
      - alert: DfutagLagging
        expr: sum by (topic) (dfutag_consumer_lag) > 50000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topic }} has a backlog."}
      - alert: DfutagStalled
        expr: >-
          sum by (instance) (dfutag_consumer_lag)
          * (sum by (instance) (rate(dfutag_batch_seconds_count[2m])) == bool 0) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has input waiting and commits none of it."}
      - alert: DfutagNotReady
        expr: (dfutag_ready or up{job="dfutag"} * 0 unless on (instance) dfutag_ready) < 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is down, cut off from Kafka or stuck restoring."}
      - alert: DfutagNoWorkers
        # Every other rule needs a worker's own series, or a target that is still listed.
        expr: (sum(dfutag_ready{job="dfutag"}) or vector(0)) < 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No worker is ready, so nothing is being tagged."}
      - alert: DfutagDeadLetters
        expr: sum by (reason) (increase(dfutag_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Records are being rejected as {{ $labels.reason }}."}
      - alert: DfutagAborts
        expr: sum(increase(dfutag_transactions_total{outcome="failed"}[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "Transactions keep failing."}
      - alert: DfutagInputExpired
        expr: sum(dfutag_expired_input_total) > 0
        labels: {severity: critical}
        annotations: {summary: "Retention deleted input before it was tagged."}
      - alert: DfutagActMixDrift
        # The share of the last hour's units that would have to change act to match the last day's mix.
        # A model with under 1,000 units in the hour counts as steady.
        expr: >-
          sum by (model) (abs(
            sum by (model, act) (rate(dfutag_units_total[1h]))
              / on (model) group_left sum by (model) (rate(dfutag_units_total[1h]))
            - sum by (model, act) (rate(dfutag_units_total[1d]))
              / on (model) group_left sum by (model) (rate(dfutag_units_total[1d]))
          )) / 2 * (sum by (model) (increase(dfutag_units_total[1h])) > bool 1000) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The mix of acts from {{ $labels.model }} has shifted."}
      - alert: DfutagConfidenceFalling
        expr: >-
          (sum by (model) (rate(dfutag_confidence_sum[1d])) / sum by (model) (rate(dfutag_confidence_count[1d]))
          - sum by (model) (rate(dfutag_confidence_sum[1h])) / sum by (model) (rate(dfutag_confidence_count[1h])))
          * (sum by (model) (increase(dfutag_confidence_count[1h])) > bool 1000) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} is less sure than it was."}
