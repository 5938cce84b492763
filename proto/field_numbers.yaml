# Updated by proto/generate.py. Pins the file and position of each message and the number of each
# field. `null` is the number of a removed field: it is reserved, and never assigned again.
access:
  Key: {1: id, 2: role, 3: cameras, 4: created_at, 5: revoked_at, 6: spaces, 7: expires_at}
  NewKey: {1: id, 2: role, 3: cameras, 4: spaces, 5: expires_at}
  AuditRecord: {1: time, 2: actor, 3: operation, 4: request}
  GetOwnKeyRequest: {}
  GetOwnKeyResponse: {1: id, 2: role, 3: cameras, 4: spaces, 5: expires_at}
  ListKeysRequest: {1: limit, 2: cursor}
  ListKeysResponse: {1: next_cursor, 2: keys}
  CreateKeyRequest: {1: key}
  CreateKeyResponse: {1: id, 2: secret}
  RevokeKeyRequest: {1: key_id}
  RevokeKeyResponse: {}
  ListAuditRecordsRequest: {1: limit, 2: cursor}
  ListAuditRecordsResponse: {1: next_cursor, 2: records}
alerts:
  Alert: {1: id, 2: rule_id, 3: kind, 4: severity, 5: camera_id, 6: space_id, 7: zone_id,
    8: line_id, 9: labels, 10: value, 11: detail, 12: met_at, 13: fired_at, 14: cleared_at,
    15: acknowledged_at, 16: acknowledged_by, 17: trace_id, 18: model_version, 19: received_at,
    20: committed_at, 21: threshold, 22: comparison, 23: peak, 24: peak_at, 25: duration_seconds,
    26: note, 27: camera_ids, 28: playback_links}
  OpeningHours: {1: days, 2: open, 3: close}
  AlertRule: {1: id, 2: name, 3: kind, 4: camera, 5: zone, 6: line, 7: space, 8: above,
    9: clear_at, 10: hold_seconds, 11: clear_seconds, 12: severity, 13: allowed, 14: hours,
    15: labels, 16: revision, 17: origin, 18: below, 19: schedule, 20: snapshot_days}
  ListAlertsRequest: {1: open, 2: camera_id, 3: space_id, 4: limit, 5: cursor, 6: label,
    7: since, 8: until, 9: severity, 10: rule_id, 11: acknowledged, 12: search}
  ListAlertsResponse: {1: next_cursor, 2: alerts}
  GetAlertRequest: {1: alert_id}
  GetAlertResponse: {1: alert}
  AcknowledgeAlertRequest: {1: alert_id, 2: acknowledgement}
  AcknowledgeAlertResponse: {1: alert}
  ListAlertRulesRequest: {1: limit, 2: cursor, 3: label}
  ListAlertRulesResponse: {1: next_cursor, 2: rules}
  GetAlertRuleRequest: {1: rule_id}
  GetAlertRuleResponse: {1: rule}
  CreateAlertRuleRequest: {1: rule}
  CreateAlertRuleResponse: {1: rule}
  UpdateAlertRuleRequest: {1: rule_id, 2: rule, 3: revision}
  UpdateAlertRuleResponse: {1: rule}
  DeleteAlertRuleRequest: {1: rule_id, 2: revision}
  DeleteAlertRuleResponse: {}
  PatchAlertRuleRequest: {1: rule_id, 2: patch, 3: revision}
  PatchAlertRuleResponse: {1: rule}
  PlaybackLink: {1: camera_id, 2: url}
  ListAlertSnapshotsRequest: {1: alert_id}
  AlertSnapshot: {1: moment, 2: camera_id, 3: time, 4: expires_at, 5: jpeg_base64}
  ListAlertSnapshotsResponse: {1: snapshots}
  Acknowledgement: {1: note}
