rule_files: [../../../packaging/alerts.yml]

tests:
  - name: all is well for 20 minutes, and then all goes wrong
    interval: 1m
    input_series:
      - { series: 'up{job="swactor",instance="a"}', values: 1x40 }
      - { series: 'up{job="swactor",instance="c"}', values: 1x20 0x20 }
      - { series: 'swactor_ready{job="swactor",instance="b"}', values: 1x20 0x20 }
      - { series: 'swactor_has_leader{job="other",instance="z"}', values: 1x20 0x20 }
      - { series: 'swactor_has_leader{job="swactor",instance="a"}', values: 1x40 }
      - { series: 'swactor_has_leader{job="swactor",instance="b"}', values: 0x40 }
      - { series: 'swactor_is_leader{job="swactor",instance="a"}', values: 1x40 }
      - { series: 'swactor_is_leader{job="swactor",instance="b"}', values: 0x40 }
      - { series: 'swactor_voters{job="swactor",instance="a"}', values: 3x40 }
      - { series: 'swactor_voters_reachable{job="swactor",instance="a"}', values: 3x20 2x20 }
      - series: 'swactor_child_state{job="swactor",instance="a",child="db",state="failed"}'
        values: _x20 1x20
      - series: 'swactor_children{job="swactor",instance="a",supervisor="app",state="pending"}'
        values: 0x20 2x20
      # What a node that does not lead believes raises no alert.
      - series: 'swactor_children{job="swactor",instance="b",supervisor="app",state="pending"}'
        values: 9x40
      - series: 'swactor_child_restarts_total{job="swactor",instance="a",child="web"}'
        values: 0x20 0+1x20
    promql_expr_test:
      - { expr: ALERTS, eval_time: 19m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="SwactorNodeUnreachable"}', value: 1 }
          - { labels: '{alertname="SwactorNodeNotReady"}', value: 1 }
          - { labels: '{alertname="SwactorNoLeader"}', value: 1 }
          - { labels: '{alertname="SwactorVoterMissing"}', value: 1 }
          - { labels: '{alertname="SwactorChildFailed"}', value: 1 }
          - { labels: '{alertname="SwactorChildrenPending"}', value: 1 }
          - { labels: '{alertname="SwactorChildFlapping"}', value: 1 }

  - name: the loss of all nodes is critical, and the loss of one is not
    interval: 1m
    input_series:
      - { series: 'up{job="swactor",instance="a"}', values: 0x20 stale }
      - { series: 'up{job="swactor",instance="b"}', values: 1x10 0x9 stale }
    promql_expr_test:
      - { expr: 'ALERTS{severity="critical"}', eval_time: 9m, exp_samples: [] }
      - expr: &critical count by (alertname) (ALERTS{alertstate="firing",severity="critical"})
        eval_time: 13m
        exp_samples: [{ labels: '{alertname="SwactorAllNodesDown"}', value: 1 }]
      - expr: *critical
        eval_time: 30m
        exp_samples: [{ labels: '{alertname="SwactorAllNodesDown"}', value: 1 }]

  - name: certificates approach their expiry, and counters of drops rise
    interval: 1m
    input_series:
      - { series: 'up{job="swactor",instance="a"}', values: 1x30 }
      # 30 days and 10 minutes from the start, and 3 days and 20 minutes.
      - series: 'swactor_certificate_expiry_timestamp_seconds{instance="a",certificate="ca"}'
        values: 2592600x30
      - series: 'swactor_certificate_expiry_timestamp_seconds{instance="a",certificate="node"}'
        values: _x15 260400x15
      - { series: 'swactor_log_dropped_total{instance="a"}', values: 5x20 9x10 }
      - { series: 'swactor_ref_messages_dropped_total{instance="a",cause="timeout"}', values: 0x20 1x10 }
      - { series: 'swactor_ref_messages_dropped_total{instance="a",cause="unavailable"}', values: 0+1x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 9m, exp_samples: [] }
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{ labels: '{alertname="SwactorCertificateExpiresSoon"}', value: 1 }]
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="SwactorCertificateExpiresSoon"}', value: 2 }
          - { labels: '{alertname="SwactorCertificateExpiryImminent"}', value: 1 }
          - { labels: '{alertname="SwactorLogLinesDropped"}', value: 1 }
          - { labels: '{alertname="SwactorRefMessagesDropped"}', value: 1 }
