# Prometheus alert rules. "Alerts" in docs/operating.md says what to do about each.
groups:
  - name: idemproxy
    rules:
      - alert: IdemproxyDown
        expr: up{job="idemproxy"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: IdemproxyOutcomeUnknown
        expr: increase(idemproxy_unknown_keys_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Requests through {{ $labels.instance }} may or may not have run"

      - alert: IdemproxyKeysInDoubt
        expr: increase(idemproxy_in_doubt_keys_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} replays errors of requests that may have taken effect"

      # A process that crashed counted nothing, so its keys show only when they are retried.
      - alert: IdemproxyRetriesBlocked
        expr: increase(idemproxy_blocked_requests_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} are told that their outcome is unknown"

      # An application that restarts gives no verdict for a while, and that needs nobody.
      - alert: IdemproxySettleFailing
        expr: increase(idemproxy_settle_total{verdict="none"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "settle_url keeps giving {{ $labels.instance }} no verdict"

      - alert: IdemproxyAuthFailing
        expr: rate(idemproxy_auth_total{result="unavailable"}[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "auth_url does not tell {{ $labels.instance }} who is calling"

      - alert: IdemproxyUpstreamUnhealthy
        expr: idemproxy_upstream_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.address }} fails the health checks of {{ $labels.instance }}"

      - alert: IdemproxyStoreRecovering
        expr: idemproxy_store_recovering == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "New keys on {{ $labels.instance }} keep waiting for a write-back"

      - alert: IdemproxyStoreFailing
        expr: rate(idemproxy_store_errors_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} is down, slow or full"

      - alert: IdemproxyWritesPending
        expr: idemproxy_pending_writes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds results that the store has not taken"

      - alert: IdemproxyStoreForgot
        expr: increase(idemproxy_written_back_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The store lost writes, and {{ $labels.instance }} wrote back what it remembered"

      - alert: IdemproxyGuardBypassed
        expr: increase(idemproxy_requests_total{outcome="bypassed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Requests on route {{ $labels.route }} ran without a record"

      - alert: IdemproxyStaleResult
        expr: increase(idemproxy_requests_total{outcome="stale"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A request on route {{ $labels.route }} finished after it had lost its key"

      - alert: IdemproxyStoreSlow
        expr: histogram_quantile(0.99, rate(idemproxy_store_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One store operation in a hundred takes over 250 ms on {{ $labels.instance }}"

      # Large bodies are refused from three quarters on.
      - alert: IdemproxyBuffersFilling
        expr: idemproxy_buffered_bytes / idemproxy_max_buffered_bytes > 0.6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is nearing max_buffered"

      - alert: IdemproxyConnectionsFilling
        expr: idemproxy_client_connections / idemproxy_max_client_connections > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is nearing max_connections"

      - alert: IdemproxyReloadFailed
        expr: idemproxy_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its configuration, and would not start with it"

      - alert: IdemproxyLogLinesDropped
        expr: increase(idemproxy_log_lines_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The log of {{ $labels.instance }} has gaps"