cameras:
  Polygon: {1: points}
  FloorPoint: {1: image, 2: floor}
  Calibration: {1: points}
  Zone: {1: id, 2: name, 3: polygon, 4: kind, 5: area_m2, 6: labels, 7: events}
  Line: {1: id, 2: name, 3: start, 4: end, 5: labels}
  Camera: {1: id, 2: name, 3: source, 4: transport, 5: fps, 6: max_side, 7: view,
    8: model, 9: threshold, 10: ignore, 11: labels, 12: calibration, 13: zones, 14: lines,
    15: revision, 16: origin, 17: certificate, 18: detect_every_frame, 19: rotate,
    20: floor, 21: paused, 22: playback_url, 23: image_circle}
  ListCamerasRequest: {1: limit, 2: cursor, 3: label}
  ListCamerasResponse: {1: next_cursor, 2: cameras}
  GetCameraRequest: {1: camera_id}
  GetCameraResponse: {1: camera}
  CreateCameraRequest: {1: camera}
  CreateCameraResponse: {1: camera}
  UpdateCameraRequest: {1: camera_id, 2: camera, 3: revision}
  UpdateCameraResponse: {1: camera}
  DeleteCameraRequest: {1: camera_id, 2: revision}
  DeleteCameraResponse: {}
  ConfirmViewRequest: {1: camera_id}
  ConfirmViewResponse: {}
  CreateZoneRequest: {1: camera_id, 2: zone, 3: revision}
  CreateZoneResponse: {1: camera}
  UpdateZoneRequest: {1: camera_id, 2: zone_id, 3: zone, 4: revision}
  UpdateZoneResponse: {1: camera}
  DeleteZoneRequest: {1: camera_id, 2: zone_id, 3: revision}
  DeleteZoneResponse: {1: camera}
  CreateLineRequest: {1: camera_id, 2: line, 3: revision}
  CreateLineResponse: {1: camera}
  UpdateLineRequest: {1: camera_id, 2: line_id, 3: line, 4: revision}
  UpdateLineResponse: {1: camera}
  DeleteLineRequest: {1: camera_id, 2: line_id, 3: revision}
  DeleteLineResponse: {1: camera}
  PatchCameraRequest: {1: camera_id, 2: patch, 3: revision}
  PatchCameraResponse: {1: camera}
  PatchZoneRequest: {1: camera_id, 2: zone_id, 3: patch, 4: revision}
  PatchZoneResponse: {1: camera}
  PatchLineRequest: {1: camera_id, 2: line_id, 3: patch, 4: revision}
  PatchLineResponse: {1: camera}
  ImageCircle: {1: width, 2: height}
common:
  Point: {1: x, 2: y}
  ZoneState: {1: count, 2: density, 3: level_of_service, 4: peak_density, 5: peak_at,
    6: speed_mps, 7: mean_dwell_seconds, 8: max_dwell_seconds, 9: wait_seconds}
  Document: {1: content_type, 2: data, 3: file_name}
drawings:
  Floor: {1: calibration_error_m, 2: areas_m2, 3: to_picture, 4: distortion}
  Drawing: {1: zones, 2: lines, 3: calibration, 4: ignored_regions}
  GetFloorRequest: {1: camera_id}
  GetFloorResponse: {1: floor}
  UpdateDrawingRequest: {1: camera_id, 2: drawing, 3: revision}
  UpdateDrawingResponse: {1: camera}
  CheckDrawingRequest: {1: camera_id, 2: drawing}
  CheckDrawingResponse: {1: floor}
  ExportDrawingRequest: {1: camera_id, 2: drawing}
  ExportDrawingResponse: {1: document}
  IgnoredRegions: {1: polygons}
