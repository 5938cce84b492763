import { ActionIcon, Button, Kbd } from "@mantine/core";
import { X } from "lucide-react";
import { useEffect, useState } from "react";
import { findDisplayName, getDisplayName } from "../api/site";
import { LineShape } from "../camera/shapes";
import type { Recording, TallyCrossing, Timeline } from "./api";
import { formatVideoTime } from "./format";
import { Player, preventFocus, useShortcuts } from "./Player";
import { usePlayer } from "./usePlayer";
import type { TallyDraft } from "./useTallyDraft";

const DIRECTIONS = [
  { direction: "in", label: "In", key: "I" },
  { direction: "out", label: "Out", key: "O" },
] as const;
const PROGRESS_SAVE_SECONDS = 5;
const LISTED_MARK_COUNT = 6;

interface Props {
  recording: Recording;
  timeline: Timeline;
  draft: TallyDraft;
  startTime?: number;
}

export function CrossingTally({ recording, timeline, draft, startTime }: Props) {
  const { tally, updateTally } = draft;
  const player = usePlayer(recording, timeline.frame_times, startTime ?? tally.until_seconds ?? 0);
  const [lineId, setLineId] = useState(
    tally.crossings.at(-1)?.line ?? recording.lines[0]?.id ?? "",
  );
  const { time, isPlaying } = player;

  const unsavedSeconds = time - (tally.until_seconds ?? Number.POSITIVE_INFINITY);
  const isProgressDue = unsavedSeconds > (isPlaying ? PROGRESS_SAVE_SECONDS : 0);
  useEffect(() => {
    if (isProgressDue) updateTally(() => ({ until_seconds: time }));
  }, [isProgressDue, time, updateTally]);

  const addMark = (line: string, direction: TallyCrossing["direction"]) => {
    const mark = { time: player.frame?.time ?? time, line, direction };
    setLineId(line);
    updateTally(({ crossings }) => ({ crossings: [...crossings, mark] }));
  };
  const removeMark = (mark?: TallyCrossing) =>
    updateTally(({ crossings }) => ({ crossings: crossings.filter((other) => other !== mark) }));
  useShortcuts({
    i: () => addMark(lineId, "in"),
    o: () => addMark(lineId, "out"),
    backspace: () => removeMark(tally.crossings.at(-1)),
    ...Object.fromEntries(recording.lines.map(({ id }, index) => [index + 1, () => setLineId(id)])),
  });

  const nearbyMarks = tally.crossings
    .map((mark, index) => ({ mark, index }))
    .filter(({ mark }) => mark.time <= time + PROGRESS_SAVE_SECONDS)
    .sort((first, second) => second.mark.time - first.mark.time || second.index - first.index)
    .slice(0, LISTED_MARK_COUNT);

  return (
    <div className="split">
      <Player player={player}>
        {(size) => (
          <svg aria-hidden>
            {recording.lines.map((line) => (
              <g key={line.id} className={line.id === lineId ? undefined : "dimmed"}>
                <LineShape line={line} text={getDisplayName(line)} size={size} />
              </g>
            ))}
          </svg>
        )}
      </Player>
      <div className="stack">
        {recording.lines.map((line, index) => (
          <section
            key={line.id}
            className="card stack tally-line"
            aria-label={getDisplayName(line)}
            aria-current={line.id === lineId}
          >
            <div className="title">
              <h3>{getDisplayName(line)}</h3>
              {recording.lines.length > 1 && index < 9 && <Kbd>{index + 1}</Kbd>}
            </div>
            <div className="columns">
              {DIRECTIONS.map(({ direction, label, key }) => (
                <Button
                  key={direction}
                  size="md"
                  px="xs"
                  variant={line.id === lineId ? "filled" : "default"}
                  rightSection={line.id === lineId && <Kbd aria-hidden>{key}</Kbd>}
                  onMouseDown={preventFocus}
                  onClick={() => addMark(line.id, direction)}
                >
                  {label}{" "}
                  {
                    tally.crossings.filter(
                      (mark) => mark.line === line.id && mark.direction === direction,
                    ).length
                  }
                </Button>
              ))}
            </div>
          </section>
        ))}
        <section className="card stack" aria-label="Marks">
          <h3>Your latest marks here</h3>
          {!nearbyMarks.length && (
            <p className="muted small">
              Mark each person as their feet cross the line, or their head in an overhead view.
            </p>
          )}
          <ul className="marks">
            {nearbyMarks.map(({ mark, index }) => (
              <li key={index}>
                <Button
                  variant="subtle"
                  size="compact-sm"
                  onMouseDown={preventFocus}
                  onClick={() => player.seekToTime(mark.time)}
                >
                  {formatVideoTime(mark.time, 1)}
                </Button>
                <span className="grow">
                  {findDisplayName(recording.lines, mark.line)}, {mark.direction}
                </span>
                <ActionIcon
                  variant="subtle"
                  color="gray"
                  aria-label={`Remove the mark at ${formatVideoTime(mark.time, 1)}`}
                  onClick={() => removeMark(mark)}
                >
                  <X size={15} />
                </ActionIcon>
              </li>
            ))}
          </ul>
        </section>
        <p className="muted small shortcuts">
          <Kbd>Space</Kbd> play or pause · <Kbd>←</Kbd> <Kbd>→</Kbd> step, with <Kbd>Shift</Kbd> 5 s
          · <Kbd>↑</Kbd> <Kbd>↓</Kbd> speed · <Kbd>Backspace</Kbd> undo
        </p>
      </div>
    </div>
  );
}
