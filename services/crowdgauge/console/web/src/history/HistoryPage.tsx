import { NativeSelect, SegmentedControl, Switch } from "@mantine/core";
import { CalendarOff, Compass } from "lucide-react";
import { useMemo } from "react";
import { useLocation } from "wouter";
import { useSite } from "../api/site";
import { Heading } from "../components/Heading";
import { EmptyState, ErrorNotice, Notice } from "../components/Notice";
import { NoCameras } from "../overview/Overview";
import { Chart } from "./Chart";
import { Gaps } from "./Gaps";
import { MEASURES, type Measure } from "./measures";
import { PeriodPicker } from "./PeriodPicker";
import {
  getPeriodDays,
  INTERVALS,
  listIntervals,
  type Period,
  PRESETS,
  selectInterval,
} from "./period";
import { OpeningHoursSwitch, ReportStatus, useCsvDownload } from "./ReportControls";
import { buildReportQuery, type ReportOptions, type ReportSeries, useReport } from "./report";
import { Summary } from "./Summary";
import { listSubjects, type Subject } from "./subjects";
import { useHashRoute } from "./useHashRoute";
import { WeeklyHeatmap } from "./WeeklyHeatmap";

export function HistoryPage() {
  const site = useSite();
  const { parameters, navigate } = useHashRoute();
  const subjects = listSubjects(site);
  const requestedRoute = useLocation()[0].replace(/^\/history\/?|\?.*/g, "");
  const subject = requestedRoute
    ? subjects.find(({ route }) => decodeURI(route) === requestedRoute)
    : subjects[0];
  const setParameters = (changes: Record<string, string>) =>
    navigate(`/history/${subject?.route}`, changes);

  const period = parsePeriod(parameters);
  const isValidPeriod = getPeriodDays(period) > 0;
  const measures = subject?.measures ?? (["people"] as const);
  const measure = measures.find((name) => name === parameters.get("measure")) ?? measures[0];
  const intervals = listIntervals(period, site);
  const requestedInterval = intervals.find((name) => name === parameters.get("interval"));
  const options = {
    period,
    interval: requestedInterval ?? selectInterval(intervals, period, !!MEASURES[measure].isTotal),
    isCompared: parameters.has("compare"),
    isOpeningHoursOnly: parameters.has("opening_hours"),
  };
  const { downloadButton, downloadError } = useCsvDownload(
    subject && isValidPeriod ? () => buildReportQuery(options, subject) : null,
  );

  return (
    <>
      <Heading title="History" note={`Times are in ${site.timezone}`}>
        {subject && downloadButton}
      </Heading>
      <ErrorNotice error={downloadError} />
      {subjects.length > 0 && (
        <div className="card controls">
          <SubjectSelect
            subjects={subjects}
            subject={subject}
            onChange={(route) => navigate(`/history/${route}`)}
          />
          {subject && (
            <>
              <PeriodPicker
                period={period}
                onChange={(next) => setParameters(formatPeriod(next))}
              />
              <NativeSelect
                label="Interval"
                data={[
                  { value: "", label: "Automatic" },
                  ...intervals.map((value) => ({ value, label: INTERVALS[value].label })),
                ]}
                value={requestedInterval ?? ""}
                onChange={(event) => setParameters({ interval: event.target.value })}
              />
              <div className="row switches">
                <Switch
                  label="Compare with the period before"
                  checked={options.isCompared}
                  onChange={(event) => setParameters({ compare: event.target.checked ? "1" : "" })}
                />
                <OpeningHoursSwitch
                  checked={options.isOpeningHoursOnly}
                  onChange={(checked) => setParameters({ opening_hours: checked ? "1" : "" })}
                />
              </div>
            </>
          )}
        </div>
      )}
      {!subject ? (
        <MissingSubject isRequested={!!requestedRoute} />
      ) : isValidPeriod ? (
        <SubjectHistory
          key={subject.route}
          subject={subject}
          options={options}
          measure={measure}
          onMeasureChange={(nextMeasure) => setParameters({ measure: nextMeasure })}
        />
      ) : (
        <Notice>Choose a period that ends after it begins.</Notice>
      )}
    </>
  );
}

function parsePeriod(parameters: URLSearchParams): Period {
  const name = parameters.get("period") ?? "";
  if (name === "custom") {
    return { since: parameters.get("since") ?? "", until: parameters.get("until") ?? "" };
  }
  return Object.hasOwn(PRESETS, name) ? (name as Period) : "1h";
}

const formatPeriod = (period: Period) =>
  typeof period === "string" ? { period, since: "", until: "" } : { period: "custom", ...period };

