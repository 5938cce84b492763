// Draws history points with uPlot. A point spans its `start` to its `end`, and holes may lie between.

import uPlot from "uplot";
import type { HistoryPoint } from "../api/types";
import { formatNumber, formatTimestamp } from "../format";
import { MEASURES, type Measure, MIN_OBSERVED_RATIO } from "./measures";
import { INTERVALS, type Interval } from "./period";

const HEIGHT_PX = 300;
const MIN_TICK_SPACING_PX = 70;
// uPlot's table of tick formats: the smallest step in seconds, the usual format, and a second line
// for a tick on which the year, month or day changes.
const TICK_FORMATS = [
  [86_400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [1, "{HH}:{mm}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
];
const DATE_FORMATS: Partial<Record<Interval, Intl.DateTimeFormatOptions>> = {
  day: { weekday: "short", day: "numeric", month: "short" },
  week: { day: "numeric", month: "short" },
  month: { month: "short", year: "numeric" },
};
const listRoundNumbers = (powersOfTen: number[]) =>
  powersOfTen.flatMap((power) => [power, 2 * power, 5 * power]);
const Y_AXES = {
  count: { minTop: 4, incrs: listRoundNumbers([1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7]) },
  density: { minTop: 0.4, incrs: listRoundNumbers([0.1, 1, 10, 100]) },
  seconds: { minTop: 4, incrs: [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21_600, 86_400] },
};

export interface ChartData {
  points: HistoryPoint[];
  /** For each of `points`, its counterpart in the period before. */
  previousPoints?: (HistoryPoint | undefined)[];
  measure: Measure;
  interval: Interval;
  timezone: string;
  /** A value to mark with a horizontal line. */
  threshold?: number;
}

const toSeconds = (time: string) => Date.parse(time) / 1000;
const getMidpoint = ({ start, end }: HistoryPoint) => (toSeconds(start) + toSeconds(end)) / 2;

export function formatPointPeriod(point: HistoryPoint, interval: Interval, timeZone: string) {
  const [start, end] = [new Date(point.start), new Date(point.end)];
  if (INTERVALS[interval].days >= 1) {
    const format = new Intl.DateTimeFormat(undefined, {
      ...DATE_FORMATS.day,
      year: "numeric",
      timeZone,
    });
    return format.formatRange(start, end.getTime() - 1);
  }
  const endTime = end.toLocaleTimeString(undefined, {
    timeZone,
    timeStyle: "short",
    hourCycle: "h23",
  });
  return `${formatTimestamp(point.start, timeZone)}–${endTime}`;
}

export function moveCursorToPoint(plot: uPlot, point: HistoryPoint) {
  plot.setCursor({ left: plot.valToPos(getMidpoint(point), "x"), top: 0 });
}

/** Draws `data` into `element`. `onSelect` receives the point under the cursor, or undefined. */
export function createPlot(
  element: HTMLElement,
  width: number,
  data: ChartData,
  onSelect: (point: HistoryPoint | undefined) => void,
) {
  const { points, previousPoints, measure, timezone, threshold } = data;
  const { metrics, unit, isTotal } = MEASURES[measure];
  const style = getComputedStyle(element);
  const getColor = (name: string) => style.getPropertyValue(`--${name}`).trim();
  const axis = {
    stroke: getColor("muted"),
    font: `12px ${style.fontFamily}`,
    grid: { stroke: getColor("border"), width: 1 },
    ticks: { show: false },
  };
  const steps = createStepBuilder(points);
  const seriesStyles: uPlot.Series[] = [
    ...(isTotal
      ? [
          { paths: createBarBuilder(points, 0.1, 0.6), fill: getColor("accent"), width: 0 },
          { paths: createBarBuilder(points, 0.6, 0.9), fill: getColor("secondary"), width: 0 },
        ]
      : [
          { paths: steps, stroke: getColor("accent"), fill: `${getColor("accent")}2b`, width: 2 },
          { paths: steps, stroke: getColor("secondary"), width: 1.5, dash: [4, 3] },
        ]),
    { paths: steps, stroke: getColor("text"), width: 1.5, dash: [2, 3] },
  ];
  const options: uPlot.Options = {
    width,
    height: HEIGHT_PX,
    tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), timezone),
    scales: {
      y: {
        range: (_, __, top) => [
          0,
          Math.max(Y_AXES[unit].minTop, 1.1 * top, 1.1 * (threshold ?? 0)),
        ],
      },
    },
    axes: [
      { ...axis, ...createTimeAxis(data, width), grid: { show: false } },
      { ...axis, incrs: Y_AXES[unit].incrs, ...(unit === "seconds" && DURATION_AXIS) },
    ],
    legend: { show: false },
    cursor: { y: false, points: { show: false } },
    series: [{}, ...seriesStyles.map((series) => ({ ...series, points: { show: false } }))],
    hooks: {
      drawAxes: [(plot) => hatchGaps(plot, points, getColor("muted"))],
      draw: [
        (plot) => threshold !== undefined && drawThreshold(plot, threshold, getColor("danger")),
      ],
      setCursor: [(plot) => onSelect(findPointAtCursor(plot, points))],
    },
  };
  // The last point is repeated at its end, so that the axis extends that far.
  const appendLast = <Entry>(entries: Entry[]) => [...entries, ...entries.slice(-1)];
  const columns: uPlot.AlignedData = [
    [...points.map(({ start }) => start), ...points.slice(-1).map(({ end }) => end)].map(toSeconds),
    appendLast(points.map(metrics[0].getValue)),
    appendLast(points.map(metrics[1].getValue)),
    appendLast(
      points.map((_, index) => {
        const previousPoint = previousPoints?.[index];
        return previousPoint ? metrics[0].getValue(previousPoint) : null;
      }),
    ),
  ];
  const plot = new uPlot(options, columns, element);
  // uPlot follows only the mouse.
  for (const type of ["pointerdown", "pointermove"] as const) {
    plot.over.addEventListener(type, ({ pointerType, offsetX, offsetY }) => {
      if (pointerType !== "mouse") plot.setCursor({ left: offsetX, top: offsetY });
    });
  }
  return plot;
}

