import type { ApiClient } from "../api/client";
import type { Schemas } from "../api/types";

const BUFFER_AHEAD_FRAMES = 80;
const MAX_CACHED_FRAMES = 400;

export interface LoadedFrame {
  time: number;
  image: Blob;
  people: Schemas["TrackedPerson"][];
}

/** Returns the index of the last of the sorted `times` that is at most `time`, or else 0. */
export const findFrameIndex = (times: readonly number[], time: number) =>
  Math.max(
    0,
    times.findLastIndex((frameTime) => frameTime <= time),
  );

/** Holds the frames around the playhead, in memory only. */
export class FrameCache {
  private readonly frames = new Map<number, LoadedFrame>();

  constructor(
    private readonly client: ApiClient,
    private readonly route: string,
    private readonly times: readonly number[],
  ) {}

  getFrame = (index: number) => this.frames.get(this.times[index] ?? -1);

  /** Returns the time of the first frame at or soon after `index` that is not loaded. */
  findMissingTime = (index: number) =>
    this.times.slice(index, index + BUFFER_AHEAD_FRAMES).find((time) => !this.frames.has(time));

  async loadSegment(time: number) {
    const { frames } = await this.client.fetchJson<Schemas["GetRecordingFramesResponse"]>(
      `${this.route}/frames`,
      { query: { time_seconds: time } },
    );
    let image = new Blob();
    for (const { time, jpeg_base64, people } of frames) {
      if (jpeg_base64) image = decodeBase64Image(jpeg_base64);
      this.frames.set(time, { time, image, people });
    }
    if (!this.frames.has(time)) throw new Error("the video has changed; reload this page");
    const byDistance = [...this.frames.keys()].sort(
      (first, second) => Math.abs(first - time) - Math.abs(second - time),
    );
    for (const distantTime of byDistance.slice(MAX_CACHED_FRAMES)) this.frames.delete(distantTime);
  }
}

function decodeBase64Image(base64: string) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes]);
}
