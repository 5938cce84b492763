import { Button } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { encodePath, useApiClient } from "../api/client";
import { useSite } from "../api/site";
import type { HistoryPoint, Schemas } from "../api/types";
import { formatDuration, formatTimestamp } from "../format";
import type { Period } from "./period";
import { POLL_INTERVAL_MS } from "./report";

const FIRST_PAGE_SIZE = 10;
const PAGE_SIZE = 50;
const CAUSE_LABELS: Record<Schemas["Gap"]["cause"], string> = {
  offline: "The camera was offline or not being read",
  lost: "Frames were lost on the way",
  overload: "The server could not keep up",
  sparse: "The frame rate was too low to count lines",
  covered: "The lens was covered or the channel had no signal",
  frozen: "The picture was frozen",
  paused: "The camera was paused",
  moved: "The camera had moved, so zones and lines were not counted",
};

interface Props {
  cameraId: string;
  period: Period;
  /** The point that spans all of `period`. */
  total: HistoryPoint;
}

/** Lists a camera's gaps with their causes. Renders nothing on error; the chart still shows gaps. */
export function Gaps({ cameraId, period, total }: Props) {
  const client = useApiClient();
  const { timezone } = useSite();
  const { data, hasNextPage, fetchNextPage, isFetchingNextPage } = useInfiniteQuery({
    queryKey: ["gaps", cameraId, period],
    queryFn: ({ signal, pageParam: cursor }) => {
      const page = { cursor, limit: cursor ? PAGE_SIZE : FIRST_PAGE_SIZE, newest_first: true };
      return client.fetchJson<Schemas["ListGapsResponse"]>(encodePath`cameras/${cameraId}/gaps`, {
        query: { since: total.start, until: total.end, ...page },
        signal,
      });
    },
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: POLL_INTERVAL_MS,
  });
  const gaps = data?.pages.flatMap((page) => page.gaps);
  if (!gaps?.length) return null;
  return (
    <section aria-labelledby="gaps">
      <h2>
        <span id="gaps">Gaps</span>
        <small>Newest first</small>
      </h2>
      <ul className="card rows">
        {gaps.map(({ start, end, cause }) => (
          <li key={start}>
            <b>{formatTimestamp(start, timezone)}</b>
            <span className="grow">{CAUSE_LABELS[cause]}</span>
            <span className="muted">
              {formatDuration((Date.parse(end) - Date.parse(start)) / 1000)}
            </span>
          </li>
        ))}
        {hasNextPage && (
          <li>
            <Button
              variant="subtle"
              size="compact-sm"
              loading={isFetchingNextPage}
              onClick={() => fetchNextPage()}
            >
              Show earlier gaps
            </Button>
          </li>
        )}
      </ul>
    </section>
  );
}
