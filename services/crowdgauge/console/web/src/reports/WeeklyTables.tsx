import { memo } from "react";
import { Link } from "wouter";
import { useSite } from "../api/site";
import type { HistoryPoint } from "../api/types";
import { formatPercent, WEEKDAYS } from "../format";
import {
  formatChange,
  formatMetric,
  MEASURES,
  type Metric,
  MIN_OBSERVED_RATIO,
} from "../history/measures";
import { formatSiteTime } from "../history/period";
import type { ReportSeries } from "../history/report";
import { getSeriesLabel, getSeriesRoute } from "../history/subjects";

const [MEAN, PEAK] = MEASURES.people.metrics;
const [VISITORS] = MEASURES.visitors.metrics;
const [CROSSINGS_IN] = MEASURES.crossings.metrics;
const ZONE_METRICS = [
  MEAN,
  PEAK,
  MEASURES.density.metrics[1],
  MEASURES.dwell.metrics[0],
  ...MEASURES.wait.metrics,
];

interface Column {
  title: string;
  isEmphasized?: true;
  formatCell: (series: ReportSeries) => string;
}

const isPartial = ({ observed }: HistoryPoint) => observed < MIN_OBSERVED_RATIO;

function formatValue(metric: Metric, point?: HistoryPoint) {
  if (!point) return "–";
  const marker = metric.getValue(point) !== null && isPartial(point) ? "*" : "";
  return formatMetric(metric, point, point.observed ? "–" : "?") + marker;
}

function formatTotalChange(metric: Metric, { total, previous_total: previous }: ReportSeries) {
  const change = previous && formatChange(metric, total, previous);
  if (!change) return total.observed && previous?.observed ? "–" : "?";
  return isPartial(total) || isPartial(previous) ? `${change}*` : change;
}

const createTotalColumn = (metric: Metric): Column => ({
  title: metric.label,
  formatCell: ({ total }) => formatValue(metric, total),
});

const SEEN_COLUMN: Column = {
  title: "Seen",
  formatCell: ({ total }) => formatPercent(total.observed),
};

interface Props {
  seriesList: ReportSeries[];
  /** The week's seven dates in site time, from Monday. */
  dates: string[];
}

export const WeeklyTables = memo(({ seriesList, dates }: Props) => {
  const { timezone, spaces } = useSite();
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const selectSeries = (subject: ReportSeries["subject"]) =>
    seriesList
      .filter((series) => series.subject === subject)
      .sort((first, second) => compare(getSeriesLabel(first), getSeriesLabel(second)));
  // All series have the same periods. A closed or future day has the index -1.
  const pointDates = seriesList[0]?.points.map(({ start }) =>
    formatSiteTime(start, timezone).slice(0, 10),
  );
  const dayIndices = dates.map((date) => pointDates?.indexOf(date) ?? -1);
  const createDailyColumns = (metric: Metric): Column[] => [
    { ...createTotalColumn(metric), title: "Week", isEmphasized: true },
    { title: "Change", formatCell: (series) => formatTotalChange(metric, series) },
    ...dayIndices.map((pointIndex, dayIndex) => ({
      title: WEEKDAYS[dayIndex] as string,
      formatCell: ({ points }: ReportSeries) => formatValue(metric, points[pointIndex]),
    })),
    SEEN_COLUMN,
  ];
  const doorSpaceIds = new Set(spaces.filter(({ doors }) => doors.length).map(({ id }) => id));
  const doorSpaces = selectSeries("space").filter(({ id }) => doorSpaceIds.has(id));
  return (
    <>
      {doorSpaces.length > 0 && (
        <section aria-labelledby="visitors">
          <h2 id="visitors">Visitors</h2>
          <div className="visitor-cards">
            {doorSpaces.map((series) => (
              <VisitorCard key={series.id} series={series} dayIndices={dayIndices} />
            ))}
          </div>
        </section>
      )}
      <Table
        title="Spaces"
        note="Peak occupancy"
        rows={selectSeries("space")}
        columns={createDailyColumns(PEAK)}
      />
      <Table
        title="Lines"
        note="Crossings in"
        rows={selectSeries("line")}
        columns={createDailyColumns(CROSSINGS_IN)}
      />
      <Table
        title="Zones"
        note="Over the week"
        rows={selectSeries("zone")}
        columns={[...ZONE_METRICS.map(createTotalColumn), SEEN_COLUMN]}
      />
      <Table
        title="Cameras"
        note="Most people in view"
        rows={selectSeries("camera")}
        columns={createDailyColumns(PEAK)}
      />
    </>
  );
});

function VisitorCard({ series, dayIndices }: { series: ReportSeries; dayIndices: number[] }) {
  const { total, points, previous_total: previous } = series;
  const maximum = Math.max(1, ...points.map((point) => point.in ?? 0));
  return (
    <section className="card tile" aria-label={series.name}>
      <h3>{series.name}</h3>
      <p className="reading">
        <b>{formatValue(VISITORS, total)}</b>
      </p>
      <p className="muted small">
        {previous &&
          formatChange(VISITORS, total, previous) &&
          `${formatTotalChange(VISITORS, series)} · `}
        {previous?.in == null ? "unknown" : formatValue(VISITORS, previous)} the week before
      </p>
      <ol className="day-bars">
        {dayIndices.map((pointIndex, dayIndex) => (
          <li key={WEEKDAYS[dayIndex]}>
            <b>{formatValue(VISITORS, points[pointIndex])}</b>
            <i style={{ height: (100 * (points[pointIndex]?.in ?? 0)) / maximum }} />
            <span className="muted">{WEEKDAYS[dayIndex]}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}

function Table(props: { title: string; note: string; rows: ReportSeries[]; columns: Column[] }) {
  const { title, note, rows, columns } = props;
  if (!rows.length) return null;
  return (
    <section aria-label={title}>
      <h2>
        {title}
        <small>{note}</small>
      </h2>
      <div className="card flush scroll-x">
        <table className="figures">
          <thead>
            <tr>
              <th scope="col">Name</th>
              {columns.map((column) => (
                <th key={column.title} scope="col">
                  {column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((series) => (
              <tr key={getSeriesRoute(series)}>
                <th scope="row">
                  <Link href={`/history/${getSeriesRoute(series)}`}>{getSeriesLabel(series)}</Link>
                </th>
                {columns.map(({ title: key, isEmphasized, formatCell }) => (
                  <td key={key}>
                    {isEmphasized ? <b>{formatCell(series)}</b> : formatCell(series)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
