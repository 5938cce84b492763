import { useQuery } from "@tanstack/react-query";
import { type Query, useApiClient } from "../api/client";
import { useSite } from "../api/site";
import type { Schemas } from "../api/types";
import { buildPeriodQuery, type Interval, type Period } from "./period";
import type { Subject } from "./subjects";

export const POLL_INTERVAL_MS = 30_000;

export type ReportSeries = Schemas["ReportSeries"];

export interface ReportOptions {
  period: Period;
  interval: Interval;
  isCompared?: boolean;
  isOpeningHoursOnly?: boolean;
}

/** Returns the query of `report` and `report.csv`. Without `subject`, it selects the whole site. */
export const buildReportQuery = (options: ReportOptions, subject?: Subject): Query => ({
  ...(subject && {
    ...(subject.cameraId ? { camera_id: subject.cameraId } : { space_id: subject.id }),
    subject: subject.kind,
    id: subject.id,
  }),
  ...buildPeriodQuery(options.period),
  interval: options.interval,
  compare: options.isCompared,
  opening_hours: options.isOpeningHoursOnly,
});

/** Polls a report. `data` is undefined after a change of arguments, never that of the old ones. */
export function useReport(options: ReportOptions, subject?: Subject) {
  const client = useApiClient();
  const { timezone, opening_hours } = useSite();
  return useQuery({
    queryKey: ["report", subject?.route, options, timezone, opening_hours],
    queryFn: ({ signal }) => {
      const query = { ...buildReportQuery(options, subject), limit: null };
      return client.fetchAllPages<ReportSeries>("report", "series", query, signal);
    },
    refetchInterval: ({ state }) => (state.error ? POLL_INTERVAL_MS / 6 : POLL_INTERVAL_MS),
  });
}