/** uPlot's own cursor index is that of the nearest start, which is wrong in a point's right half. */
function findPointAtCursor(plot: uPlot, points: HistoryPoint[]) {
  const { left = -1 } = plot.cursor;
  const time = plot.posToVal(left, "x");
  const point = left < 0 ? undefined : points.findLast(({ start }) => toSeconds(start) <= time);
  return point && time <= toSeconds(point.end) ? point : undefined;
}

const DURATION_AXIS: uPlot.Axis = {
  size: 62,
  values: (_, ticks, __, ___, step) => {
    const [divisor, unit] = step >= 3600 ? [3600, "h"] : step >= 60 ? [60, "min"] : [1, "s"];
    return ticks.map((seconds) => `${formatNumber(seconds / divisor)} ${unit}`);
  },
};

/** Days, weeks and months are labelled at their middle, and shorter intervals by the clock. */
function createTimeAxis({ points, interval, timezone }: ChartData, width: number): uPlot.Axis {
  const dateFormat = DATE_FORMATS[interval];
  if (!dateFormat) return { values: TICK_FORMATS, space: MIN_TICK_SPACING_PX };
  const format = new Intl.DateTimeFormat(undefined, { ...dateFormat, timeZone: timezone });
  const stride = Math.ceil((1.3 * MIN_TICK_SPACING_PX * points.length) / width);
  const labelledPoints = points.filter((_, index) => index % stride === 0);
  return {
    size: 32,
    splits: () => labelledPoints.map(getMidpoint),
    values: () => labelledPoints.map(({ start }) => format.format(new Date(start))),
  };
}

interface Segment {
  left: number;
  right: number;
  y: number;
}

/** Returns the canvas position of each point of a series that has a value. */
function listSegments(plot: uPlot, seriesIndex: number, points: HistoryPoint[]): Segment[] {
  return points.flatMap((point, index) => {
    const value = plot.data[seriesIndex]?.[index];
    return value == null
      ? []
      : { ...getCanvasSpan(plot, point), y: plot.valToPos(value, "y", true) };
  });
}

const getCanvasSpan = (plot: uPlot, { start, end }: HistoryPoint) => ({
  left: plot.valToPos(toSeconds(start), "x", true),
  right: plot.valToPos(toSeconds(end), "x", true),
});

const createStepBuilder =
  (points: HistoryPoint[]): uPlot.Series.PathBuilder =>
  (plot, seriesIndex) => {
    const [stroke, fill, baseline] = [new Path2D(), new Path2D(), plot.valToPos(0, "y", true)];
    let previousRight = Number.NaN;
    for (const { left, right, y } of listSegments(plot, seriesIndex, points)) {
      stroke[left === previousRight ? "lineTo" : "moveTo"](left, y);
      stroke.lineTo(right, y);
      fill.rect(left, y, right - left, baseline - y);
      previousRight = right;
    }
    return { stroke, fill };
  };

/** Each bar covers `startRatio` to `endRatio` of its point's width. */
const createBarBuilder =
  (points: HistoryPoint[], startRatio: number, endRatio: number): uPlot.Series.PathBuilder =>
  (plot, seriesIndex) => {
    const [fill, baseline] = [new Path2D(), plot.valToPos(0, "y", true)];
    for (const { left, right, y } of listSegments(plot, seriesIndex, points)) {
      const width = right - left;
      fill.rect(left + startRatio * width, y, (endRatio - startRatio) * width, baseline - y);
    }
    return { fill };
  };

function drawThreshold(plot: uPlot, threshold: number, color: string) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.fillStyle = color;
  ctx.fillRect(bbox.left, plot.valToPos(threshold, "y", true), bbox.width, 1.5 * devicePixelRatio);
  ctx.restore();
}

function hatchGaps(plot: uPlot, points: HistoryPoint[], color: string) {
  const { ctx, bbox } = plot;
  const gaps = new Path2D();
  for (const point of points.filter(({ observed }) => observed < MIN_OBSERVED_RATIO)) {
    const { left, right } = getCanvasSpan(plot, point);
    gaps.rect(left, bbox.top, right - left, point.observed ? 12 * devicePixelRatio : bbox.height);
  }
  ctx.save();
  ctx.clip(gaps);
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.beginPath();
  for (let left = -bbox.height; left < bbox.width; left += 8 * devicePixelRatio) {
    ctx.moveTo(bbox.left + left, bbox.top + bbox.height);
    ctx.lineTo(bbox.left + left + bbox.height, bbox.top);
  }
  Object.assign(ctx, { strokeStyle: color, globalAlpha: 0.45, lineWidth: devicePixelRatio });
  ctx.stroke();
  ctx.restore();
}
