import { Button, Modal } from "@mantine/core";
import { CircleDot } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useApiMutation, useSite } from "../api/site";
import { ErrorNotice } from "../components/Notice";
import { formatNumber, formatSentence, formatTimestamp } from "../format";
import { getRecordingHref, getRecordingRoute, type Recording } from "./api";
import { formatAccuracy, formatFullTimestamp, formatVideoTime } from "./format";

export function RecordingRow({ recording }: { recording: Recording }) {
  const { timezone, canAdminister } = useSite();
  const [isDeleting, setIsDeleting] = useState(false);
  const { status, total, duration_seconds, size_megabytes } = recording;
  const stop = useApiMutation(
    (client) => client.sendRequest(`${getRecordingRoute(recording)}/stop`, { method: "POST" }),
    "recordings",
  );
  const sizeText =
    duration_seconds === null
      ? "No frames"
      : `${formatVideoTime(duration_seconds)}, ${formatNumber(size_megabytes ?? 0)} MB`;
  const videoText = {
    recording: `${sizeText} so far; ends ${formatTimestamp(recording.ends_at, timezone)}`,
    stored: `${sizeText}; kept until ${formatTimestamp(recording.expires_at, timezone)}`,
    deleted: "The video has been deleted",
  }[status];
  const canTally = canAdminister && status === "stored" && duration_seconds !== null;

  return (
    <li>
      <div className="grow">
        <h3>
          {formatFullTimestamp(recording.started_at, timezone)}{" "}
          <span className="muted small">by {recording.started_by}</span>
        </h3>
        <p className="muted small">
          {videoText}.{" "}
          {recording.stop_cause && formatSentence(`stopped early: ${recording.stop_cause}`)}
        </p>
        <ErrorNotice error={stop.error} />
      </div>
      {status === "recording" && (
        <span className="badge danger">
          <CircleDot size={14} /> Recording
        </span>
      )}
      {recording.outdated_reasons.length > 0 && <span className="badge warning">Out of date</span>}
      {total?.accuracy != null && <strong>{formatAccuracy(total)}</strong>}
      {total && (
        <Button component={Link} href={getRecordingHref(recording, "report")} variant="default">
          Report
        </Button>
      )}
      {canTally && recording.tally_status !== "complete" && (
        <Button component={Link} href={getRecordingHref(recording, "tally")}>
          {recording.tally_status === "draft" ? "Continue tally" : "Tally"}
        </Button>
      )}
      {canAdminister && status === "recording" && (
        <Button variant="default" loading={stop.isPending} onClick={() => stop.mutate()}>
          Stop
        </Button>
      )}
      {canAdminister && status !== "recording" && (
        <Button variant="default" onClick={() => setIsDeleting(true)}>
          Delete
        </Button>
      )}
      {isDeleting && <DeleteDialog recording={recording} onClose={() => setIsDeleting(false)} />}
    </li>
  );
}

function DeleteDialog({ recording, onClose }: { recording: Recording; onClose: () => void }) {
  const remove = useApiMutation(
    (client, keep_report: boolean) =>
      client
        .sendRequest(getRecordingRoute(recording), { method: "DELETE", query: { keep_report } })
        .then(onClose),
    "recordings",
  );
  return (
    <Modal opened onClose={onClose} title="Delete this recording?" size="md">
      <div className="stack">
        <p>Its video, tally and report cannot be restored.</p>
        <ErrorNotice error={remove.error} />
        <div className="row">
          <Button color="red" disabled={remove.isPending} onClick={() => remove.mutate(false)}>
            Delete everything
          </Button>
          {recording.total && recording.status === "stored" && (
            <Button
              variant="default"
              disabled={remove.isPending}
              onClick={() => remove.mutate(true)}
            >
              Delete only the video
            </Button>
          )}
        </div>
      </div>
    </Modal>
  );
}
