import { Button, Loader, NativeSelect } from "@mantine/core";
import { ClipboardCheck } from "lucide-react";
import { useState } from "react";
import { encodePath } from "../api/client";
import { getDisplayName, useApiMutation, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { Heading } from "../components/Heading";
import { EmptyState, ErrorNotice, Notice } from "../components/Notice";
import { formatDuration } from "../format";
import { useRecordings } from "./api";
import { RecordingRow } from "./RecordingRow";

const DURATION_OPTIONS = [1, 2, 5, 10, 20, 30].map((minutes) => ({
  value: String(60 * minutes),
  label: `${minutes} min`,
}));

export function AccuracyPage({ camera }: { camera: Camera }) {
  const { canAdminister } = useSite();
  const { data, error } = useRecordings({ camera_id: camera.id });
  const isRecording = data?.recordings.some(({ status }) => status === "recording");
  return (
    <>
      <Heading
        title={`Accuracy of ${getDisplayName(camera)}`}
        back={{ href: encodePath`/cameras/${camera.id}`, label: getDisplayName(camera) }}
      />
      <ErrorNotice error={error} />
      {!data && !error && <Loader mx="auto" aria-label="Loading" />}
      {canAdminister && data?.retention_days === null && (
        <Notice>
          Recordings are off, so no frame is stored. To allow them, start the service with{" "}
          <code>--media-dir</code>.
        </Notice>
      )}
      {canAdminister && data?.retention_days && !isRecording && (
        <StartForm camera={camera} retentionDays={data.retention_days} />
      )}
      {data && (
        <section aria-label="Recordings">
          <h2>Recordings</h2>
          {data.recordings.length ? (
            <ul className="card flush rows">
              {data.recordings.map((recording) => (
                <RecordingRow key={recording.id} recording={recording} />
              ))}
            </ul>
          ) : (
            <div className="card">
              <EmptyState Icon={ClipboardCheck} title="This camera has not been checked">
                An admin records a few minutes and tallies the people in them. The report compares
                that tally with what was counted.
              </EmptyState>
            </div>
          )}
        </section>
      )}
    </>
  );
}

function StartForm({ camera, retentionDays }: { camera: Camera; retentionDays: number }) {
  const [durationSeconds, setDurationSeconds] = useState("300");
  const start = useApiMutation(
    (client) =>
      client.sendRequest(encodePath`cameras/${camera.id}/recordings`, {
        method: "POST",
        query: { duration_seconds: durationSeconds },
      }),
    "recordings",
  );
  return (
    <section className="card stack" aria-label="New recording">
      <h2>New recording</h2>
      <p className="muted">
        The video is not blurred. It is encrypted, only admins can watch it, and it is deleted after{" "}
        {formatDuration(retentionDays * 86_400)}. Everyone who can see this camera is told while it
        records.
      </p>
      <div className="row">
        <NativeSelect
          aria-label="Duration"
          data={DURATION_OPTIONS}
          value={durationSeconds}
          onChange={(event) => setDurationSeconds(event.target.value)}
        />
        <Button loading={start.isPending} onClick={() => start.mutate()}>
          Start recording
        </Button>
      </div>
      <ErrorNotice error={start.error} />
    </section>
  );
}
