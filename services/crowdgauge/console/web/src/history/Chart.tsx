import { useColorScheme, useElementSize } from "@mantine/hooks";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import type uPlot from "uplot";
import type { HistoryPoint } from "../api/types";
import { formatPercent } from "../format";
import { formatMetric, MEASURES, MIN_OBSERVED_RATIO } from "./measures";
import { type ChartData, createPlot, formatPointPeriod, moveCursorToPoint } from "./plot";

/** A measure over time. Pointing, tapping or the arrow keys show one point's values. */
export function Chart(props: ChartData) {
  const { points, previousPoints, measure, interval, timezone, threshold } = props;
  const { ref, width } = useElementSize<HTMLDivElement>();
  const container = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [selectedStart, setSelectedStart] = useState<string>();
  const scheme = useColorScheme();
  // biome-ignore lint/correctness/useExhaustiveDependencies: the scheme changes the colours read
  useEffect(() => {
    if (!width) return;
    const data = { points, previousPoints, measure, interval, timezone, threshold };
    // Deferred by one animation frame, until a new color scheme's variables are applied.
    const frame = requestAnimationFrame(() => {
      const cursorLeft = plot.current?.cursor.left ?? -1;
      plot.current?.destroy();
      plot.current = createPlot(container.current as HTMLElement, width, data, (point) =>
        setSelectedStart(point?.start),
      );
      // A refresh keeps the selection. uPlot has laid itself out after one microtask.
      if (cursorLeft >= 0)
        queueMicrotask(() => plot.current?.setCursor({ left: cursorLeft, top: 0 }));
    });
    return () => cancelAnimationFrame(frame);
  }, [points, previousPoints, measure, interval, timezone, threshold, width, scheme]);
  useEffect(() => () => plot.current?.destroy(), []);

  const index = points.findIndex(({ start }) => start === selectedStart);
  const selectAdjacentPoint = ({ key }: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const point = step && points[index < 0 && step < 0 ? points.length - 1 : index + step];
    if (point && plot.current) moveCursorToPoint(plot.current, point);
  };
  const { title, metrics, isTotal } = MEASURES[measure];
  const [point, previousPoint] = [points[index], previousPoints?.[index]];
  const formatValue = (metricIndex: 0 | 1, shownPoint?: HistoryPoint) =>
    shownPoint &&
    formatMetric(metrics[metricIndex], shownPoint, shownPoint.observed ? "none" : "not seen");
  const isPartial = point && point.observed > 0 && point.observed < MIN_OBSERVED_RATIO;
  return (
    <div className="chart" ref={ref}>
      <div
        ref={container}
        role="img"
        aria-label={`Chart of ${title.toLowerCase()}. The arrow keys read its values.`}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys move its cursor
        tabIndex={0}
        onKeyDown={selectAdjacentPoint}
      />
      <p className="legend small" role="status" aria-label="Chart values">
        <b className="period">
          {point ? formatPointPeriod(point, interval, timezone) : "Point or tap for values"}
        </b>
        <span>
          <i className="swatch first" /> {metrics[0].label} <b>{formatValue(0, point)}</b>
        </span>
        <span>
          <i className={`swatch second ${isTotal ? "" : "line"}`} /> {metrics[1].label}{" "}
          <b>{formatValue(1, point)}</b>
        </span>
        {previousPoints && (
          <span>
            <i className="swatch previous line" /> {metrics[0].label} before{" "}
            <b>{formatValue(0, previousPoint)}</b>
          </span>
        )}
        <span>
          <i className="swatch hatched" />{" "}
          {isPartial ? `${formatPercent(point.observed)} seen` : "Not seen, or only in part"}
        </span>
      </p>
    </div>
  );
}
