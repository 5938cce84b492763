import { Button } from "@mantine/core";
import { BellOff } from "lucide-react";
import { memo, useState } from "react";
import { AlertRow, SEVERITIES } from "../alerts/AlertRow";
import { useActiveAlerts } from "../alerts/queries";
import type { Alert } from "../api/types";

const COLLAPSED_ALERT_COUNT = 5;

/** Unacknowledged alerts come first: those that are open, then those that have cleared. */
const getSortRank = (alert: Alert) =>
  SEVERITIES[alert.severity].rank + (alert.acknowledged_at ? 6 : alert.cleared_at ? 3 : 0);

/** Active alerts, most urgent first. With `cameraId`, renders nothing if that camera has none. */
export const AlertList = memo(({ cameraId }: { cameraId?: string }) => {
  const { data, isError } = useActiveAlerts();
  const [isExpanded, setIsExpanded] = useState(false);
  const alerts = (data ?? [])
    .filter((alert) => !cameraId || alert.camera_ids.includes(cameraId))
    .sort((first, second) => getSortRank(first) - getSortRank(second));
  if (cameraId && !alerts.length) return null;
  return (
    <section aria-labelledby="alerts">
      <h2>
        <span id="alerts">Open alerts</span>
        {alerts.some((alert) => alert.cleared_at) && (
          <small>and critical ones that cleared unacknowledged</small>
        )}
        {isError && alerts.length > 0 && <small>as last heard</small>}
      </h2>
      <ul className="card rows">
        {alerts.slice(0, isExpanded ? undefined : COLLAPSED_ALERT_COUNT).map((alert) => (
          <AlertRow key={alert.id} alert={alert} />
        ))}
        {!alerts.length && (
          <li className="muted">
            <BellOff size={18} />
            {isError
              ? "Unknown: the alerts cannot be read."
              : data
                ? "No alert is open."
                : "Loading…"}
          </li>
        )}
        {alerts.length > COLLAPSED_ALERT_COUNT && (
          <li>
            <Button variant="subtle" size="compact-sm" onClick={() => setIsExpanded(!isExpanded)}>
              {isExpanded ? "Show fewer" : `Show all ${alerts.length}`}
            </Button>
          </li>
        )}
      </ul>
    </section>
  );
});
