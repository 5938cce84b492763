import { ActionIcon, Button } from "@mantine/core";
import { ChevronLeft, ChevronRight, Printer } from "lucide-react";
import { useSite } from "../api/site";
import { Heading } from "../components/Heading";
import { ErrorNotice } from "../components/Notice";
import { formatPercent } from "../format";
import { MIN_OBSERVED_RATIO } from "../history/measures";
import { DAY_MS, formatSiteTime } from "../history/period";
import { OpeningHoursSwitch, ReportStatus, useCsvDownload } from "../history/ReportControls";
import { buildReportQuery, type ReportOptions, useReport } from "../history/report";
import { useHashRoute } from "../history/useHashRoute";
import { NoCameras } from "../overview/Overview";
import { WeeklyTables } from "./WeeklyTables";

// Dates are strings such as 2026-03-23. Their arithmetic is in UTC, where each day has 24 hours.
const addDays = (date: string, days: number) =>
  new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);
const getMonday = (date: string) => addDays(date, -((new Date(date).getUTCDay() + 6) % 7));
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "long", timeZone: "UTC" });

/** The whole site's figures for the week that contains the date in the path, or else last week. */
export function WeeklyReportPage() {
  const site = useSite();
  const { path, parameters, navigate } = useHashRoute();
  const thisMonday = getMonday(formatSiteTime(Date.now(), site.timezone).slice(0, 10));
  const requestedDate = path.match(/^\/reports\/(\d{4}-\d\d-\d\d)$/)?.[1] ?? "";
  const monday = Date.parse(requestedDate) ? getMonday(requestedDate) : addDays(thisMonday, -7);
  const dates = Array.from({ length: 7 }, (_, index) => addDays(monday, index));
  const options: ReportOptions = {
    period: { since: monday, until: addDays(monday, 7) },
    interval: "day",
    isOpeningHoursOnly: parameters.has("opening_hours"),
  };
  const query = useReport({ ...options, isCompared: true });
  const { downloadButton, downloadError } = useCsvDownload(() => buildReportQuery(options));
  const showWeek = (offsetDays: number) => navigate(`/reports/${addDays(monday, offsetDays)}`);
  const notes = [site.name, site.timezone, options.isOpeningHoursOnly && "Opening hours only"];
  return (
    <>
      <Heading title="Weekly report" note={notes.filter(Boolean).join(" · ")}>
        <div className="row screen-only">
          {downloadButton}
          <Button
            leftSection={<Printer size={16} />}
            disabled={!query.data}
            onClick={() => print()}
          >
            Print
          </Button>
        </div>
      </Heading>
      <ErrorNotice error={downloadError} />
      <div className="heading week-picker">
        <div className="title">
          <ActionIcon
            className="screen-only"
            variant="default"
            size={36}
            aria-label="Previous week"
            onClick={() => showWeek(-7)}
          >
            <ChevronLeft size={18} />
          </ActionIcon>
          <h2>
            {DATE_FORMAT.formatRange(new Date(monday), new Date(addDays(monday, 6)))}
            {monday === thisMonday && <small>so far</small>}
          </h2>
          <ActionIcon
            className="screen-only"
            variant="default"
            size={36}
            aria-label="Next week"
            disabled={monday >= thisMonday}
            onClick={() => showWeek(7)}
          >
            <ChevronRight size={18} />
          </ActionIcon>
        </div>
        <div className="screen-only">
          <OpeningHoursSwitch
            checked={!!options.isOpeningHoursOnly}
            onChange={(checked) =>
              navigate(`/reports/${monday}`, { opening_hours: checked ? "1" : "" })
            }
          />
        </div>
      </div>
      <ReportStatus query={query} />
      {query.data?.length === 0 && <NoCameras />}
      {!!query.data?.length && (
        <>
          <WeeklyTables seriesList={query.data} dates={dates} />
          <p className="muted small">
            Changes are from the week before. * Under {formatPercent(MIN_OBSERVED_RATIO)} of the
            time was seen. ? Unknown. – Closed, still to come, or not measured.
          </p>
        </>
      )}
    </>
  );
}
