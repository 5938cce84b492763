import type { HistoryPoint } from "../api/types";
import { formatDuration, formatNumber } from "../format";

/** A period with a lower observed ratio is marked, because its totals are incomplete. */
export const MIN_OBSERVED_RATIO = 0.95;

export type Measure = "people" | "visitors" | "crossings" | "density" | "wait" | "dwell";

/** One value of a history point. */
export interface Metric {
  label: string;
  getValue: (point: HistoryPoint) => number | null;
  formatValue: (value: number) => string;
}

interface MeasureDefinition {
  title: string;
  /** The unit of the chart's axis. */
  unit: "count" | "density" | "seconds";
  /** Its values add up over time, so they are drawn as bars. */
  isTotal?: true;
  metrics: [Metric, Metric];
}

const formatDensity = (density: number) => `${formatNumber(density, 2)}/m²`;

const createCountMetric = (label: string, field: "in" | "out" | "peak" | "mean"): Metric => ({
  label,
  getValue: (point) => point[field],
  formatValue: (value) => formatNumber(value, field === "mean" ? 1 : 0),
});

const createStatisticMetrics = (
  field: "density" | "wait_seconds" | "dwell_seconds",
  [meanLabel, maxLabel]: [string, string],
  formatValue: Metric["formatValue"],
): [Metric, Metric] => [
  { label: meanLabel, getValue: (point) => point[field]?.mean ?? null, formatValue },
  { label: maxLabel, getValue: (point) => point[field]?.max ?? null, formatValue },
];

export const MEASURES: Record<Measure, MeasureDefinition> = {
  people: {
    title: "People",
    unit: "count",
    metrics: [createCountMetric("Mean", "mean"), createCountMetric("Peak", "peak")],
  },
  visitors: {
    title: "Visitors",
    unit: "count",
    isTotal: true,
    metrics: [createCountMetric("Visitors", "in"), createCountMetric("Exits", "out")],
  },
  crossings: {
    title: "Crossings",
    unit: "count",
    isTotal: true,
    metrics: [createCountMetric("In", "in"), createCountMetric("Out", "out")],
  },
  density: {
    title: "Density",
    unit: "density",
    metrics: createStatisticMetrics("density", ["Mean density", "Highest density"], formatDensity),
  },
  wait: {
    title: "Wait",
    unit: "seconds",
    metrics: createStatisticMetrics("wait_seconds", ["Mean wait", "Longest wait"], formatDuration),
  },
  dwell: {
    title: "Dwell",
    unit: "seconds",
    metrics: createStatisticMetrics("dwell_seconds", ["Mean stay", "Longest stay"], formatDuration),
  },
};

export function formatMetric(metric: Metric, point: HistoryPoint, fallback: string) {
  const value = metric.getValue(point);
  return value === null ? fallback : metric.formatValue(value);
}

/** Returns the relative change, such as "+12%", or null if it is undefined. */
export function formatChange(metric: Metric, point: HistoryPoint, previousPoint: HistoryPoint) {
  const [value, previousValue] = [metric.getValue(point), metric.getValue(previousPoint)];
  if (value === null || !previousValue) return null;
  const percent = Math.round(100 * (value / previousValue - 1));
  return `${percent < 0 ? "−" : "+"}${formatNumber(Math.abs(percent))}%`;
}
