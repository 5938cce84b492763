import { Button, Loader, Tabs } from "@mantine/core";
import { useState } from "react";
import { ApiError } from "../api/client";
import { findDisplayName, getDisplayName } from "../api/site";
import type { Camera, Schemas } from "../api/types";
import { Heading } from "../components/Heading";
import { ErrorNotice, formatError, Notice } from "../components/Notice";
import { getAccuracyHref, type Recording, type Timeline, useRecordingResource } from "./api";
import { CrossingTally } from "./CrossingTally";
import { FinishDialog } from "./FinishDialog";
import { HeadTally } from "./HeadTally";
import { useTallyDraft } from "./useTallyDraft";

interface PageProps {
  camera: Camera;
  recordingId: string;
  /** Where the player starts. Default: as far as the tally has come. */
  startTime?: number;
}

export function TallyPage({ recordingId, ...props }: PageProps) {
  const recording = useRecordingResource<Recording>(recordingId);
  const timeline = useRecordingResource<Timeline>(recordingId, "/timeline");
  const saved = useRecordingResource<Schemas["SavedTally"]>(recordingId, "/tally");
  if (recording.data && timeline.data && saved.data) {
    return (
      <TallyEditor
        {...props}
        recording={recording.data}
        timeline={timeline.data}
        saved={saved.data}
      />
    );
  }
  const error = recording.error ?? timeline.error ?? saved.error;
  return error ? <ErrorNotice error={error} /> : <Loader mx="auto" aria-label="Loading" />;
}

interface EditorProps extends Omit<PageProps, "recordingId"> {
  recording: Recording;
  timeline: Timeline;
  saved: Schemas["SavedTally"];
}

function TallyEditor({ camera, recording, timeline, saved, startTime }: EditorProps) {
  const draft = useTallyDraft(recording, saved);
  // -1 is the lines. Any other value is an index of `sample_frames`.
  const [task, setTask] = useState(recording.lines.length ? -1 : 0);
  const [isFinishing, setIsFinishing] = useState(false);
  const sampleFrames = timeline.sample_frames[task];
  const countSamples = (zone: string | null) =>
    draft.tally.samples.filter((sample) => (sample.zone ?? null) === zone).length;
  // The whole view is optional, so the last zone leads to the report.
  const showNextTask = () =>
    task + 1 < recording.zones.length ? setTask(task + 1) : setIsFinishing(true);

  return (
    <>
      <Heading
        title={`Tally of ${getDisplayName(camera)}`}
        back={{ href: getAccuracyHref(camera.id), label: "Accuracy" }}
      >
        <span className="muted small">{draft.isSaved ? "Saved" : "Not saved yet"}</span>
        <Button onClick={() => setIsFinishing(true)}>Finish tally</Button>
      </Heading>
      {draft.error && (
        <Notice variant="danger">
          {draft.error instanceof ApiError && draft.error.reason === "stale"
            ? "This tally was changed in another tab, so marks made here are not saved. Reload the page."
            : `Your latest marks are not saved yet. ${formatError(draft.error)}`}
        </Notice>
      )}
      <Tabs
        value={String(task)}
        onChange={(value) => {
          setTask(Number(value));
          // Space and the arrow keys must reach the player.
          (document.activeElement as HTMLElement | null)?.blur();
        }}
        activateTabWithKeyboard={false}
      >
        <Tabs.List>
          {recording.lines.length > 0 && <Tabs.Tab value="-1">Crossings</Tabs.Tab>}
          {timeline.sample_frames.map(({ zone, times }, index) => (
            <Tabs.Tab key={zone} value={String(index)}>
              {zone ? findDisplayName(recording.zones, zone) : "Whole view"}{" "}
              <span className="muted">
                {countSamples(zone)}/{times.length}
              </span>
            </Tabs.Tab>
          ))}
        </Tabs.List>
      </Tabs>
      {sampleFrames ? (
        <HeadTally
          key={task}
          {...{ recording, timeline, draft, sampleFrames }}
          onDone={showNextTask}
        />
      ) : (
        <CrossingTally {...{ recording, timeline, draft, startTime }} />
      )}
      {isFinishing && (
        <FinishDialog
          {...{ recording, draft }}
          durationSeconds={timeline.frame_times.at(-1) ?? 0}
          onClose={() => setIsFinishing(false)}
        />
      )}
    </>
  );
}
