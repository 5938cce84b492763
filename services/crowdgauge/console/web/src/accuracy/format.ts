import type { Schemas } from "../api/types";
import { formatNumber } from "../format";

/** Formats a position in a video as m:ss, or as m:ss.t if `decimals` is 1. */
export function formatVideoTime(seconds: number, decimals: 0 | 1 = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const remainder = (rounded % 60).toFixed(decimals).padStart(decimals ? 4 : 2, "0");
  return `${Math.floor(rounded / 60)}:${remainder}`;
}

export const formatAccuracy = ({ accuracy }: Schemas["CrossingAccuracy"]) =>
  accuracy === null ? "–" : `${formatNumber(100 * accuracy, 1)}%`;

export const formatInterval = ({ accuracy_interval }: Schemas["CrossingAccuracy"]) =>
  accuracy_interval.map((bound) => `${formatNumber(100 * bound, 1)}%`).join(" to ") || "–";

/** Formats `time` with its year, for a report that is kept. */
export const formatFullTimestamp = (time: string, timeZone: string) =>
  new Date(time).toLocaleString(undefined, { timeZone, dateStyle: "medium", timeStyle: "short" });
