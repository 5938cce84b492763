export const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

// Cached, because constructing an Intl.NumberFormat costs far more than formatting.
const NUMBER_FORMATS = [0, 1, 2].map(
  (digits) =>
    new Intl.NumberFormat(undefined, {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
    }),
);

export const formatNumber = (value: number, decimals: 0 | 1 | 2 = 0) =>
  (NUMBER_FORMATS[decimals] as Intl.NumberFormat).format(value);

export const formatCount = (count: number, singular: string, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatPercent = (ratio: number) => `${formatNumber(100 * ratio)}%`;

export function formatDuration(seconds: number) {
  if (seconds < 90) return `${formatNumber(seconds)} s`;
  if (seconds < 90 * 60) return `${formatNumber(seconds / 60)} min`;
  return seconds < 48 * 3600
    ? `${formatNumber(seconds / 3600, 1)} h`
    : `${formatNumber(seconds / 86_400)} days`;
}

/** Formats `time` in the site's `timeZone`, regardless of the browser's. */
export const formatTimestamp = (time: string | number, timeZone: string) =>
  new Date(time).toLocaleString(undefined, {
    timeZone,
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });

export const formatPreciseTimestamp = (time: string, timeZone: string) =>
  new Date(time).toLocaleString(undefined, {
    timeZone,
    dateStyle: "medium",
    timeStyle: "medium",
    hourCycle: "h23",
  });

/** Capitalizes and punctuates an API message, which is a lowercase clause. */
export const formatSentence = (clause: string) =>
  `${clause.charAt(0).toUpperCase()}${clause.slice(1)}${/[.?]$/.test(clause) ? "" : "."}`;

/** Parses a number input's value. Returns null if it is empty or invalid. */
export const parseNumber = (inputValue: number | string) =>
  inputValue === "" || Number.isNaN(Number(inputValue)) ? null : Number(inputValue);

/** Returns a slug of `name`, with a numeric suffix if one of `resources` already uses it. */
export function generateUniqueId(
  name: string,
  fallback: string,
  resources: readonly { id: string }[],
) {
  const words = name
    .normalize("NFC")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [fallback];
  const stem = [...words.join("-")].slice(0, 48).join("");
  const usedIds = new Set(resources.map((resource) => resource.id));
  let id = stem;
  for (let suffix = 2; usedIds.has(id); suffix++) id = `${stem}-${suffix}`;
  return id;
}
