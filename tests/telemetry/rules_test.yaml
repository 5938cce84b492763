# For `promtool test rules`. A check without `exp_alerts` expects no alert.
rule_files: [../../charts/crowdgauge/files/rules.yaml]
tests:
  - name: a target that stays down fires; a restart or an unrelated job does not
    interval: 1m
    input_series:
      - series: 'up{site="a", job="crowdgauge", instance="x"}'
        values: 1 0x9
      - series: 'up{site="a", job="crowdgauge", instance="y"}'
        values: 1 1 1 1 0 0 1x4
      - series: 'up{site="a", job="node", instance="z"}'
        values: 0x10
    alert_rule_test:
      - eval_time: 5m
        alertname: CrowdgaugeServiceDown
        exp_alerts:
          - exp_labels: {site: a, job: crowdgauge, instance: x, severity: warning}
            exp_annotations:
              summary: "a: x is unreachable"
              runbook: A service does not start, or is not ready

  - name: all cameras offline fires; one of two, or removed cameras, does not
    interval: 1m
    input_series:
      - series: 'crowdgauge_cameras_configured{site="a"}'
        values: 1x10
      - series: 'crowdgauge_camera_online{site="a", camera="door"}'
        values: 1 0x9
      - series: 'crowdgauge_cameras_configured{site="b"}'
        values: 2x10
      - series: 'crowdgauge_camera_online{site="b", camera="door"}'
        values: 0x10
      - series: 'crowdgauge_camera_online{site="b", camera="hall"}'
        values: 1x10
      - series: 'crowdgauge_cameras_configured{site="c", instance="old"}'
        values: 3 stale
      - series: 'crowdgauge_cameras_configured{site="c", instance="new"}'
        values: _ 0x9
    alert_rule_test:
      - {eval_time: 2m, alertname: CrowdgaugeNothingCounted}
      - eval_time: 4m
        alertname: CrowdgaugeNothingCounted
        exp_alerts:
          - exp_labels: {site: a, severity: critical}
            exp_annotations:
              summary: "a: no camera is being counted"
              runbook: No camera has a count

  - name: all aggregators down
    interval: 1m
    input_series:
      - series: 'crowdgauge_cameras_configured{site="a"}'
        values: 1 1 stale
      - series: 'crowdgauge_camera_online{site="a", camera="door"}'
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 1h
        alertname: CrowdgaugeNothingCounted
        exp_alerts:
          - exp_labels: {site: a, severity: critical}
            exp_annotations:
              summary: "a: no camera is being counted"
              runbook: No camera has a count

  - name: cameras without an owner
    interval: 1m
    input_series:
      - series: 'crowdgauge_cameras_configured{site="a", instance="x"}'
        values: 5x20
      - series: 'crowdgauge_cameras_configured{site="a", instance="y"}'
        values: 5x20
      - series: 'crowdgauge_cameras_owned{site="a", instance="x"}'
        values: 3x20
      - series: 'crowdgauge_cameras_owned{site="a", instance="y"}'
        values: 2x9 0x9
    alert_rule_test:
      - {eval_time: 9m, alertname: CrowdgaugeCamerasUnowned}
      - eval_time: 14m
        alertname: CrowdgaugeCamerasUnowned
        exp_alerts:
          - exp_labels: {site: a, severity: critical}
            exp_annotations:
              summary: "a: cameras that no aggregator owns: 2"
              runbook: No camera has a count

  - name: an offline camera, also across a handover, and a moved camera
    interval: 1m
    input_series:
      - series: 'crowdgauge_camera_online{site="a", camera="door", instance="x"}'
        values: 0 0 0 stale
      - series: 'crowdgauge_camera_online{site="a", camera="door", instance="y"}'
        values: _ _ _ 0x7
      - series: 'crowdgauge_camera_online{site="a", camera="hall"}'
        values: 1x10
      - series: 'crowdgauge_camera_status{site="a", camera="hall", status="moved"}'
        values: 1x10
      - series: 'crowdgauge_camera_status{site="a", camera="door", status="offline"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: CrowdgaugeCameraBlind}
      - eval_time: 6m
        alertname: CrowdgaugeCameraBlind
        exp_alerts:
          - exp_labels: {site: a, camera: door, severity: warning}
            exp_annotations:
              summary: "a: camera door has no count"
              runbook: One camera has no count
      - eval_time: 6m
        alertname: CrowdgaugeCameraMoved
        exp_alerts:
          - exp_labels: {site: a, camera: hall, severity: warning}
            exp_annotations:
              summary: "a: camera hall has moved from its reference view"
              runbook: One camera has no count

  - name: repeated reconnection fires; a permanent or single outage does not
    interval: 1m
    input_series:
      - series: 'crowdgauge_ingest_failures_total{site="a", camera="door"}'
        values: 0+1x40
      - series: 'crowdgauge_ingest_frames_total{site="a", camera="door"}'
        values: 0+500x40
      - series: 'crowdgauge_ingest_failures_total{site="a", camera="off"}'
        values: 0+8x40
      - series: 'crowdgauge_ingest_frames_total{site="a", camera="off"}'
        values: 0x40
      - series: 'crowdgauge_ingest_failures_total{site="a", camera="once"}'
        values: 0+8x10 80x29
      - series: 'crowdgauge_ingest_frames_total{site="a", camera="once"}'
        values: 0x10 600+600x29
    alert_rule_test:
      - eval_time: 26m
        alertname: CrowdgaugeCameraUnsteady
        exp_alerts:
          - exp_labels: {site: a, camera: door, severity: warning}
            exp_annotations:
              summary: "a: camera door keeps reconnecting"
              runbook: History has gaps

  - name: late counts
    interval: 1m
    input_series:
      - series: 'crowdgauge_frame_age_seconds_bucket{site="a", le="1.0"}'
        values: 0+50x20
      - series: 'crowdgauge_frame_age_seconds_bucket{site="a", le="2.5"}'
        values: 0+100x20
      - series: 'crowdgauge_frame_age_seconds_bucket{site="a", le="+Inf"}'
        values: 0+100x20
      - series: 'crowdgauge_frame_age_seconds_bucket{site="b", le="1.0"}'
        values: 0+99x20
      - series: 'crowdgauge_frame_age_seconds_bucket{site="b", le="2.5"}'
        values: 0+100x20
      - series: 'crowdgauge_frame_age_seconds_bucket{site="b", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - eval_time: 15m
        alertname: CrowdgaugeCountsLate
        exp_alerts:
          - exp_labels: {site: a, severity: warning}
            exp_annotations:
              summary: "a: counts are more than a second late"
              runbook: Counts are late

  - name: dropped frames
    interval: 1m
    input_series:
      - series: 'crowdgauge_frames_counted_total{site="a"}'
        values: 0+600x20
      - series: 'crowdgauge_frames_dropped_total{site="a", cause="overload"}'
        values: 0+60x20
      - series: 'crowdgauge_frames_counted_total{site="b"}'
        values: 0+600x20
      - series: 'crowdgauge_frames_dropped_total{site="b", cause="lost"}'
        values: 0+6x20
    alert_rule_test:
      - eval_time: 15m
        alertname: CrowdgaugeFramesDropped
        exp_alerts:
          - exp_labels: {site: a, severity: warning}
            exp_annotations:
              summary: "a: more than 1 frame is dropped for every 20 counted"
              runbook: History has gaps

  - name: a long database outage fires; a handover or a short outage does not
    interval: 1m
    input_series:
      - series: 'crowdgauge_commit_failures_total{site="a", cause="unavailable"}'
        values: 0+20x10
      - series: 'crowdgauge_commit_failures_total{site="b", cause="fenced"}'
        values: 0+1x10
      - series: 'crowdgauge_commit_failures_total{site="b", cause="unavailable"}'
        values: 0 0 0 9x7
    alert_rule_test:
      - eval_time: 5m
        alertname: CrowdgaugeCommitsFailing
        exp_alerts:
          - exp_labels: {site: a, severity: critical}
            exp_annotations:
              summary: "a: counts cannot be committed"
              runbook: Totals and events have stopped

  - name: a lagging receiver, and one that rejects a message
    interval: 1m
    input_series:
      - series: 'crowdgauge_delivery_lag_seconds{site="a", receiver="mqtt"}'
        values: 0+60x10
      - series: 'crowdgauge_delivery_lag_seconds{site="a", receiver="webhook:desk"}'
        values: 2x10
      - series: 'crowdgauge_delivery_parked_total{site="a", receiver="mqtt"}'
        values: 0x80
      - series: 'crowdgauge_delivery_parked_total{site="a", receiver="webhook:desk"}'
        values: 0 0 1x78
    alert_rule_test:
      - eval_time: 5m
        alertname: CrowdgaugeDeliveryLate
        exp_alerts:
          - exp_labels: {site: a, receiver: mqtt, severity: critical}
            exp_annotations:
              summary: "a: mqtt is over a minute behind"
              runbook: An alert arrived late, or not at all
      - eval_time: 5m
        alertname: CrowdgaugeMessagesParked
        exp_alerts:
          - exp_labels: {site: a, receiver: "webhook:desk", severity: warning}
            exp_annotations:
              summary: "a: webhook:desk has rejected messages"
              runbook: An alert arrived late, or not at all
      - {eval_time: 70m, alertname: CrowdgaugeMessagesParked}

  - name: API server errors fire; client errors do not
    interval: 1m
    input_series:
      - series: 'crowdgauge_api_calls_total{site="a", outcome="ok"}'
        values: 0+90x10
      - series: 'crowdgauge_api_calls_total{site="a", outcome="unavailable"}'
        values: 0+10x10
      - series: 'crowdgauge_api_calls_total{site="b", outcome="invalid"}'
        values: 0+100x10
    alert_rule_test:
      - eval_time: 8m
        alertname: CrowdgaugeApiFailing
        exp_alerts:
          - exp_labels: {site: a, severity: warning}
            exp_annotations:
              summary: "a: the API fails more than 1 call in 20"
              runbook: The API refuses calls