events:
  Event: {1: id, 2: type, 3: timestamp, 4: site_id, 5: camera_id, 6: space_id, 7: labels,
    8: data, 9: cursor, 10: names, 11: line_crossed, 12: camera_status, 13: alert_fired,
    14: alert_cleared, 15: alert_acknowledged, 16: space_correction_requested, 17: space_corrected,
    18: space_reset, 19: site_resumed, 20: zone_entered, 21: zone_exited}
  ListEventsRequest: {1: type, 2: camera_id, 3: space_id, 4: since, 5: until, 6: newest_first,
    7: limit, 8: cursor, 9: label}
  ListEventsResponse: {1: events, 2: next_cursor, 3: more}
  WatchEventsRequest: {1: type, 2: camera_id, 3: space_id, 4: cursor, 5: label}
  WatchEventsResponse: {1: event, 2: cursor}
  DisplayNames: {1: site, 2: camera, 3: space, 4: zone, 5: line, 6: rule}
  LineCrossedPayload: {1: line, 2: direction, 3: track, 4: position, 5: captured_at}
  CameraStatusPayload: {1: status, 2: cause}
  AlertPayload: {1: alert, 2: rule, 3: kind, 4: severity, 5: zone, 6: line, 7: value,
    8: occupancy, 9: capacity, 10: detail, 11: met_at, 12: fired_at, 13: received_at,
    14: committed_at, 15: model_version, 16: trace_id, 17: threshold, 18: comparison,
    19: peak, 20: peak_at}
  AlertAcknowledgedPayload: {1: alert, 2: rule, 3: by, 4: trace_id, 5: note}
  CorrectionPayload: {1: occupancy, 2: occupancy_before, 3: difference, 4: by, 5: reason}
  SpaceResetPayload: {1: occupancy_before}
  SiteResumedPayload: {1: down_at, 2: resumed_at, 3: duration_seconds, 4: cause}
  ZonePayload: {1: zone, 2: track, 3: dwell_seconds}
heatmaps:
  Heatmap: {1: camera_id, 2: since, 3: until, 4: observed, 5: rows, 6: columns, 7: person_seconds}
  GetHeatmapRequest: {1: camera_id, 2: since, 3: until}
  GetHeatmapResponse: {1: heatmap}
  RenderHeatmapRequest: {1: camera_id, 2: since, 3: until}
  RenderHeatmapResponse: {1: document}
history:
  HistoryPoint: {1: start, 2: end, 3: observed, 4: mean, 5: peak, 6: in, 7: out, 8: density,
    9: wait_seconds, 10: dwell_seconds}
  HistorySeries: {1: subject, 2: id, 3: camera_id, 4: points}
  Gap: {1: start, 2: end, 3: cause, 4: lost_frames}
  GetHistoryRequest: {1: camera_id, 2: space_id, 3: subject, 4: id, 5: interval, 6: since,
    7: until, 8: cursor}
  GetHistoryResponse: {1: next_cursor, 2: interval, 3: timezone, 4: series}
  ExportHistoryRequest: {1: camera_id, 2: space_id, 3: subject, 4: id, 5: interval,
    6: since, 7: until}
  ExportHistoryResponse: {1: document}
  ListGapsRequest: {1: camera_id, 2: since, 3: until, 4: limit, 5: cursor, 6: newest_first}
  ListGapsResponse: {1: next_cursor, 2: gaps}
  Statistic: {1: mean, 2: max}
  ListSeriesRequest: {1: removed, 2: limit, 3: cursor}
  SeriesInfo: {1: subject, 2: id, 3: camera_id, 4: name, 5: camera_name}
  ListSeriesResponse: {1: next_cursor, 2: series}
pictures:
  Box: {1: left, 2: top, 3: right, 4: bottom}
  Person: {1: head, 2: body, 3: score}
  GetSnapshotRequest: {1: camera_id, 2: blur}
  GetSnapshotResponse: {1: document}
  GetViewRequest: {1: camera_id}
  GetViewResponse: {1: jpeg_base64, 2: people}
  CountPictureRequest: {1: picture, 2: camera_id}
  CountPictureResponse: {1: count, 2: saturated, 3: zones, 4: people}
