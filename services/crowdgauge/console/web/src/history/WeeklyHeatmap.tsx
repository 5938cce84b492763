import { useMemo } from "react";
import { useSite } from "../api/site";
import type { HistoryPoint } from "../api/types";
import { ErrorNotice } from "../components/Notice";
import { formatNumber, WEEKDAYS } from "../format";
import { MEASURES, type Measure, type Metric } from "./measures";
import { getPeriodDays, type Period } from "./period";
import { useReport } from "./report";
import type { Subject } from "./subjects";

const HOURS = Array.from({ length: 24 }, (_, hour) => String(hour).padStart(2, "0"));
const DESCRIPTIONS = {
  people: "Mean people",
  visitors: "Mean visitors",
  crossings: "Mean crossings in",
};

interface Props {
  subject: Subject;
  period: Period;
  measure: Measure;
}

/** Mean per weekday and hour. A `period` shorter than a week is replaced by the last 4 weeks. */
export function WeeklyHeatmap({ subject, period, measure }: Props) {
  const { timezone } = useSite();
  const isShort = getPeriodDays(period) < 7;
  const { data, error } = useReport(
    { period: isShort ? "28d" : period, interval: "hour" },
    subject,
  );
  const shownMeasure = measure === "visitors" || measure === "crossings" ? measure : "people";
  const means = useMemo(
    () => computeSlotMeans(data?.[0]?.points ?? [], MEASURES[shownMeasure].metrics[0], timezone),
    [data, shownMeasure, timezone],
  );
  const maximum = Math.max(0, ...means.values());
  const busiestSlot = maximum > 0 && [...means].find(([, mean]) => mean === maximum)?.[0];
  return (
    <section className="card stack" aria-labelledby="week">
      <h2>
        <span id="week">Busiest hours</span>
        <small>
          {DESCRIPTIONS[shownMeasure]} over {isShort ? "the last four weeks" : "this period"}
          {busiestSlot && `, highest on ${busiestSlot}:00`}
        </small>
      </h2>
      <ErrorNotice error={error} />
      <div className="scroll-x" hidden={!data}>
        <table className="week">
          <thead>
            <tr>
              <td />
              {HOURS.map((hour) => (
                <th key={hour} scope="col">
                  {hour}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {WEEKDAYS.map((day) => (
              <tr key={day}>
                <th scope="row">{day}</th>
                {HOURS.map((hour) => {
                  const mean = means.get(`${day} ${hour}`);
                  if (mean === undefined)
                    return <td key={hour} className="hatched" title="Not seen" />;
                  const opacityPercent = 4 + (46 * mean) / (maximum || 1);
                  return (
                    <td
                      key={hour}
                      className={busiestSlot === `${day} ${hour}` ? "busiest" : undefined}
                      style={{
                        background: `color-mix(in srgb, var(--accent) ${opacityPercent}%, transparent)`,
                      }}
                    >
                      {formatNumber(mean, mean > 0 && maximum < 10 ? 1 : 0)}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

/** Returns the means weighted by observed time, by weekday and hour, such as "Mon 09". */
function computeSlotMeans(points: HistoryPoint[], metric: Metric, timeZone: string) {
  const slotFormat = new Intl.DateTimeFormat("en", {
    timeZone,
    weekday: "short",
    hour: "2-digit",
    hourCycle: "h23",
  });
  const totals = new Map<string, { sum: number; weight: number }>();
  for (const point of points) {
    const [start, value] = [Date.parse(point.start), metric.getValue(point)];
    const weight = point.observed * (Math.min(Date.parse(point.end), Date.now()) - start);
    if (value === null || weight <= 0) continue;
    const dateParts = slotFormat.formatToParts(start);
    const getDatePart = (name: string) => dateParts.find(({ type }) => type === name)?.value;
    const slot = `${getDatePart("weekday")} ${getDatePart("hour")}`;
    const total = totals.get(slot) ?? { sum: 0, weight: 0 };
    totals.set(slot, { sum: total.sum + weight * value, weight: total.weight + weight });
  }
  return new Map([...totals].map(([slot, { sum, weight }]) => [slot, sum / weight]));
}
