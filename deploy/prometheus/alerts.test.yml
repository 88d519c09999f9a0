# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy worker raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="dfutag", instance="a"}', values: 1x120}
      - {series: 'dfutag_ready{job="dfutag", instance="a"}', values: 1x120}
      - {series: 'dfutag_consumer_lag{instance="a", topic="events"}', values: 40x120}
      - {series: 'dfutag_batch_seconds_count{instance="a"}', values: 0+600x120}
      - {series: 'dfutag_transactions_total{instance="a", outcome="failed"}', values: 0x100 1x20}
      - {series: 'dfutag_dead_letters_total{reason="invalid_json"}', values: 3x120}
      - {series: 'dfutag_expired_input_total', values: 0x120}
      - {series: 'dfutag_units_total{model="m", act="sd"}', values: 0+100x120}
      - {series: 'dfutag_units_total{model="m", act="b"}', values: 0+50x120}
      - {series: 'dfutag_confidence_sum{model="m"}', values: 0+120x120}
      - {series: 'dfutag_confidence_count{model="m"}', values: 0+150x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 110m, exp_samples: []}

  - name: a stuck worker, a dead worker and their backlog
    interval: 1m
    input_series:
      - {series: 'up{job="dfutag", instance="b"}', values: 0x20}
      - {series: 'dfutag_consumer_lag{instance="a", topic="events"}', values: 60000+1000x20}
      - {series: 'dfutag_ready{job="dfutag", instance="a"}', values: 1x20}
      - {series: 'dfutag_batch_seconds_count{instance="a"}', values: 5x20}
      - {series: 'dfutag_transactions_total{instance="a", outcome="committed"}', values: 5+3x20}
      - {series: 'dfutag_transactions_total{instance="a", outcome="failed"}', values: 0+1x20}
      - {series: 'dfutag_dead_letters_total{reason="invalid_json"}', values: 0x10 1x10}
      - {series: 'dfutag_expired_input_total', values: 7x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="DfutagLagging"}', value: 1}
          - {labels: '{alertname="DfutagStalled"}', value: 1}
          - {labels: '{alertname="DfutagNotReady"}', value: 1}
          - {labels: '{alertname="DfutagDeadLetters"}', value: 1}
          - {labels: '{alertname="DfutagAborts"}', value: 1}
          - {labels: '{alertname="DfutagInputExpired"}', value: 1}

  - name: every worker is gone, and with them their targets
    interval: 1m
    input_series:
      - {series: 'up{job="dfutag", instance="a"}', values: 1x10 stale}
      - {series: 'dfutag_ready{job="dfutag", instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="DfutagNoWorkers"}', value: 1}

  - name: the traffic changes, for a busy model and for one too quiet to judge
    interval: 1m
    input_series:
      - {series: 'dfutag_ready{job="dfutag", instance="a"}', values: 1x500}
      - {series: 'dfutag_units_total{model="busy", act="sd"}', values: 0+100x400 40000+10x100}
      - {series: 'dfutag_units_total{model="busy", act="%"}', values: 0+10x400 4000+100x100}
      - {series: 'dfutag_confidence_sum{model="busy"}', values: 0+88x400 35200+55x100}
      - {series: 'dfutag_confidence_count{model="busy"}', values: 0+110x400 44000+110x100}
      - {series: 'dfutag_units_total{model="quiet", act="sd"}', values: 0+1x400 400x100}
      - {series: 'dfutag_units_total{model="quiet", act="%"}', values: 0x400 0+1x100}
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        eval_time: 495m
        exp_samples:
          - {labels: '{alertname="DfutagActMixDrift", model="busy"}', value: 1}
          - {labels: '{alertname="DfutagConfidenceFalling", model="busy"}', value: 1}
