import { useQuery } from "@tanstack/react-query";
import { encodePath, useApiClient } from "../api/client";
import { findDisplayName, useSite } from "../api/site";
import type { Alert, Schemas } from "../api/types";
import { ErrorNotice } from "../components/Notice";
import { formatPreciseTimestamp, formatTimestamp } from "../format";
import { getPeakLabel } from "./describe";

const POLL_INTERVAL_MS = 5000;

export function Snapshots({ alert }: { alert: Alert }) {
  const { cameras, timezone } = useSite();
  const client = useApiClient();
  const { data, error } = useQuery({
    queryKey: ["snapshots", alert.id],
    queryFn: ({ signal }) =>
      client.fetchJson<Schemas["ListAlertSnapshotsResponse"]>(
        encodePath`alerts/${alert.id}/snapshots`,
        { signal },
      ),
    refetchInterval: POLL_INTERVAL_MS,
    gcTime: 0,
  });
  if (!data?.snapshots.length) return <ErrorNotice error={error} />;
  return (
    <section className="card snapshots" aria-label="Snapshots">
      {data.snapshots.map(({ moment, camera_id, time, expires_at, jpeg_base64 }) => {
        const label = `${moment === "fired" ? "Firing" : getPeakLabel(alert)}, ${findDisplayName(cameras, camera_id)}`;
        return (
          <figure key={`${moment}/${camera_id}`}>
            <img src={`data:image/jpeg;base64,${jpeg_base64}`} alt={label} />
            <figcaption className="small">
              <b>{label}</b>
              <p className="muted">
                {formatPreciseTimestamp(time, timezone)} · blurred · kept until{" "}
                {formatTimestamp(expires_at, timezone)}
              </p>
            </figcaption>
          </figure>
        );
      })}
    </section>
  );
}
