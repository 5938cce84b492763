import { Button, Loader, Switch } from "@mantine/core";
import { type UseQueryResult, useMutation } from "@tanstack/react-query";
import { CloudOff, Download } from "lucide-react";
import { type Query, useApiClient } from "../api/client";
import { useSite } from "../api/site";
import { EmptyState, formatError, Notice } from "../components/Notice";
import { formatTimestamp } from "../format";

/** Returns a button that downloads `report.csv` for `getQuery`, and the last attempt's error. */
export function useCsvDownload(getQuery: (() => Query) | null) {
  const client = useApiClient();
  const download = useMutation({
    mutationFn: (query: Query) => client.downloadFile(null, "report.csv", { query }),
  });
  const downloadButton = (
    <Button
      variant="default"
      leftSection={<Download size={16} />}
      disabled={!getQuery}
      loading={download.isPending}
      onClick={() => getQuery && download.mutate(getQuery())}
    >
      Download CSV
    </Button>
  );
  return { downloadButton, downloadError: download.error };
}

export function OpeningHoursSwitch(props: {
  checked: boolean;
  onChange: (checked: boolean) => void;
}) {
  const hasOpeningHours = useSite().opening_hours.length > 0;
  return (
    <Switch
      label={hasOpeningHours ? "Opening hours only" : "Opening hours only (none are set)"}
      disabled={!hasOpeningHours && !props.checked}
      checked={props.checked}
      onChange={(event) => props.onChange(event.target.checked)}
    />
  );
}

/** Shows that `query` is loading, has failed, or could not be refreshed. */
export function ReportStatus({ query }: { query: UseQueryResult }) {
  const { timezone } = useSite();
  const { data, error, dataUpdatedAt } = query;
  if (data) {
    return (
      error && (
        <Notice variant="warning">
          These figures are from {formatTimestamp(dataUpdatedAt, timezone)}. {formatError(error)}
        </Notice>
      )
    );
  }
  return (
    <div className="card">
      {error ? (
        <EmptyState Icon={CloudOff} title="The history cannot be read">
          {formatError(error)}
        </EmptyState>
      ) : (
        <Loader mx="auto" my="xl" display="block" aria-label="Loading" />
      )}
    </div>
  );
}
