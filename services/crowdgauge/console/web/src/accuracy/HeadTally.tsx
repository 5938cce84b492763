import { Button } from "@mantine/core";
import { type MouseEvent, useState } from "react";
import type { Point, Schemas } from "../api/types";
import { ZoneShape } from "../camera/shapes";
import { type Size, toPixels } from "../camera/Viewport";
import { ErrorNotice } from "../components/Notice";
import { formatCount } from "../format";
import type { Recording, Timeline } from "./api";
import { formatVideoTime } from "./format";
import { RecordedView } from "./Player";
import { usePlayer } from "./usePlayer";
import type { TallyDraft } from "./useTallyDraft";

const MARK_RADIUS_PX = 6;

interface Props {
  recording: Recording;
  timeline: Timeline;
  draft: TallyDraft;
  sampleFrames: Schemas["SampleFrames"];
  onDone: () => void;
}

/** Asks for the heads in each of the sampled frames of one zone, or of the whole view. */
export function HeadTally({ recording, timeline, draft, sampleFrames, onDone }: Props) {
  const { zone: zoneId, times } = sampleFrames;
  const zone = recording.zones.find(({ id }) => id === zoneId);
  const findSample = (time?: number) =>
    draft.tally.samples.find((sample) => (sample.zone ?? null) === zoneId && sample.time === time);
  const [position, setPosition] = useState(() =>
    Math.max(
      0,
      times.findLastIndex((time) => findSample(time)),
    ),
  );
  const time = times[position] ?? 0;
  const player = usePlayer(recording, timeline.frame_times, time);
  const sample = findSample(time);
  const heads = sample?.heads ?? [];

  const saveHeads = (newHeads: Point[]) =>
    draft.updateTally(({ samples }) => ({
      samples: [
        ...samples.filter((other) => other !== sample),
        { time, zone: zoneId, heads: newHeads },
      ],
    }));
  const toggleHead = ({ nativeEvent: { offsetX, offsetY } }: MouseEvent, size: Size) => {
    const otherHeads = heads.filter((head) => {
      const [x, y] = toPixels(head, size);
      return Math.hypot(x - offsetX, y - offsetY) > MARK_RADIUS_PX;
    });
    const toFraction = (pixels: number, extent: number) =>
      Number(Math.max(0, Math.min(1, pixels / extent)).toFixed(4));
    const head: Point = [toFraction(offsetX, size[0]), toFraction(offsetY, size[1])];
    saveHeads(otherHeads.length < heads.length ? otherHeads : [...heads, head]);
  };
  const showSample = (newPosition: number) => {
    const newTime = times[newPosition];
    if (newTime === undefined) return onDone();
    setPosition(newPosition);
    player.seekToTime(newTime);
  };

  return (
    <div className="split">
      <div className="stack">
        <div className="card flush player" aria-busy={!player.isReady}>
          <RecordedView player={player}>
            {(size) => (
              <>
                <svg aria-hidden>
                  {zone && <ZoneShape zone={zone} text="" size={size} />}
                  {heads.map((head) => {
                    const [cx, cy] = toPixels(head, size);
                    return (
                      <circle
                        key={head.join()}
                        className="head"
                        {...{ cx, cy }}
                        r={MARK_RADIUS_PX}
                      />
                    );
                  })}
                </svg>
                <button
                  type="button"
                  className="pointer-surface heads"
                  aria-label="Mark a head"
                  tabIndex={-1}
                  disabled={!player.isReady}
                  onClick={(event) => event.detail > 0 && toggleHead(event, size)}
                />
              </>
            )}
          </RecordedView>
        </div>
        <ErrorNotice error={player.error} />
      </div>
      <section className="card stack" aria-label="Sample">
        <h2>
          Frame {position + 1} of {times.length}
          <small>{formatVideoTime(time, 1)}</small>
        </h2>
        <p className="muted">
          {zone
            ? "Click the head of everyone whose feet are in the zone, or whose head is in an overhead view."
            : "Click the head of everyone in the frame."}{" "}
          Click a mark to remove it.
        </p>
        <p role="status">
          <strong>{formatCount(heads.length, "head")}</strong> marked
        </p>
        <div className="columns">
          <Button variant="default" disabled={!position} onClick={() => showSample(position - 1)}>
            Back
          </Button>
          <Button
            disabled={!player.isReady}
            onClick={() => {
              if (!sample) saveHeads([]);
              showSample(position + 1);
            }}
          >
            {heads.length ? "Next" : "Nobody; next"}
          </Button>
        </div>
      </section>
    </div>
  );
}
