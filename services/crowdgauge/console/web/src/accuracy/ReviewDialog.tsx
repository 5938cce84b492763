import { Button, Loader, Modal } from "@mantine/core";
import { Link } from "wouter";
import { findDisplayName, getDisplayName } from "../api/site";
import type { Line } from "../api/types";
import { Boxes, Label, LineShape, ZoneShape } from "../camera/shapes";
import { type Size, toPixels } from "../camera/Viewport";
import { ErrorNotice } from "../components/Notice";
import { getRecordingHref, type Recording, type Timeline, useRecordingResource } from "./api";
import { formatVideoTime } from "./format";
import { Player } from "./Player";
import { usePlayer } from "./usePlayer";

const NEARBY_SECONDS = 3;

/** A moment of the video to show, such as one at which the tally and the counts disagree. */
export interface Moment {
  time: number;
  title: string;
  /** Drawn over the recorded lines, which are then dimmed. */
  proposedLines?: Line[];
}

interface Props {
  recording: Recording;
  moment: Moment;
}

export function ReviewDialog({ recording, moment, onClose }: Props & { onClose: () => void }) {
  const timeline = useRecordingResource<Timeline>(recording.id, "/timeline");
  return (
    <Modal opened onClose={onClose} title={moment.title} size="xl" className="review">
      <div tabIndex={-1} data-autofocus className="stack">
        <ErrorNotice error={timeline.error} />
        {timeline.isPending && <Loader mx="auto" aria-label="Loading" />}
        {timeline.data && <Review {...{ recording, moment }} timeline={timeline.data} />}
      </div>
    </Modal>
  );
}

const drawLines = (lines: readonly Line[], size: Size) =>
  lines.map((line) => (
    <LineShape key={line.id} line={line} text={getDisplayName(line)} size={size} />
  ));

function Review({ recording, moment, timeline }: Props & { timeline: Timeline }) {
  const player = usePlayer(recording, timeline.frame_times, moment.time);
  const people = player.frame?.people ?? [];
  const nearbyCrossings = timeline.counted_crossings
    .filter(({ time }) => Math.abs(time - player.time) <= NEARBY_SECONDS)
    .map(
      ({ time, line, direction }) =>
        `${findDisplayName(recording.lines, line)} ${direction} at ${formatVideoTime(time, 1)}`,
    );
  return (
    <>
      <Player player={player}>
        {(size) => (
          <svg aria-hidden>
            {recording.zones.map((zone) => (
              <ZoneShape key={zone.id} zone={zone} text="" size={size} />
            ))}
            <g className={moment.proposedLines && "dimmed"}>{drawLines(recording.lines, size)}</g>
            {drawLines(moment.proposedLines ?? [], size)}
            <Boxes people={people} size={size} />
            {people.map(({ track, body, position }) => {
              const [cx, cy] = toPixels(position, size);
              const [x, y] = toPixels([(body.left + body.right) / 2, body.top], size);
              return (
                <g key={track}>
                  <circle className="anchor" {...{ cx, cy }} r={3} />
                  <Label position={[x, y - 10]} size={size} text={String(track)} />
                </g>
              );
            })}
          </svg>
        )}
      </Player>
      <p className="muted small">
        Counted within {NEARBY_SECONDS} s: {nearbyCrossings.join("; ") || "no crossing"}.
      </p>
      <div className="row">
        <Button
          variant="default"
          onClick={() => {
            player.seekToTime(moment.time - NEARBY_SECONDS);
            player.setIsPlaying(true);
          }}
        >
          Play from {NEARBY_SECONDS} s before
        </Button>
        <Button
          component={Link}
          href={`${getRecordingHref(recording, "tally")}/${moment.time}`}
          variant="default"
        >
          Revise the tally here
        </Button>
      </div>
    </>
  );
}
