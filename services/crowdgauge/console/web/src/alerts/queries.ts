import { useQuery } from "@tanstack/react-query";
import { encodePath, useApiClient } from "../api/client";
import { useApiMutation } from "../api/site";
import type { Alert, Schemas } from "../api/types";

export const ALERT_POLL_MS = 2000;
const MAX_CLEARED_ALERTS = 200;

/** The open alerts, and the critical ones that cleared without an acknowledgement. */
export function useActiveAlerts() {
  const client = useApiClient();
  return useQuery({
    queryKey: ["alerts", "active"],
    queryFn: async ({ signal }) => {
      // In this order, an alert that clears between the two requests is in both results.
      const open = await client.fetchAllPages<Alert>("alerts", "alerts", { open: true }, signal);
      const cleared = await client.fetchJson<Schemas["ListAlertsResponse"]>("alerts", {
        query: {
          open: false,
          acknowledged: false,
          severity: "critical",
          limit: MAX_CLEARED_ALERTS,
        },
        signal,
      });
      return [...new Map([...open, ...cleared.alerts].map((alert) => [alert.id, alert])).values()];
    },
    refetchInterval: ALERT_POLL_MS,
    // A hidden tab still shows alerts in its title, and sounds.
    refetchIntervalInBackground: true,
    staleTime: ALERT_POLL_MS,
  });
}

export const useAcknowledgement = (alert: Alert) =>
  useApiMutation(
    (client, note: string) =>
      client.sendRequest(encodePath`alerts/${alert.id}/acknowledge`, {
        method: "POST",
        body: { note },
      }),
    "alerts",
  );
