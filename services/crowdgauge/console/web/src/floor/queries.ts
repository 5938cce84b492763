import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { encodePath, useApiClient } from "../api/client";
import { useSite } from "../api/site";
import type { Schemas } from "../api/types";

const STATE_POLL_MS = 500;
const STATE_TIMEOUT_MS = 6000;
const PLAN_POLL_MS = 60_000;

export type FloorState = Schemas["FloorState"];

/** `state` is undefined while the server does not answer, so that old positions are not shown. */
export function useFloorState(floorId: string) {
  const client = useApiClient();
  const { data, error } = useQuery({
    queryKey: ["floor-state", floorId],
    queryFn: ({ signal }) =>
      client.fetchJson<FloorState>(encodePath`floors/${floorId}/state`, {
        signal: AbortSignal.any([signal, AbortSignal.timeout(STATE_TIMEOUT_MS)]),
      }),
    refetchInterval: STATE_POLL_MS,
    gcTime: 0,
  });
  return { state: error ? undefined : data, error };
}

export interface Plan extends Pick<Schemas["FloorPlan"], "image" | "cameras"> {
  imageFile?: ImageFile;
}

export function usePlan(floorId: string) {
  const client = useApiClient();
  const route = encodePath`floors/${floorId}/plan`;
  const { data, error } = useQuery({
    queryKey: ["plan", floorId, useSite().revision],
    queryFn: ({ signal }) => client.fetchJson<Schemas["FloorPlan"]>(route, { signal }),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => (state.error ? STATE_TIMEOUT_MS : PLAN_POLL_MS),
  });
  const { data: imageFile } = useQuery({
    queryKey: ["plan-image", floorId, data?.image?.uploaded_at],
    queryFn: async ({ signal }) =>
      readImageFile(await (await client.sendRequest(`${route}/image`, { signal })).blob()),
    enabled: !!data?.image,
    staleTime: Number.POSITIVE_INFINITY,
    refetchInterval: ({ state }) => !!state.error && STATE_TIMEOUT_MS,
  });
  const plan: Plan | undefined = data && { ...data, imageFile };
  return { plan, error };
}

export interface ImageFile {
  blob: Blob;
  /** The content security policy allows data URLs, but not blob URLs. */
  dataUrl: string;
  aspectRatio: number;
}

export async function readImageFile(blob: Blob): Promise<ImageFile> {
  const bitmap = await createImageBitmap(blob).catch(() =>
    Promise.reject(new Error("this is not a PNG, JPEG or WebP image; export the plan as one")),
  );
  const aspectRatio = bitmap.width / bitmap.height;
  bitmap.close();
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    Object.assign(reader, { onload: resolve, onerror: () => reject(reader.error) });
    reader.readAsDataURL(blob);
  });
  return { blob, dataUrl: reader.result as string, aspectRatio };
}
