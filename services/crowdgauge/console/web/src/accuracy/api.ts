import { useQuery } from "@tanstack/react-query";
import { encodePath, useApiClient } from "../api/client";
import type { Schemas } from "../api/types";

export type Recording = Schemas["Recording"];
export type Timeline = Schemas["GetTimelineResponse"];
export type Tally = Schemas["Tally"];
export type TallyCrossing = Schemas["TallyCrossing"];
export type Report = Schemas["AccuracyReport"];

const POLL_MS = 3000;
const RUNNING_POLL_MS = 1000;
/** For the search and the export, which take minutes on a long recording. */
export const LONG_TIMEOUT_MS = 30 * 60_000;

export const getRecordingRoute = (recording: { id: string }) =>
  encodePath`recordings/${recording.id}`;

export const getAccuracyHref = (cameraId: string) => encodePath`/cameras/${cameraId}/accuracy`;

export const getRecordingHref = (recording: Recording, page: "tally" | "report") =>
  encodePath`/cameras/${recording.camera_id}/accuracy/${recording.id}/${page}`;

export function useRecordings(query: { camera_id?: string; running?: boolean }, enabled = true) {
  const client = useApiClient();
  return useQuery({
    queryKey: ["recordings", query],
    queryFn: ({ signal }) =>
      client.fetchJson<Schemas["ListRecordingsResponse"]>("recordings", { query, signal }),
    enabled,
    refetchInterval: ({ state }) =>
      state.data?.recordings.some(({ status }) => status === "recording")
        ? RUNNING_POLL_MS
        : POLL_MS,
  });
}

/** Reads a recording, or the resource at `suffix` under it, anew each time that it is mounted. */
export function useRecordingResource<Resource>(id: string, suffix = "", enabled = true) {
  const client = useApiClient();
  return useQuery({
    queryKey: ["recording", id, suffix],
    queryFn: ({ signal }) =>
      client.fetchJson<Resource>(getRecordingRoute({ id }) + suffix, { signal }),
    enabled,
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
}