function SubjectSelect(props: {
  subjects: Subject[];
  subject?: Subject;
  onChange: (route: string) => void;
}) {
  const { subjects, subject, onChange } = props;
  const groups = [...new Set(subjects.map(({ group }) => group))].map((group) => ({
    group,
    items: subjects
      .filter((candidate) => candidate.group === group)
      .map(({ route, label }) => ({ value: route, label })),
  }));
  return (
    <NativeSelect
      label="Show"
      className="subject"
      data={subject ? groups : [{ value: "", label: "Choose…" }, ...groups]}
      value={subject?.route ?? ""}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}

function MissingSubject({ isRequested }: { isRequested: boolean }) {
  if (!isRequested) return <NoCameras />;
  return (
    <div className="card">
      <EmptyState Icon={Compass} title="There is no history at this address">
        The camera, zone, line or space does not exist, or your key does not cover it.
      </EmptyState>
    </div>
  );
}

interface SubjectHistoryProps {
  subject: Subject;
  options: ReportOptions;
  measure: Measure;
  onMeasureChange: (measure: Measure) => void;
}

function SubjectHistory({ subject, options, measure, onMeasureChange }: SubjectHistoryProps) {
  const query = useReport(options, subject);
  const series = query.data?.[0];
  return (
    <>
      {subject.group === "Removed" && (
        <Notice>{subject.label} has been removed from the site.</Notice>
      )}
      <ReportStatus query={query} />
      {series && (
        <>
          <Summary series={series} measures={subject.measures} measure={measure} />
          <section className="card stack" aria-labelledby="over-time">
            <div className="heading">
              <h2>
                <span id="over-time">{MEASURES[measure].title}</span>
                <small>per {INTERVALS[options.interval].label.toLowerCase()}</small>
              </h2>
              {subject.measures.length > 1 && (
                <SegmentedControl
                  aria-label="Measure"
                  size="xs"
                  data={subject.measures.map((value) => ({ value, label: MEASURES[value].title }))}
                  value={measure}
                  onChange={(value) => onMeasureChange(value as Measure)}
                />
              )}
            </div>
            <SeriesChart series={series} options={options} measure={measure} />
          </section>
          <WeeklyHeatmap subject={subject} period={options.period} measure={measure} />
          {subject.cameraId && (
            <Gaps cameraId={subject.cameraId} period={options.period} total={series.total} />
          )}
        </>
      )}
    </>
  );
}

const NO_VALUE_HINTS: Partial<Record<Measure, string>> = {
  density: "Density needs the zone's area, or a calibrated camera.",
  wait: "A wait is known while people queue, once three have been served.",
  dwell: "A stay counts when it ends.",
};

function SeriesChart(props: { series: ReportSeries; options: ReportOptions; measure: Measure }) {
  const { series, options, measure } = props;
  const { timezone } = useSite();
  const previousPoints = useMemo(() => alignPreviousPoints(series), [series]);
  const [metric] = MEASURES[measure].metrics;
  if (
    ![...series.points, ...series.previous_points].some((point) => metric.getValue(point) !== null)
  ) {
    const isClosed = options.isOpeningHoursOnly && !series.points.length;
    const [title, hint] = isClosed
      ? ["The site was closed in this period"]
      : series.total.observed
        ? ["Nothing was measured in this period", NO_VALUE_HINTS[measure]]
        : [
            "Nothing was seen in this period",
            "That does not mean that nobody was there. History begins when counting does.",
          ];
    return (
      <EmptyState Icon={CalendarOff} title={title}>
        {hint}
      </EmptyState>
    );
  }
  return (
    <Chart
      points={series.points}
      previousPoints={previousPoints}
      measure={measure}
      interval={options.interval}
      timezone={timezone}
    />
  );
}

/** Returns, for each point, the one at the same offset in the period before. */
function alignPreviousPoints({ points, total, previous_points, previous_total }: ReportSeries) {
  if (!previous_total) return undefined;
  const shiftMs = Date.parse(total.start) - Date.parse(previous_total.start);
  const starts = previous_points.map(({ start }) => Date.parse(start));
  return points.map((point) => {
    const time = (Date.parse(point.start) + Date.parse(point.end)) / 2 - shiftMs;
    const candidate = previous_points[starts.findLastIndex((start) => start <= time)];
    // The last point is cut short if this period has not ended.
    const isMatch = candidate && Date.parse(point.start) - shiftMs < Date.parse(candidate.end);
    return isMatch ? candidate : undefined;
  });
}
