import { Loader } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CalendarOff } from "lucide-react";
import { useApiClient } from "../api/client";
import { type Site, useSite } from "../api/site";
import type { Alert, Schemas } from "../api/types";
import { EmptyState, ErrorNotice } from "../components/Notice";
import { Chart } from "../history/Chart";
import { MEASURES, type Measure } from "../history/measures";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const MARGINS_MS = { minute: 15 * MINUTE_MS, hour: 6 * 60 * MINUTE_MS };
const POLL_INTERVAL_MS = 10_000;

/** Returns the measure to draw, and the threshold if history has the rule's own value. */
function selectMeasure(site: Site, alert: Alert): [Measure, number | null] {
  const { kind, threshold } = alert;
  const capacity = site.spaces.find(({ id }) => id === alert.space_id)?.capacity;
  if (kind === "capacity") return ["people", threshold && capacity ? threshold * capacity : null];
  if (kind === "count" || kind === "out_of_hours") return ["people", threshold];
  if (kind === "wait") return ["wait", threshold];
  if (kind === "wrong_way") return ["crossings", null];
  if (kind === "density" && alert.zone_id) return ["density", threshold];
  return [kind === "peak_density" && alert.zone_id ? "density" : "people", null];
}

function buildQuery(site: Site, alert: Alert) {
  const startMs = Date.parse(alert.met_at);
  const endMs = alert.cleared_at ? Date.parse(alert.cleared_at) : Date.now();
  const hasMinutes = Date.now() - startMs < site.retention.minutes_days * DAY_MS;
  const interval = hasMinutes && endMs - startMs < DAY_MS ? "minute" : "hour";
  const { camera_id, space_id, zone_id, line_id } = alert;
  return {
    camera_id,
    space_id,
    subject: space_id ? "space" : zone_id ? "zone" : line_id ? "line" : "camera",
    id: space_id ?? zone_id ?? line_id ?? camera_id,
    interval,
    since: new Date(startMs - MARGINS_MS[interval]).toISOString(),
    until: new Date(endMs + MARGINS_MS[interval]).toISOString(),
  };
}

export function AlertChart({ alert }: { alert: Alert }) {
  const site = useSite();
  const client = useApiClient();
  const { data, error } = useQuery({
    queryKey: ["alertHistory", alert.id],
    queryFn: ({ signal }) =>
      client.fetchJson<Schemas["GetHistoryResponse"]>("history", {
        query: buildQuery(site, alert),
        signal,
      }),
    refetchInterval: POLL_INTERVAL_MS,
  });
  const [measure, threshold] = selectMeasure(site, alert);
  const points = data?.series[0]?.points ?? [];
  return (
    <section className="card stack" aria-label="Around the alert">
      <h2>
        {MEASURES[measure].title} around the alert
        {data && <small>by the {data.interval}</small>}
      </h2>
      <ErrorNotice error={error} />
      {data && points.some(({ observed }) => observed > 0) ? (
        <Chart
          points={points}
          measure={measure}
          interval={data.interval}
          timezone={site.timezone}
          threshold={threshold ?? undefined}
        />
      ) : data ? (
        <EmptyState Icon={CalendarOff} title="Nothing was seen in this period" />
      ) : (
        !error && <Loader mx="auto" my="xl" aria-label="Loading" />
      )}
    </section>
  );
}
