import { useWindowEvent } from "@mantine/hooks";
import { useRef, useState } from "react";
import { ApiError, useApiClient } from "../api/client";
import type { Schemas } from "../api/types";
import { getRecordingRoute, type Recording, type Tally } from "./api";

const RETRY_DELAY_MS = 1500;
const TRANSIENT_REASONS = ["unreachable", "unavailable", "too_many"];

export type TallyDraft = ReturnType<typeof useTallyDraft>;

/** A tally that is saved on the server after each change, one request at a time. */
export function useTallyDraft(recording: Recording, initial: Schemas["SavedTally"]) {
  const client = useApiClient();
  // A new tally covers nothing yet. Without `until_seconds` it would cover the whole recording.
  const [tally, setTally] = useState<Tally>(
    initial.revision ? initial.tally : { ...initial.tally, until_seconds: 0 },
  );
  const [savedTally, setSavedTally] = useState(tally);
  const [error, setError] = useState<Error | null>(null);
  const { current: queue } = useRef({
    latest: tally,
    sent: tally,
    revision: initial.revision,
    tail: Promise.resolve(),
  });
  const isSaved = savedTally === tally;
  useWindowEvent("beforeunload", (event) => isSaved || event.preventDefault());

  async function saveLatest() {
    const body = queue.latest;
    // The same body is repeated, which the server accepts even if it has already stored it.
    while (queue.sent !== body) {
      try {
        const { revision } = await client.fetchJson<Schemas["SavedTally"]>(
          `${getRecordingRoute(recording)}/tally`,
          { method: "PUT", body, query: { revision: queue.revision } },
        );
        Object.assign(queue, { sent: body, revision });
        setSavedTally(body);
        setError(null);
      } catch (saveError) {
        setError(saveError as Error);
        if (saveError instanceof ApiError && !TRANSIENT_REASONS.includes(saveError.reason)) return;
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
      }
    }
  }

  return {
    tally,
    isSaved,
    error,
    updateTally: (getChanges: (current: Tally) => Partial<Tally>) => {
      queue.latest = { ...queue.latest, ...getChanges(queue.latest) };
      setTally(queue.latest);
      queue.tail = queue.tail.then(saveLatest);
    },
    /** Resolves to the stored revision once every change is saved. */
    flushChanges: async () => {
      await queue.tail;
      if (queue.sent !== queue.latest) throw new Error("the tally has not been saved");
      return queue.revision;
    },
  };
}
