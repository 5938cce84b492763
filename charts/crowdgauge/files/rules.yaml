# Prometheus alert rules for any number of sites, distinguished by the label `site`.
# Each `runbook` is a heading of docs/runbook.md.
groups:
  - name: crowdgauge
    rules:
      - alert: CrowdgaugeServiceDown
        expr: up{site!="", job=~".*crowdgauge.*"} == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.instance }} is unreachable"
          runbook: A service does not start, or is not ready

      # Also fires when every aggregator is down and its metrics are absent.
      - alert: CrowdgaugeNothingCounted
        expr: |
          max by (site) (last_over_time(crowdgauge_cameras_configured[6h])) > 0
          unless max by (site) (crowdgauge_cameras_configured) == 0
          unless sum by (site) (crowdgauge_camera_online) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: no camera is being counted"
          runbook: No camera has a count

      - alert: CrowdgaugeCamerasUnowned
        expr: |
          max by (site) (crowdgauge_cameras_configured)
          - sum by (site) (crowdgauge_cameras_owned) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: cameras that no aggregator owns: {{ $value }}"
          runbook: No camera has a count

      # Ignores the status label, so that a camera that flaps between two statuses still fires.
      - alert: CrowdgaugeCameraBlind
        expr: max by (site, camera) (crowdgauge_camera_online) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: camera {{ $labels.camera }} has no count"
          runbook: One camera has no count

      - alert: CrowdgaugeCameraMoved
        expr: max by (site, camera) (crowdgauge_camera_status{status="moved"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: camera {{ $labels.camera }} has moved from its reference view"
          runbook: One camera has no count

      - alert: CrowdgaugeCameraUnsteady
        expr: |
          sum by (site, camera) (increase(crowdgauge_ingest_failures_total[15m])) > 5
          and sum by (site, camera) (increase(crowdgauge_ingest_frames_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: camera {{ $labels.camera }} keeps reconnecting"
          runbook: History has gaps

      - alert: CrowdgaugeCountsLate
        expr: |
          histogram_quantile(
            0.95, sum by (site, le) (rate(crowdgauge_frame_age_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: counts are more than a second late"
          runbook: Counts are late

      # The aggregator's drops include ingest's, which it detects as sequence number gaps.
      - alert: CrowdgaugeFramesDropped
        expr: |
          sum by (site) (rate(crowdgauge_frames_dropped_total[5m]))
          > 0.05 * sum by (site) (rate(crowdgauge_frames_counted_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: more than 1 frame is dropped for every 20 counted"
          runbook: History has gaps

      - alert: CrowdgaugeCommitsFailing
        expr: |
          sum by (site) (rate(crowdgauge_commit_failures_total{cause="unavailable"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: counts cannot be committed"
          runbook: Totals and events have stopped

      - alert: CrowdgaugeDeliveryLate
        expr: max by (site, receiver) (crowdgauge_delivery_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.receiver }} is over a minute behind"
          runbook: An alert arrived late, or not at all

      - alert: CrowdgaugeMessagesParked
        expr: sum by (site, receiver) (increase(crowdgauge_delivery_parked_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.receiver }} has rejected messages"
          runbook: An alert arrived late, or not at all

      - alert: CrowdgaugeApiFailing
        expr: |
          sum by (site) (rate(crowdgauge_api_calls_total{outcome=~"internal|unavailable"}[5m]))
          > 0.05 * sum by (site) (rate(crowdgauge_api_calls_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: the API fails more than 1 call in 20"
          runbook: The API refuses calls
