import { Button, Loader } from "@mantine/core";
import { Printer } from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { getDisplayName, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { Heading } from "../components/Heading";
import { ErrorNotice, Notice } from "../components/Notice";
import { formatNumber } from "../format";
import {
  getAccuracyHref,
  getRecordingHref,
  type Recording,
  type Report,
  useRecordingResource,
} from "./api";
import { formatAccuracy, formatFullTimestamp, formatInterval, formatVideoTime } from "./format";
import { ImproveSection } from "./ImproveSection";
import { DisagreementSection, LineSection, ZoneSection } from "./ReportTables";
import { type Moment, ReviewDialog } from "./ReviewDialog";

export function ReportPage({ camera, recordingId }: { camera: Camera; recordingId: string }) {
  const site = useSite();
  const [moment, setMoment] = useState<Moment | null>(null);
  const { data: recording, error } = useRecordingResource<Recording>(recordingId);
  const { data: report, refetch, ...query } = useRecordingResource<Report>(recordingId, "/report");
  // biome-ignore lint/correctness/useExhaustiveDependencies: an edit may outdate the report.
  useEffect(() => void refetch({ cancelRefetch: false }), [refetch, camera.revision]);
  if (!(recording && report)) {
    const loadError = error ?? query.error;
    return loadError ? (
      <ErrorNotice error={loadError} />
    ) : (
      <Loader mx="auto" aria-label="Loading" />
    );
  }
  const canWatch = site.canAdminister && recording.status === "stored";
  const formatTime = (time: string) => formatFullTimestamp(time, site.timezone);
  const gapText = report.gap_seconds
    ? `, of which ${formatVideoTime(report.gap_seconds)} has no frames`
    : "";
  const facts = {
    Site: site.name || site.id,
    Recorded: `${formatTime(report.first_frame_at)}, at ${formatNumber(report.fps, 1)} fps`,
    ...(report.lines.length && { Tallied: formatVideoTime(report.tallied_seconds) + gapText }),
    "Tally by": `${report.completed_by}, ${formatTime(report.completed_at)}`,
    Counts: report.is_revised ? "Seen before the tally was revised" : "Hidden during the tally",
    Model: report.model_version,
    Recording: recording.id,
    Video: `${recording.status === "deleted" ? "Deleted" : "Kept until"} ${formatTime(recording.expires_at)}`,
  };

  return (
    <div className="accuracy-report">
      <Heading
        title={`Accuracy report: ${getDisplayName(camera)}`}
        back={{ href: getAccuracyHref(camera.id), label: "Accuracy" }}
      >
        {canWatch && (
          <Button component={Link} href={getRecordingHref(recording, "tally")} variant="default">
            Revise tally
          </Button>
        )}
        <Button leftSection={<Printer size={16} />} onClick={() => window.print()}>
          Print
        </Button>
      </Heading>
      {report.outdated_reasons.length > 0 && (
        <Notice variant="warning">
          <strong>Out of date.</strong> Since the recording, {report.outdated_reasons.join("; ")}.
        </Notice>
      )}
      <div className="card report-summary">
        {report.total.accuracy !== null && (
          <p className="reading">
            <b>{formatAccuracy(report.total)}</b> crossing accuracy
            <span className="muted small">95% interval: {formatInterval(report.total)}</span>
          </p>
        )}
        <dl>
          {Object.entries(facts).map(([name, value]) => (
            <div key={name}>
              <dt className="muted small">{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
        </dl>
      </div>
      {report.lines.length > 0 && <LineSection {...{ recording, report }} />}
      {report.zones.length > 0 && <ZoneSection {...{ recording, report }} />}
      <DisagreementSection {...{ recording, report }} onWatch={canWatch ? setMoment : undefined} />
      {canWatch && <ImproveSection {...{ camera, recording }} onWatch={setMoment} />}
      <div className="signatures">
        <span>Installer: name, date and signature</span>
        <span>Accepted by: name, date and signature</span>
      </div>
      {moment && <ReviewDialog {...{ recording, moment }} onClose={() => setMoment(null)} />}
    </div>
  );
}
