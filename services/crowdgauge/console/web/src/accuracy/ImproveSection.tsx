import { Button } from "@mantine/core";
import { Download, Sparkles } from "lucide-react";
import { getDisplayName, useApiMutation } from "../api/site";
import type { Camera, Point, Schemas } from "../api/types";
import { ErrorNotice, Notice } from "../components/Notice";
import { formatSentence } from "../format";
import { getRecordingRoute, LONG_TIMEOUT_MS, type Recording } from "./api";
import { formatVideoTime } from "./format";
import { ScoreTable } from "./ReportTables";
import type { Moment } from "./ReviewDialog";

const formatPoint = (point: Point) => `[${point.join(", ")}]`;

interface Props {
  camera: Camera;
  recording: Recording;
  onWatch: (moment: Moment) => void;
}

export function ImproveSection({ camera, recording, onWatch }: Props) {
  const route = getRecordingRoute(recording);
  const search = useApiMutation(
    (client) =>
      client.fetchJson<Schemas["Improvement"]>(`${route}/improvement`, {
        method: "POST",
        timeoutMs: LONG_TIMEOUT_MS,
      }),
    "recordings",
  );
  const apply = useApiMutation((client) =>
    client.sendRequest(`${route}/improvement/apply`, { method: "POST" }),
  );
  const download = useApiMutation(
    (client) =>
      client.downloadFile(`recording-${recording.id}.zip`, `${route}/export.zip`, {
        timeoutMs: LONG_TIMEOUT_MS,
      }),
    "recordings",
  );
  const improvement = search.data;
  const changes = improvement?.recommended && [
    ...improvement.lines.map(
      (line) =>
        `Line ${getDisplayName(line)}: start ${formatPoint(line.start)}, end ${formatPoint(line.end)}`,
    ),
    ...(improvement.view ? [`view: ${improvement.view}`] : []),
    ...(improvement.threshold ? [`threshold: ${improvement.threshold}`] : []),
  ];

  return (
    <section aria-label="Improve" className="screen-only">
      <h2>Improve</h2>
      <div className="card stack">
        <p className="muted">
          Try other line positions and settings against this tally, or export the video with your
          marks to train a model for this camera with <code>crowdgauge adapt</code>. The export is
          neither blurred nor encrypted.
        </p>
        <div className="row">
          <Button
            leftSection={<Sparkles size={16} />}
            variant="default"
            loading={search.isPending}
            onClick={() => search.mutate()}
          >
            Find better settings
          </Button>
          <Button
            leftSection={<Download size={16} />}
            variant="default"
            loading={download.isPending}
            onClick={() => download.mutate()}
          >
            Export recording
          </Button>
        </div>
        <ErrorNotice error={search.error ?? download.error ?? apply.error} />
        {improvement && (
          <Notice variant={changes ? "success" : "neutral"}>
            {formatSentence(improvement.reason)}
          </Notice>
        )}
        {improvement && changes && (
          <>
            <ul>
              {changes.map((change) => (
                <li key={change}>{change}</li>
              ))}
            </ul>
            {improvement.lines.length > 0 && (
              <div>
                <Button
                  variant="default"
                  size="xs"
                  onClick={() =>
                    onWatch({ time: 0, title: "Proposed lines", proposedLines: improvement.lines })
                  }
                >
                  Show on the video
                </Button>
              </div>
            )}
            <ScoreTable
              title={`After ${formatVideoTime(improvement.split_time)}`}
              rows={[
                ["As recorded", improvement.before],
                ["Proposed", improvement.after],
              ]}
            />
            {camera.origin === "file" ? (
              <p>This camera is defined in the site file. Make these changes there.</p>
            ) : apply.isSuccess ? (
              <p>Applied. Make a new recording to get a report for these settings.</p>
            ) : (
              <div>
                <Button loading={apply.isPending} onClick={() => apply.mutate()}>
                  Apply to the camera
                </Button>
              </div>
            )}
          </>
        )}
      </div>
    </section>
  );
}
