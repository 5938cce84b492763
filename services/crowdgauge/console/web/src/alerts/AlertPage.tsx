import { Button, Loader, Textarea } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { BellOff, Cctv, Clapperboard } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { encodePath, useApiClient } from "../api/client";
import { findDisplayName, useSite } from "../api/site";
import type { Alert } from "../api/types";
import { Heading } from "../components/Heading";
import { EmptyState, ErrorNotice, formatError } from "../components/Notice";
import { formatDuration, formatPreciseTimestamp, formatSentence } from "../format";
import { AlertChart } from "./AlertChart";
import { SeverityBadge } from "./AlertRow";
import { formatAlertTarget, formatAlertValue, formatThreshold, getPeakLabel } from "./describe";
import { ALERT_POLL_MS, useAcknowledgement } from "./queries";
import { Snapshots } from "./Snapshots";

const MAX_NOTE_LENGTH = 1000;

export function AlertPage({ alertId }: { alertId: string }) {
  const site = useSite();
  const client = useApiClient();
  const { data: alert, error } = useQuery({
    queryKey: ["alerts", "one", alertId],
    queryFn: ({ signal }) => client.fetchJson<Alert>(encodePath`alerts/${alertId}`, { signal }),
    refetchInterval: ALERT_POLL_MS,
  });
  if (!alert) {
    return error ? (
      <EmptyState Icon={BellOff} title="The alert cannot be read">
        {formatError(error)} <Link href="/alerts">Go to the alerts.</Link>
      </EmptyState>
    ) : (
      <Loader mx="auto" mt="xl" aria-label="Loading" />
    );
  }
  return (
    <>
      <Heading
        title={findDisplayName(site.rules, alert.rule_id)}
        back={{ href: "/alerts", label: "Alerts" }}
        note={formatAlertTarget(site, alert)}
      >
        <SeverityBadge severity={alert.severity} />
      </Heading>
      <ErrorNotice error={error} />
      <div className="split alert-details">
        <div className="stack">
          <AlertChart alert={alert} />
          <Snapshots alert={alert} />
        </div>
        <div className="stack">
          <Facts alert={alert} />
          <Acknowledgement alert={alert} />
          <Cameras alert={alert} />
        </div>
      </div>
    </>
  );
}

function Facts({ alert }: { alert: Alert }) {
  const { timezone } = useSite();
  const formatTime = (time: string | null) => time && formatPreciseTimestamp(time, timezone);
  const measurements = [
    ["Threshold", formatThreshold(alert)],
    ["At firing", formatAlertValue(alert, alert.value)],
    [getPeakLabel(alert), formatAlertValue(alert, alert.peak)],
    [`${getPeakLabel(alert)} at`, formatTime(alert.peak_at)],
  ];
  const facts = [
    ...(alert.kind === "camera"
      ? [["Cause", alert.detail && formatSentence(alert.detail)]]
      : measurements),
    ["Fired", formatTime(alert.fired_at)],
    ["Cleared", formatTime(alert.cleared_at) ?? "Still open"],
    ...(alert.duration_seconds === null
      ? []
      : [["Duration", formatDuration(alert.duration_seconds)]]),
  ];
  return (
    <section className="card tile" aria-label="Facts">
      {facts.map(([label, value]) => (
        <p key={label} className="title">
          <span className="muted">{label}</span> {value || "Unknown"}
        </p>
      ))}
    </section>
  );
}

function Acknowledgement({ alert }: { alert: Alert }) {
  const site = useSite();
  const [note, setNote] = useState("");
  const acknowledge = useAcknowledgement(alert);
  const canAddNote = !alert.note && alert.acknowledged_by === site.key.id;
  // A note that is being typed stays visible if someone else acknowledges first.
  const hasUnsavedNote = !!note.trim() && note.trim() !== alert.note;
  return (
    <section className="card stack" aria-label="Acknowledgement">
      <p>
        {alert.acknowledged_at
          ? `Acknowledged by ${alert.acknowledged_by}, ${formatPreciseTimestamp(alert.acknowledged_at, site.timezone)}`
          : "Not acknowledged"}
      </p>
      {alert.note && <p className="note">{alert.note}</p>}
      {site.canOperate && (!alert.acknowledged_at || canAddNote || hasUnsavedNote) && (
        <>
          <Textarea
            label="Note"
            rows={3}
            maxLength={MAX_NOTE_LENGTH}
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
          <ErrorNotice error={acknowledge.error} />
          <Button
            disabled={!!alert.acknowledged_at && !note.trim()}
            loading={acknowledge.isPending}
            onClick={() => acknowledge.mutate(note)}
          >
            {alert.acknowledged_at ? "Add the note" : "Acknowledge"}
          </Button>
        </>
      )}
    </section>
  );
}

function Cameras({ alert }: { alert: Alert }) {
  const { cameras } = useSite();
  if (!alert.camera_ids.length) return null;
  return (
    <section className="card tile" aria-label="Cameras">
      {alert.camera_ids.map((id) => {
        const playbackUrl = alert.playback_links.find(({ camera_id }) => camera_id === id)?.url;
        return (
          <p key={id} className="title">
            <Link href={encodePath`/cameras/${id}`} className="camera-link">
              <Cctv size={15} /> {findDisplayName(cameras, id)}
            </Link>
            {playbackUrl && (
              <a href={playbackUrl} target="_blank" rel="noreferrer" className="icon-label">
                <Clapperboard size={15} /> Recording
              </a>
            )}
          </p>
        );
      })}
    </section>
  );
}
