import type { HistoryPoint } from "../api/types";
import { getPeopleUnit, Reading } from "../components/Reading";
import { formatNumber, formatPercent } from "../format";
import {
  formatChange,
  formatMetric,
  MEASURES,
  type Measure,
  type Metric,
  MIN_OBSERVED_RATIO,
} from "./measures";
import type { ReportSeries } from "./report";

const OBSERVED_METRIC: Metric = {
  label: "Seen",
  getValue: ({ observed }) => observed,
  formatValue: (ratio) => `${formatNumber(100 * ratio, 1)}%`,
};

interface Props {
  series: ReportSeries;
  measures: readonly Measure[];
  /** Both of its metrics are shown, and one of each other measure. */
  measure: Measure;
}

/** The totals of a period, beside those of the period before if they were requested. */
export function Summary({ series, measures, measure }: Props) {
  const { total, previous_total: previousTotal } = series;
  const tiles = measures.flatMap((name) => {
    const { metrics } = MEASURES[name];
    const shownMetrics = name === measure || name === "people" ? metrics : metrics.slice(0, 1);
    return shownMetrics.map((metric) => ({ name, metric }));
  });
  return (
    <div className="summary">
      {[...tiles, { name: null, metric: OBSERVED_METRIC }].map(({ name, metric }) => {
        const value = metric.getValue(total);
        return (
          <section key={metric.label} className="card tile" aria-label={metric.label}>
            <h3>{metric.label}</h3>
            <Reading
              value={value}
              formatValue={metric.formatValue}
              unit={name === "people" ? getPeopleUnit(value) : name === "crossings" ? name : ""}
            />
            {previousTotal && <Comparison metric={metric} total={total} previous={previousTotal} />}
          </section>
        );
      })}
    </div>
  );
}

function Comparison(props: { metric: Metric; total: HistoryPoint; previous: HistoryPoint }) {
  const { metric, total, previous } = props;
  const isValue = metric !== OBSERVED_METRIC;
  const change = isValue && formatChange(metric, total, previous);
  const isPartial = isValue && previous.observed > 0 && previous.observed < MIN_OBSERVED_RATIO;
  return (
    <p className="muted small">
      {change && <b>{change} · </b>}
      {formatMetric(metric, previous, "Unknown")} before
      {isPartial && `, ${formatPercent(previous.observed)} seen`}
    </p>
  );
}
