import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ApiError, encodePath, useApiClient } from "../api/client";
import { getDisplayName } from "../api/site";
import type { Floor, Schemas } from "../api/types";
import { formatError } from "../components/Notice";
import type { Draft } from "./draft";

const DEBOUNCE_MS = 150;

/** Validates `drawing` on the server, so that the geometry code has a single implementation. */
export function useDrawingValidation(cameraId: string, drawing: Schemas["Drawing"]) {
  const client = useApiClient();
  const [drawingJson] = useDebouncedValue(JSON.stringify(drawing), DEBOUNCE_MS);
  const { data, error } = useQuery({
    queryKey: ["check", cameraId, drawingJson],
    queryFn: ({ signal }) =>
      client.fetchJson<Floor>(encodePath`cameras/${cameraId}/drawing/check`, {
        method: "POST",
        body: JSON.parse(drawingJson),
        signal,
      }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return {
    floor: data,
    validationError: error instanceof ApiError && error.reason === "invalid" ? error : null,
  };
}

/** Formats `error`, prefixed with the name of the shape that it refers to. */
export function formatDraftError(draft: Draft, error: Error) {
  const field = (error instanceof ApiError && error.fields[0]?.field) || "";
  const [, kind, index] = field.match(/(zones|lines)\[(\d+)]/) ?? [];
  const shape = kind && draft[kind as "zones" | "lines"][Number(index)];
  const regionIndex = field.match(/polygons\[(\d+)]/)?.[1];
  const subject = shape
    ? getDisplayName(shape)
    : regionIndex
      ? `Ignored region ${Number(regionIndex) + 1}`
      : field.includes("calibration") && "Calibration";
  return subject ? `${subject}: ${formatError(error)}` : formatError(error);
}
