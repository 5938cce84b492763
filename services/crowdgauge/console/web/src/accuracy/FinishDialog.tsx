import { Button, Checkbox, Modal, NumberInput } from "@mantine/core";
import { useState } from "react";
import { useLocation } from "wouter";
import { getDisplayName, useApiMutation } from "../api/site";
import { ErrorNotice } from "../components/Notice";
import { formatCount, parseNumber } from "../format";
import { getRecordingHref, getRecordingRoute, type Recording } from "./api";
import { formatVideoTime } from "./format";
import type { TallyDraft } from "./useTallyDraft";

interface Props {
  recording: Recording;
  durationSeconds: number;
  draft: TallyDraft;
  onClose: () => void;
}

/** Asks what the tally covers, so that nothing unwatched is scored, and creates the report. */
export function FinishDialog({ recording, durationSeconds, draft, onClose }: Props) {
  const { tally } = draft;
  const [, navigate] = useLocation();
  const [lineIds, setLineIds] = useState(tally.lines);
  const [untilInput, setUntilInput] = useState<number | string>(
    Math.ceil(tally.until_seconds ?? durationSeconds),
  );
  const untilSeconds = parseNumber(untilInput);
  const completeTally = useApiMutation(async (client) => {
    draft.updateTally(() => ({ lines: lineIds, until_seconds: untilSeconds }));
    const query = { revision: await draft.flushChanges() };
    await client.sendRequest(`${getRecordingRoute(recording)}/report`, { method: "POST", query });
    navigate(getRecordingHref(recording, "report"));
  }, "recordings");

  return (
    <Modal opened onClose={onClose} title="Finish the tally" size="md">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          completeTally.mutate();
        }}
      >
        {recording.lines.map((line) => {
          const markCount = tally.crossings.filter((mark) => mark.line === line.id).length;
          return markCount ? (
            <p key={line.id}>
              {getDisplayName(line)}: {formatCount(markCount, "crossing")}
            </p>
          ) : (
            <Checkbox
              key={line.id}
              label={`I watched ${getDisplayName(line)}, and nobody crossed it`}
              description="Otherwise the report leaves it out."
              checked={lineIds.includes(line.id)}
              onChange={({ target }) =>
                setLineIds([
                  ...lineIds.filter((id) => id !== line.id),
                  ...(target.checked ? [line.id] : []),
                ])
              }
            />
          );
        })}
        {recording.lines.length > 0 && (
          <NumberInput
            label="Lines tallied up to"
            description={`${formatVideoTime(Math.min(untilSeconds ?? durationSeconds, durationSeconds))} of ${formatVideoTime(durationSeconds)}. Later crossings are not scored.`}
            suffix=" s"
            min={0}
            max={Math.ceil(durationSeconds)}
            value={untilInput}
            onChange={setUntilInput}
          />
        )}
        <p>Heads are marked in {formatCount(tally.samples.length, "frame")}.</p>
        <p className="muted small">
          The report reveals the counts. You can revise the tally afterwards, and the report will
          say so.
        </p>
        <ErrorNotice error={completeTally.error} />
        <div className="row">
          <Button type="submit" loading={completeTally.isPending}>
            Create report
          </Button>
          <Button variant="default" onClick={onClose}>
            Keep tallying
          </Button>
        </div>
      </form>
    </Modal>
  );
}
