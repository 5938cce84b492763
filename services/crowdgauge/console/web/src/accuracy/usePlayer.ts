import { useEffect, useMemo, useRef, useState } from "react";
import { useApiClient } from "../api/client";
import { getRecordingRoute, type Recording } from "./api";
import { FrameCache, findFrameIndex, type LoadedFrame } from "./frames";

// Above 4, a person's reaction time would exceed the 2 s within which a mark matches a crossing.
export const SPEEDS = [0.25, 0.5, 1, 2, 4];
const RETRY_DELAY_MS = 1500;
// A gap in the recording is played as this long.
const MAX_STEP_SECONDS = 1.5;

export type PlayerState = ReturnType<typeof usePlayer>;

/** Plays every frame in order: it waits for one that is not loaded, and never skips. */
export function usePlayer(recording: Recording, times: readonly number[], startTime: number) {
  const client = useApiClient();
  const route = getRecordingRoute(recording);
  const cache = useMemo(() => new FrameCache(client, route, times), [client, route, times]);
  const [index, setIndex] = useState(() => findFrameIndex(times, startTime));
  const [isPlaying, setIsPlaying] = useState(false);
  const [speed, setSpeed] = useState(1);
  const [isLoading, setIsLoading] = useState(false);
  const [error, setError] = useState<Error | null>(null);
  const shownFrame = useRef<LoadedFrame>(undefined);
  const dueTimeMs = useRef(0);
  const currentFrame = cache.getFrame(index);
  const isReady = !!currentFrame;
  shownFrame.current = currentFrame ?? shownFrame.current;

  useEffect(() => {
    const time = isLoading ? undefined : cache.findMissingTime(index);
    if (time === undefined) return;
    setIsLoading(true);
    cache
      .loadSegment(time)
      .then(() => setError(null))
      .catch((loadError) => {
        setError(loadError);
        return new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
      })
      .then(() => setIsLoading(false));
  }, [cache, index, isLoading]);

  useEffect(() => {
    if (!isPlaying || !isReady) return;
    const [time = 0, nextTime] = times.slice(index, index + 2);
    if (nextTime === undefined) return setIsPlaying(false);
    const stepMs = (1000 * Math.min(nextTime - time, MAX_STEP_SECONDS)) / speed;
    // Each step is timed from when the last was due, so that rendering does not slow playback.
    const lateMs = performance.now() - dueTimeMs.current;
    const delayMs = stepMs - (lateMs >= 0 && lateMs < stepMs ? lateMs : 0);
    dueTimeMs.current = performance.now() + delayMs;
    const timer = setTimeout(() => setIndex(index + 1), delayMs);
    return () => clearTimeout(timer);
  }, [times, index, isPlaying, isReady, speed]);

  const clampIndex = (value: number) => Math.max(0, Math.min(times.length - 1, value));
  return {
    times,
    index,
    time: times[index] ?? 0,
    /** The frame at `index`, or the last one shown while `isReady` is false. */
    frame: shownFrame.current,
    isReady,
    isPlaying,
    speed,
    error,
    setSpeed,
    setIsPlaying,
    seekToIndex: setIndex,
    seekToTime: (time: number) => setIndex(findFrameIndex(times, time)),
    stepFrames: (count: number) => {
      setIsPlaying(false);
      setIndex((previous) => clampIndex(previous + count));
    },
  };
}
