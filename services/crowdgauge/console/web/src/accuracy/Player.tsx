import { ActionIcon, Loader, SegmentedControl } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { Pause, Play, StepBack, StepForward } from "lucide-react";
import type { MouseEvent, ReactNode } from "react";
import { type Size, Viewport } from "../camera/Viewport";
import { ErrorNotice } from "../components/Notice";
import { formatVideoTime } from "./format";
import { type PlayerState, SPEEDS } from "./usePlayer";

const JUMP_SECONDS = 5;

/** Keeps a clicked button from taking focus, after which Space would press it again. */
export const preventFocus = (event: MouseEvent) => event.preventDefault();

/** Runs the action for each key, named in lowercase. A held key repeats only if `canRepeat`. */
export function useShortcuts(actions: Record<string, () => void>, canRepeat = false) {
  useWindowEvent("keydown", (event) => {
    const name = (event.shiftKey && event.key.length > 1 ? "shift+" : "") + event.key.toLowerCase();
    const target = event.target as HTMLElement;
    const isForTarget =
      target.closest("form, select") || (name === " " && target.matches("button, a"));
    if (!actions[name] || isForTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (canRepeat || !event.repeat) actions[name]();
  });
}

interface Props {
  player: PlayerState;
  children: (size: Size) => ReactNode;
}

export const RecordedView = ({ player, children }: Props) => (
  <Viewport
    frame={player.frame?.image}
    label="Recorded picture"
    fallback={<Loader color="gray" size="sm" mx="auto" aria-label="Loading" />}
  >
    {children}
  </Viewport>
);

/** The video with its controls. `children` draws over the frame. */
export function Player({ player, children }: Props) {
  const { times, index, time, isPlaying, speed } = player;
  const togglePlayback = () => player.setIsPlaying(!isPlaying);
  const changeSpeed = (step: number) =>
    player.setSpeed(SPEEDS[SPEEDS.indexOf(speed) + step] ?? speed);
  useShortcuts({ " ": togglePlayback });
  useShortcuts(
    {
      arrowleft: () => player.stepFrames(-1),
      arrowright: () => player.stepFrames(1),
      "shift+arrowleft": () => player.seekToTime(time - JUMP_SECONDS),
      "shift+arrowright": () => player.seekToTime(time + JUMP_SECONDS),
      arrowup: () => changeSpeed(1),
      arrowdown: () => changeSpeed(-1),
    },
    true,
  );
  const buttons = [
    { label: "Previous frame", Icon: StepBack, onClick: () => player.stepFrames(-1) },
    {
      label: isPlaying ? "Pause" : "Play",
      Icon: isPlaying ? Pause : Play,
      onClick: togglePlayback,
    },
    { label: "Next frame", Icon: StepForward, onClick: () => player.stepFrames(1) },
  ];
  return (
    <div className="stack">
      <div className="card flush player" aria-busy={!player.isReady}>
        <RecordedView player={player}>{children}</RecordedView>
        <input
          type="range"
          aria-label="Position"
          aria-valuetext={formatVideoTime(time, 1)}
          max={times.length - 1}
          value={index}
          onChange={(event) => player.seekToIndex(Number(event.target.value))}
        />
        <div className="toolbar">
          <ActionIcon.Group>
            {buttons.map(({ label, Icon, onClick }, position) => (
              <ActionIcon
                // biome-ignore lint/suspicious/noArrayIndexKey: Play keeps focus as it becomes Pause.
                key={position}
                variant="default"
                size="lg"
                aria-label={label}
                onMouseDown={preventFocus}
                onClick={onClick}
              >
                <Icon size={17} />
              </ActionIcon>
            ))}
          </ActionIcon.Group>
          <span role="timer" className="grow">
            {formatVideoTime(time, 1)}
            <span className="muted"> / {formatVideoTime(times.at(-1) ?? 0)}</span>
          </span>
          <SegmentedControl
            aria-label="Speed"
            size="xs"
            data={SPEEDS.map((value) => ({ value: String(value), label: `${value}×` }))}
            value={String(speed)}
            onChange={(value) => player.setSpeed(Number(value))}
          />
        </div>
      </div>
      <ErrorNotice error={player.error} />
    </div>
  );
}