receivers:
  Receiver: {1: id, 2: waiting_events, 3: parked_messages, 4: delivered_at, 5: fault}
  ParkedMessage: {1: message_id, 2: body, 3: cause, 4: parked_at, 5: resend}
  ListReceiversRequest: {1: limit, 2: cursor}
  ListReceiversResponse: {1: next_cursor, 2: receivers}
  ListParkedMessagesRequest: {1: receiver_id, 2: limit, 3: cursor}
  ListParkedMessagesResponse: {1: next_cursor, 2: messages}
  ResendParkedMessagesRequest: {1: receiver_id, 2: message_id}
  ResendParkedMessagesResponse: {1: queued}
site:
  Retention: {1: events_days, 2: minutes_days, 3: hours_days, 4: heatmaps_days}
  Change: {1: action, 2: kind, 3: id}
  GetSiteRequest: {}
  GetSiteResponse: {1: id, 2: name, 3: timezone, 4: retention, 5: revision, 6: opening_hours,
    7: origin}
  ExportSiteRequest: {}
  ExportSiteResponse: {1: document}
  ApplySiteRequest: {1: yaml, 2: dry_run, 3: revision}
  ApplySiteResponse: {1: changes, 2: revision}
  SiteInfo: {1: id, 2: name, 3: timezone, 4: opening_hours}
  UpdateSiteRequest: {1: site, 2: revision}
  UpdateSiteResponse: {1: info}
spaces:
  Door: {1: camera, 2: line, 3: reverse}
  SpaceZone: {1: camera, 2: zone}
  Space: {1: id, 2: name, 3: doors, 4: zones, 5: capacity, 6: reset_at, 7: labels,
    8: revision, 9: origin, 10: floor, 11: polygon, 12: spaces, 13: kind}
  Correction: {1: occupancy, 2: reason, 3: difference}
  ListSpacesRequest: {1: limit, 2: cursor, 3: label}
  ListSpacesResponse: {1: next_cursor, 2: spaces}
  GetSpaceRequest: {1: space_id}
  GetSpaceResponse: {1: space}
  CreateSpaceRequest: {1: space}
  CreateSpaceResponse: {1: space}
  UpdateSpaceRequest: {1: space_id, 2: space, 3: revision}
  UpdateSpaceResponse: {1: space}
  DeleteSpaceRequest: {1: space_id, 2: revision}
  DeleteSpaceResponse: {}
  CorrectSpaceRequest: {1: space_id, 2: correction}
  CorrectSpaceResponse: {}
  PatchSpaceRequest: {1: space_id, 2: patch, 3: revision}
  PatchSpaceResponse: {1: space}
state:
  LineTotals: {1: in, 2: out}
  LineFlow: {1: in_per_minute, 2: out_per_minute}
  CameraState: {1: camera_id, 2: status, 3: cause, 4: time, 5: age_seconds, 6: count,
    7: saturated, 8: zones, 9: lines, 10: flow, 11: labels, 12: recording_until, 13: quality}
  SpaceState: {1: space_id, 2: status, 3: time, 4: age_seconds, 5: occupancy, 6: capacity,
    7: blind_cameras, 8: blind_seconds, 9: unmatched_exits, 10: labels, 11: coverage,
    12: density, 13: level_of_service, 14: peak_density, 15: peak_at, 16: warnings}
  GetCameraStateRequest: {1: camera_id}
  GetCameraStateResponse: {1: state}
  GetSpaceStateRequest: {1: space_id}
  GetSpaceStateResponse: {1: state}
  ListStatesRequest: {1: camera_id, 2: space_id, 3: limit, 4: cursor, 5: label}
  ListStatesResponse: {1: cameras, 2: spaces, 3: next_cursor}
  WatchStatesRequest: {1: camera_id, 2: space_id, 3: interval_seconds, 4: label}
  WatchStatesResponse: {1: cameras, 2: spaces, 3: complete}
  SpaceWarning: {1: code, 2: detail, 3: cameras}
  QualityReason: {1: code, 2: detail}
  Quality: {1: status, 2: reasons}
