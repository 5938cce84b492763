import { NumberInput, SegmentedControl, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { encodePath, useApiClient } from "../api/client";
import { getDisplayName, useApiMutation, useSite } from "../api/site";
import type { Schemas, Space } from "../api/types";
import { ErrorNotice } from "../components/Notice";
import { formatNumber, formatTimestamp } from "../format";
import { Form, getFieldError } from "../setup/Form";

const RECENT_CORRECTION_COUNT = 5;
const POLL_INTERVAL_MS = 2000;
const MODES = {
  "Set to": { label: "People in it now", toBody: (amount: number) => ({ occupancy: amount }) },
  Add: { label: "People to add", toBody: (amount: number) => ({ difference: amount }) },
  Subtract: { label: "People to subtract", toBody: (amount: number) => ({ difference: -amount }) },
};

/** The payload of `space.corrected`. An earlier release recorded no `occupancy_before`. */
type CorrectionRecord = {
  occupancy_before?: number | null;
  occupancy: number;
  by: string;
  reason: string;
};

interface Props {
  space: Space;
  occupancy?: number | null;
  onClose: () => void;
}

export function CorrectionForm({ space, occupancy, onClose }: Props) {
  const [mode, setMode] = useState<keyof typeof MODES>("Set to");
  const [amount, setAmount] = useState<number | string>("");
  const [reason, setReason] = useState("");
  const correct = useApiMutation(
    (client) =>
      client.sendRequest(encodePath`spaces/${space.id}/corrections`, {
        method: "POST",
        body: { ...MODES[mode].toBody(Number(amount)), reason: reason.trim() },
      }),
    "corrections",
  );
  return (
    <Form
      title={`Correct ${getDisplayName(space)}`}
      submitLabel="Correct"
      isPending={correct.isPending}
      error={correct.error}
      fields={["occupancy", "difference", "reason"]}
      onSubmit={() => correct.mutate(undefined, { onSuccess: onClose })}
      onClose={onClose}
    >
      <p>
        Its occupancy is <b>{occupancy == null ? "unknown" : formatNumber(occupancy)}</b>. A
        correction shows once every door is counted up to now: in seconds, or in half a minute if a
        door has stopped reporting.
      </p>
      <SegmentedControl
        aria-label="How to correct it"
        data={Object.keys(MODES)}
        value={mode}
        onChange={(value) => setMode(value as keyof typeof MODES)}
      />
      <NumberInput
        label={MODES[mode].label}
        required
        data-autofocus
        allowDecimal={false}
        allowNegative={false}
        value={amount}
        onChange={setAmount}
        error={getFieldError(correct.error, "occupancy", "difference")}
      />
      <TextInput
        label="Reason"
        required
        maxLength={200}
        value={reason}
        onChange={(event) => setReason(event.target.value)}
        error={getFieldError(correct.error, "reason")}
      />
      <RecentCorrections spaceId={space.id} />
    </Form>
  );
}

function RecentCorrections({ spaceId }: { spaceId: string }) {
  const { timezone } = useSite();
  const client = useApiClient();
  const { data, error } = useQuery({
    queryKey: ["corrections", spaceId],
    queryFn: ({ signal }) =>
      client.fetchJson<Schemas["ListEventsResponse"]>("events", {
        query: {
          space_id: spaceId,
          type: "space.corrected",
          newest_first: true,
          limit: RECENT_CORRECTION_COUNT,
        },
        signal,
      }),
    refetchInterval: POLL_INTERVAL_MS,
  });
  if (!data?.events.length) return <ErrorNotice error={error} />;
  return (
    <section aria-label="Recent corrections">
      <h3>Recent corrections</h3>
      {data.events.map(({ id, timestamp, data: payload }) => {
        const { occupancy_before: before, occupancy, by, reason } = payload as CorrectionRecord;
        const change = `${before == null ? "unknown" : formatNumber(before)} → ${formatNumber(occupancy)}`;
        return (
          <p key={id} className="muted small">
            {[formatTimestamp(timestamp, timezone), change, by, reason].filter(Boolean).join(" · ")}
          </p>
        );
      })}
    </section>
  );
}
