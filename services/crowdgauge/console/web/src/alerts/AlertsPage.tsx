import { Button, NativeSelect, TextInput } from "@mantine/core";
import { useDebouncedValue, useSessionStorage } from "@mantine/hooks";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { type Query, useApiClient } from "../api/client";
import { getDisplayName, useSite } from "../api/site";
import type { Schemas } from "../api/types";
import { Heading } from "../components/Heading";
import { ErrorNotice, Notice } from "../components/Notice";
import { AlertRow, SEVERITIES } from "./AlertRow";

const PAGE_SIZE = 50;
const POLL_INTERVAL_MS = 10_000;
const DEBOUNCE_MS = 300;
const NO_FILTERS = { search: "", severity: "", rule: "", state: "", firstDay: "", lastDay: "" };
const STATE_QUERIES: Record<string, Query> = {
  Open: { open: true },
  Cleared: { open: false },
  "Not acknowledged": { acknowledged: false },
  Acknowledged: { acknowledged: true },
};
const ANY_OPTION = { value: "", label: "Any" };

/** Bounds have no UTC offset, so the API interprets them in the site's time zone. */
const buildQuery = (filters: typeof NO_FILTERS): Query => ({
  search: filters.search.trim() || null,
  severity: filters.severity || null,
  rule_id: filters.rule || null,
  since: filters.firstDay ? `${filters.firstDay}T00:00:00` : null,
  until: filters.lastDay ? `${filters.lastDay}T23:59:59.999999` : null,
  ...STATE_QUERIES[filters.state],
});

export function AlertsPage() {
  const site = useSite();
  const client = useApiClient();
  // Stored, so that they survive a visit to an alert's page.
  const [filters, setFilters] = useSessionStorage({
    key: `crowdgauge.alert-filters:${location.pathname}`,
    defaultValue: NO_FILTERS,
    getInitialValueInEffect: false,
  });
  const [queryJson] = useDebouncedValue(JSON.stringify(buildQuery(filters)), DEBOUNCE_MS);
  const { data, error, hasNextPage, fetchNextPage, isFetchingNextPage } = useInfiniteQuery({
    queryKey: ["alerts", "list", queryJson],
    queryFn: ({ pageParam: cursor, signal }) =>
      client.fetchJson<Schemas["ListAlertsResponse"]>("alerts", {
        query: { ...JSON.parse(queryJson), limit: PAGE_SIZE, cursor },
        signal,
      }),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: POLL_INTERVAL_MS,
  });
  const alerts = data?.pages.flatMap((page) => page.alerts);
  const isFiltered = Object.values(filters).some(Boolean);
  const bindFilter = (name: keyof typeof filters) => ({
    value: filters[name],
    onChange: ({ target }: { target: { value: string } }) =>
      setFilters({ ...filters, [name]: target.value }),
  });
  const note = `Times are in ${site.timezone}. Cleared alerts are kept for ${site.retention.events_days} days.`;

  return (
    <>
      <Heading title="Alerts" note={note}>
        {isFiltered && (
          <Button variant="default" onClick={() => setFilters(NO_FILTERS)}>
            Clear filters
          </Button>
        )}
      </Heading>
      <div className="card alert-filters">
        <TextInput
          type="search"
          label="Search"
          placeholder="Rule, place, person or note"
          maxLength={200}
          leftSection={<Search size={16} />}
          {...bindFilter("search")}
        />
        <NativeSelect
          label="Severity"
          data={[
            ANY_OPTION,
            ...Object.entries(SEVERITIES).map(([value, { label }]) => ({ value, label })),
          ]}
          {...bindFilter("severity")}
        />
        <NativeSelect
          label="Rule"
          data={[
            ANY_OPTION,
            ...site.rules.map((rule) => ({ value: rule.id, label: getDisplayName(rule) })),
          ]}
          {...bindFilter("rule")}
        />
        <NativeSelect
          label="State"
          data={[ANY_OPTION, ...Object.keys(STATE_QUERIES)]}
          {...bindFilter("state")}
        />
        <TextInput type="date" label="First day" {...bindFilter("firstDay")} />
        <TextInput type="date" label="Last day" {...bindFilter("lastDay")} />
      </div>
      {filters.lastDay && filters.firstDay > filters.lastDay ? (
        <Notice>Choose a last day that is not before the first.</Notice>
      ) : (
        <ErrorNotice error={error} />
      )}
      <section aria-label="Alert history">
        {(alerts || !error) && (
          <ul className="card rows">
            {alerts?.map((alert) => (
              <AlertRow key={alert.id} alert={alert} />
            ))}
            {!alerts?.length && (
              <li className="muted">
                {alerts ? (isFiltered ? "No alert matches." : "No alert has fired.") : "Loading…"}
              </li>
            )}
            {hasNextPage && (
              <li>
                <Button
                  variant="subtle"
                  loading={isFetchingNextPage}
                  onClick={() => fetchNextPage()}
                >
                  Show older alerts
                </Button>
              </li>
            )}
          </ul>
        )}
      </section>
    </>
  );
}