webhooks:
  Webhook: {1: id, 2: name, 3: url, 4: types, 5: cameras, 6: spaces, 7: heartbeat_seconds,
    8: minute_rollups, 9: secret, 10: revision, 11: match_labels, 12: headers, 13: preset,
    14: template, 15: content_type, 16: origin}
  ListWebhooksRequest: {1: limit, 2: cursor}
  ListWebhooksResponse: {1: next_cursor, 2: webhooks}
  GetWebhookRequest: {1: webhook_id}
  GetWebhookResponse: {1: webhook}
  CreateWebhookRequest: {1: webhook}
  CreateWebhookResponse: {1: webhook, 2: secret}
  UpdateWebhookRequest: {1: webhook_id, 2: webhook, 3: revision}
  UpdateWebhookResponse: {1: webhook}
  DeleteWebhookRequest: {1: webhook_id, 2: revision}
  DeleteWebhookResponse: {}
  PatchWebhookRequest: {1: webhook_id, 2: patch, 3: revision}
  PatchWebhookResponse: {1: webhook}
  TestWebhookRequest: {1: webhook_id, 2: event_type}
  TestWebhookResponse: {1: delivered, 2: fault, 3: body}
onvif:
  DiscoverOnvifDevicesRequest: {}
  DiscoveredDevice: {1: address, 2: name, 3: model}
  DiscoverOnvifDevicesResponse: {1: devices}
  OnvifDevice: {1: address, 2: user, 3: password, 4: certificate}
  ListOnvifStreamsRequest: {1: device, 2: min_side}
  DeviceStream: {1: name, 2: channel, 3: source, 4: codec, 5: width, 6: height, 7: fps,
    8: recommended}
  ListOnvifStreamsResponse: {1: streams}
reports:
  GetReportRequest: {1: camera_id, 2: space_id, 3: subject, 4: id, 5: interval, 6: since,
    7: until, 8: period, 9: opening_hours, 10: compare, 11: cursor}
  ReportSeries: {1: subject, 2: id, 3: camera_id, 4: name, 5: camera_name, 6: total,
    7: points, 8: previous_total, 9: previous_points}
  GetReportResponse: {1: next_cursor, 2: interval, 3: timezone, 4: since, 5: until,
    6: series}
  ExportReportRequest: {1: camera_id, 2: space_id, 3: subject, 4: id, 5: interval,
    6: since, 7: until, 8: period, 9: opening_hours, 10: compare}
  ExportReportResponse: {1: document}
floors:
  GetFloorStateRequest: {1: floor_id}
  FloorPerson: {1: id, 2: x, 3: y, 4: density}
  FloorCameraState: {1: camera_id, 2: is_working, 3: delay_seconds}
  FloorState: {1: floor_id, 2: status, 3: time, 4: count, 5: people, 6: cameras}
  GetFloorStateResponse: {1: state}
  ListFloorsRequest: {1: limit, 2: cursor}
  SiteFloor: {1: id, 2: name, 3: labels, 4: revision, 5: origin}
  ListFloorsResponse: {1: next_cursor, 2: floors}
  GetSiteFloorRequest: {1: floor_id}
  GetSiteFloorResponse: {1: floor}
  CreateFloorRequest: {1: floor}
  CreateFloorResponse: {1: floor}
  UpdateFloorRequest: {1: floor_id, 2: floor, 3: revision}
  UpdateFloorResponse: {1: floor}
  DeleteFloorRequest: {1: floor_id, 2: revision}
  DeleteFloorResponse: {}
  GetFloorPlanRequest: {1: floor_id}
  PlanImage: {1: left_m, 2: bottom_m, 3: width_m, 4: height_m, 5: uploaded_at}
  Outline: {1: corners}
  CameraCoverage: {1: camera_id, 2: outlines}
  FloorPlan: {1: image, 2: cameras}
  GetFloorPlanResponse: {1: plan}
  GetPlanImageRequest: {1: floor_id}
  GetPlanImageResponse: {1: document}
  UpdatePlanImageRequest: {1: floor_id, 2: image, 3: width_m, 4: left_m, 5: bottom_m}
  UpdatePlanImageResponse: {1: image}
  DeletePlanImageRequest: {1: floor_id}
  DeletePlanImageResponse: {}
