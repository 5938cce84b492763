import { useQuery } from "@tanstack/react-query";
import { encodePath, useApiClient } from "../api/client";
import type { LiveStates } from "../api/live";
import type { CameraState, Schemas } from "../api/types";

const MIN_POLL_INTERVAL_MS = 200;
const RETRY_DELAY_MS = 2000;
const HEATMAP_POLL_MS = 30_000;
const STATUSES_WITHOUT_FRAMES: (CameraState["status"] | undefined)[] = [
  undefined,
  "connecting",
  "offline",
  "unauthorized",
  "paused",
];

export interface CameraView {
  frame: Blob;
  people: Schemas["Person"][];
  latencyMs: number;
}

/** Polls the camera's latest frame and detections. `view` is undefined if it would be stale. */
export function useCameraView(
  cameraId: string,
  live: LiveStates,
  pollIntervalMs = MIN_POLL_INTERVAL_MS,
) {
  const client = useApiClient();
  const enabled =
    !live.isStale && !STATUSES_WITHOUT_FRAMES.includes(live.cameras.get(cameraId)?.status);
  const { data, error } = useQuery({
    queryKey: ["view", cameraId],
    queryFn: async ({ signal }): Promise<CameraView> => {
      const startedAt = performance.now();
      const route = encodePath`cameras/${cameraId}/view`;
      const response = await client.fetchJson<Schemas["GetViewResponse"]>(route, { signal });
      const bytes = Uint8Array.from(atob(response.jpeg_base64), (byte) => byte.charCodeAt(0));
      return {
        frame: new Blob([bytes]),
        people: response.people,
        latencyMs: performance.now() - startedAt,
      };
    },
    // Each request runs inference on the server, so the interval grows with the latency.
    refetchInterval: ({ state }) =>
      state.error ? RETRY_DELAY_MS : Math.max(pollIntervalMs, 2 * (state.data?.latencyMs ?? 0)),
    enabled,
    gcTime: 0,
    structuralSharing: false,
  });
  return { view: enabled && !error ? data : undefined, error: enabled ? error : null };
}

export function useHeatmap(cameraId: string, hours: number | null) {
  const client = useApiClient();
  return useQuery({
    queryKey: ["heatmap", cameraId, hours],
    queryFn: async ({ signal }) => {
      const query = { since: new Date(Date.now() - (hours ?? 0) * 3_600_000).toISOString() };
      return (
        await client.sendRequest(encodePath`cameras/${cameraId}/heatmap.png`, { query, signal })
      ).blob();
    },
    enabled: hours !== null,
    refetchInterval: HEATMAP_POLL_MS,
  });
}
