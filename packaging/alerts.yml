# Sample Prometheus rules, for a scrape job named swactor that covers all nodes.
# Each node reports the whole cluster, so rules about the cluster select only the
# leader's series.
groups:
  - name: swactor
    rules:
      - alert: SwactorAllNodesDown
        # With service discovery, the targets disappear together with the nodes.
        expr: max by (job) (up{job="swactor"}) == 0 or absent(up{job="swactor"})
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "No node can be scraped, so the state of the cluster is unknown"

      - alert: SwactorNodeUnreachable
        expr: up{job="swactor"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: SwactorNodeNotReady
        expr: swactor_ready == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not ready; its /readyz gives the reason"

      - alert: SwactorNoLeader
        expr: max by (job) (swactor_has_leader) == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "There is no leader; exclusive children may have stopped, and none is restarted"

      - alert: SwactorVoterMissing
        expr: >
          max by (job) ((swactor_voters - swactor_voters_reachable)
            and on (instance) swactor_is_leader == 1) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} of the voters cannot be reached"

      - alert: SwactorChildFailed
        expr: >
          max by (job, child) (swactor_child_state{state="failed"}
            and on (instance) swactor_is_leader == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.child }} has failed; swactorctl status gives the reason"

      - alert: SwactorChildrenPending
        expr: >
          max by (job, supervisor) (swactor_children{state="pending"}
            and on (instance) swactor_is_leader == 1) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Children of {{ $labels.supervisor }} are pending; see swactorctl explain"

      - alert: SwactorChildFlapping
        # A node that has just started also counts earlier restarts, so use the minimum.
        expr: min by (job, child) (increase(swactor_child_restarts_total[10m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.child }} keeps restarting; see swactorctl events"

      - alert: SwactorCertificateExpiresSoon
        expr: swactor_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires within 30 days"

      - alert: SwactorCertificateExpiryImminent
        expr: swactor_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires within 3 days"

      - alert: SwactorLogLinesDropped
        expr: increase(swactor_log_dropped_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} drops log lines, because its log is read too slowly"

      - alert: SwactorRefMessagesDropped
        # Messages for a child that is stopped or removed are dropped by design.
        expr: increase(swactor_ref_messages_dropped_total{cause!="unavailable"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Refs on {{ $labels.instance }} drop messages: {{ $labels.cause }}"