recordings:
  StartRecordingRequest: {1: camera_id, 2: duration_seconds}
  CrossingAccuracy: {1: expected, 2: counted, 3: missed, 4: extra, 5: accuracy, 6: accuracy_interval}
  Recording: {1: id, 2: camera_id, 3: status, 4: started_by, 5: started_at, 6: ends_at,
    7: stop_cause, 8: expires_at, 9: duration_seconds, 10: size_megabytes, 11: lines,
    12: zones, 13: tally_status, 14: total, 15: outdated_reasons}
  StartRecordingResponse: {1: recording}
  ListRecordingsRequest: {1: camera_id, 2: running, 3: limit, 4: cursor}
  ListRecordingsResponse: {1: next_cursor, 2: recordings, 3: retention_days}
  GetRecordingRequest: {1: recording_id}
  GetRecordingResponse: {1: recording}
  StopRecordingRequest: {1: recording_id}
  StopRecordingResponse: {1: recording}
  DeleteRecordingRequest: {1: recording_id, 2: keep_report}
  DeleteRecordingResponse: {}
  GetRecordingFramesRequest: {1: recording_id, 2: time_seconds}
  TrackedPerson: {1: track, 2: body, 3: position}
  VideoFrame: {1: time, 2: jpeg_base64, 3: people}
  GetRecordingFramesResponse: {1: frames}
  ExportRecordingRequest: {1: recording_id}
  ExportRecordingResponse: {1: document}
accuracy:
  GetTimelineRequest: {1: recording_id}
  SampleFrames: {1: zone, 2: times}
  TallyCrossing: {1: time, 2: line, 3: direction}
  GetTimelineResponse: {1: first_frame_at, 2: frame_times, 3: sample_frames, 4: counted_crossings}
  GetTallyRequest: {1: recording_id}
  HeadSample: {1: time, 2: zone, 3: heads}
  Tally: {1: crossings, 2: lines, 3: until_seconds, 4: samples}
  SavedTally: {1: tally, 2: revision}
  GetTallyResponse: {1: tally}
  UpdateTallyRequest: {1: recording_id, 2: tally, 3: revision}
  UpdateTallyResponse: {1: tally}
  CompleteTallyRequest: {1: recording_id, 2: revision}
  LineAccuracy: {1: line, 2: direction, 3: score}
  CrossingDisagreement: {1: time, 2: line, 3: direction, 4: kind}
  SampleCounts: {1: time, 2: expected, 3: counted}
  ZoneAccuracy: {1: zone, 2: sample_count, 3: mean_expected, 4: mean_counted, 5: mean_absolute_error,
    6: bias, 7: samples}
  AccuracyReport: {1: recording_id, 2: camera_id, 3: model_version, 4: first_frame_at,
    5: tallied_seconds, 6: gap_seconds, 7: fps, 8: completed_at, 9: completed_by,
    10: tally_revision, 11: is_revised, 12: total, 13: lines, 14: disagreements, 15: zones,
    16: outdated_reasons}
  CompleteTallyResponse: {1: report}
  GetAccuracyReportRequest: {1: recording_id}
  GetAccuracyReportResponse: {1: report}
  FindImprovementRequest: {1: recording_id}
  Improvement: {1: recommended, 2: reason, 3: split_time, 4: before, 5: after, 6: lines,
    7: view, 8: threshold}
  FindImprovementResponse: {1: improvement}
  ApplyImprovementRequest: {1: recording_id}
  ApplyImprovementResponse: {1: camera}
