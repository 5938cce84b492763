import type { Site } from "../api/site";
import type { Alert } from "../api/types";
import { formatTarget, RULE_KINDS } from "../setup/rules";

export const formatAlertTarget = (site: Site, alert: Alert) =>
  formatTarget(site, {
    camera: alert.camera_id,
    space: alert.space_id,
    zone: alert.zone_id,
    line: alert.line_id,
  });

/** Formats a value in the alert's unit. Returns null if it is unknown, or has no unit. */
export const formatAlertValue = (alert: Alert, value: number | null) =>
  (value !== null && RULE_KINDS[alert.kind].formatValue(value)) || null;

export function formatThreshold(alert: Alert) {
  const threshold = formatAlertValue(alert, alert.threshold);
  return threshold && `${alert.comparison} ${threshold}`;
}

export const getPeakLabel = (alert: Alert) => (alert.comparison === "below" ? "Lowest" : "Peak");
