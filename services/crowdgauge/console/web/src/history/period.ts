import type { Query } from "../api/client";
import type { Site } from "../api/site";
import type { Schemas } from "../api/types";

export const DAY_MS = 86_400_000;
const MAX_CHART_POINTS = 1500;

/** `days` is the length. A rolling period ends now; the API resolves the others by name. */
export const PRESETS = {
  "1h": { label: "Last hour", days: 1 / 24, isRolling: true },
  "24h": { label: "Last 24 hours", days: 1, isRolling: true },
  today: { label: "Today", days: 1, isRolling: false },
  yesterday: { label: "Yesterday", days: 1, isRolling: false },
  "7d": { label: "Last 7 days", days: 7, isRolling: true },
  this_week: { label: "This week", days: 7, isRolling: false },
  last_week: { label: "Last week", days: 7, isRolling: false },
  "28d": { label: "Last 4 weeks", days: 28, isRolling: true },
  this_month: { label: "This month", days: 31, isRolling: false },
  last_month: { label: "Last month", days: 31, isRolling: false },
  "364d": { label: "Last 52 weeks", days: 364, isRolling: true },
};

/** A preset, or a range in site time such as 2026-03-29T21:30. */
export type Period = keyof typeof PRESETS | { since: string; until: string };
export type Interval = Schemas["GetReportResponse"]["interval"];

export const INTERVALS: Record<Interval, { label: string; days: number }> = {
  minute: { label: "Minute", days: 1 / 1440 },
  quarter_hour: { label: "15 minutes", days: 1 / 96 },
  hour: { label: "Hour", days: 1 / 24 },
  day: { label: "Day", days: 1 },
  week: { label: "Week", days: 7 },
  month: { label: "Month", days: 28 },
};

/** Returns NaN if a custom bound is incomplete. */
export const getPeriodDays = (period: Period) =>
  typeof period === "string"
    ? PRESETS[period].days
    : (Date.parse(`${period.until}Z`) - Date.parse(`${period.since}Z`)) / DAY_MS;

/** Custom bounds have no UTC offset, so the API interprets them in the site's time zone. */
export function buildPeriodQuery(period: Period): Query {
  if (typeof period !== "string") return period;
  const { days, isRolling } = PRESETS[period];
  return isRolling ? { since: new Date(Date.now() - days * DAY_MS).toISOString() } : { period };
}

// The "sv" locale matches the datetime-local format, except for the "T" separator.
export const formatSiteTime = (time: number | string, timeZone: string) =>
  new Date(time).toLocaleString("sv", { timeZone }).slice(0, 16).replace(" ", "T");

/** Returns the intervals that fit both `period` and a chart, and are within retention. */
export function listIntervals(period: Period, site: Site) {
  const days = getPeriodDays(period);
  const ageDays =
    typeof period === "string" ? days : (Date.now() - Date.parse(`${period.since}Z`)) / DAY_MS;
  return (Object.keys(INTERVALS) as Interval[]).filter((interval) => {
    const intervalDays = INTERVALS[interval].days;
    const needsMinutes = intervalDays < INTERVALS.hour.days;
    return (
      (days / intervalDays <= MAX_CHART_POINTS || interval === "month") &&
      (intervalDays <= days || intervalDays <= INTERVALS.hour.days) &&
      !(needsMinutes && ageDays > site.retention.minutes_days)
    );
  });
}

/** Returns the finest of `intervals` that is legible. Bars need more room than a line. */
export function selectInterval(intervals: Interval[], period: Period, isBarChart: boolean) {
  const maxPoints = isBarChart ? 100 : 750;
  const days = getPeriodDays(period);
  return intervals.find((interval) => days / INTERVALS[interval].days <= maxPoints) ?? "month";
}
