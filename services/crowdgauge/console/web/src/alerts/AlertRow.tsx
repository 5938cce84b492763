import { Button } from "@mantine/core";
import { Cctv, Check, Info, OctagonAlert, TriangleAlert } from "lucide-react";
import { Link } from "wouter";
import { encodePath } from "../api/client";
import { findDisplayName, useSite } from "../api/site";
import type { Alert } from "../api/types";
import { ErrorNotice } from "../components/Notice";
import { formatDuration, formatTimestamp } from "../format";
import { formatAlertTarget, formatAlertValue, formatThreshold, getPeakLabel } from "./describe";
import { useAcknowledgement } from "./queries";

const MAX_CAMERA_LINKS = 3;

export const SEVERITIES = {
  critical: { rank: 0, label: "Critical", variant: "danger", Icon: OctagonAlert },
  warning: { rank: 1, label: "Warning", variant: "warning", Icon: TriangleAlert },
  info: { rank: 2, label: "Info", variant: "neutral", Icon: Info },
};

export function SeverityBadge({ severity }: { severity: Alert["severity"] }) {
  const { label, variant, Icon } = SEVERITIES[severity];
  return (
    <span className={`badge severity ${variant}`}>
      <Icon size={14} /> {label}
    </span>
  );
}

export function AlertRow({ alert }: { alert: Alert }) {
  const site = useSite();
  const acknowledge = useAcknowledgement(alert);
  const peak = formatAlertValue(alert, alert.peak);
  const facts = [
    `fired ${formatTimestamp(alert.fired_at, site.timezone)}`,
    alert.detail || formatThreshold(alert) || formatAlertValue(alert, alert.value),
    peak && `${getPeakLabel(alert).toLowerCase()} ${peak}`,
    alert.duration_seconds === null
      ? "open"
      : `cleared after ${formatDuration(alert.duration_seconds)}`,
  ];
  return (
    <li>
      <SeverityBadge severity={alert.severity} />
      <div className="grow">
        <Link href={encodePath`/alerts/${alert.id}`}>
          <b>{findDisplayName(site.rules, alert.rule_id)}</b>
        </Link>
        <p className="muted small">
          {[formatAlertTarget(site, alert), ...facts].filter(Boolean).join(" · ")}
        </p>
        <p className="row small">
          {alert.camera_ids.slice(0, MAX_CAMERA_LINKS).map((id) => (
            <Link key={id} href={encodePath`/cameras/${id}`} className="camera-link">
              <Cctv size={14} /> {findDisplayName(site.cameras, id)}
            </Link>
          ))}
          {alert.camera_ids.length > MAX_CAMERA_LINKS && (
            <Link href={encodePath`/alerts/${alert.id}`}>
              and {alert.camera_ids.length - MAX_CAMERA_LINKS} more
            </Link>
          )}
        </p>
        {alert.note && <p className="note small">{alert.note}</p>}
        <ErrorNotice error={acknowledge.error} />
      </div>
      {alert.acknowledged_at ? (
        <span className="acknowledged muted small">
          <Check size={15} /> Acknowledged by {alert.acknowledged_by}
        </span>
      ) : (
        site.canOperate && (
          <Button
            variant="default"
            loading={acknowledge.isPending}
            onClick={() => acknowledge.mutate("")}
          >
            Acknowledge
          </Button>
        )
      )}
    </li>
  );
}
