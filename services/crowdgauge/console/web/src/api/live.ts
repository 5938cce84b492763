import { useDocumentVisibility } from "@mantine/hooks";
import { createParser } from "eventsource-parser";
import { startTransition, useEffect, useState } from "react";
import { type ApiClient, type Query, useApiClient } from "./client";
import type { CameraState, Schemas, SpaceState } from "./types";

// The server sends data at least every 5 seconds, so a longer idle time means a dead connection.
const IDLE_TIMEOUT_MS = 8000;
const RETRY_DELAY_MS = 1500;

type Message = Schemas["WatchStatesResponse"];

export interface LiveStates {
  cameras: ReadonlyMap<string, CameraState>;
  spaces: ReadonlyMap<string, SpaceState>;
  /** The stream is disconnected: the states are the last received and may be out of date. */
  isStale: boolean;
  receivedAt: number | null;
}

const EMPTY_STATES: LiveStates = {
  cameras: new Map(),
  spaces: new Map(),
  isStale: false,
  receivedAt: null,
};

/** Subscribes to the states that match `filter` (none if null) while the document is visible. */
export function useLiveStates(
  filter: { camera_id?: string[]; space_id?: string[] } | null,
): LiveStates {
  const client = useApiClient();
  const isVisible = useDocumentVisibility() === "visible";
  const [live, setLive] = useState(EMPTY_STATES);
  const filterJson = filter && JSON.stringify(filter);

  useEffect(() => {
    const markStale = () => setLive((previous) => ({ ...previous, isStale: true }));
    if (!isVisible) return markStale();
    if (!filterJson) return;
    const controller = new AbortController();
    // A transition lets scrolling and typing preempt the rendering of many changed cards.
    const onMessage = (message: Message) =>
      startTransition(() => setLive((previous) => mergeStates(previous, message)));
    (async () => {
      while (!controller.signal.aborted) {
        // Every failure is handled by reconnecting. A rejected key has already caused a sign-out.
        await readStateStream(client, JSON.parse(filterJson), controller.signal, onMessage).catch(
          () => {},
        );
        if (controller.signal.aborted) return;
        markStale();
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS * (1 + Math.random())));
      }
    })();
    return () => controller.abort();
  }, [client, filterJson, isVisible]);

  return live;
}

// EventSource is not used because it cannot send the API key in a header.
async function readStateStream(
  client: ApiClient,
  query: Query,
  stopSignal: AbortSignal,
  onMessage: (message: Message) => void,
) {
  const idleController = new AbortController();
  const startIdleTimer = () => setTimeout(() => idleController.abort(), IDLE_TIMEOUT_MS);
  const parser = createParser({
    onEvent: ({ event, data }) => event || onMessage(JSON.parse(data)),
  });
  let timer = startIdleTimer();
  try {
    const signal = AbortSignal.any([stopSignal, idleController.signal]);
    const { body } = await client.openStream("state/stream", { query, signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      clearTimeout(timer);
      timer = startIdleTimer();
      parser.feed(chunk.value);
    }
  } finally {
    clearTimeout(timer);
  }
}

function mergeStates(previous: LiveStates, message: Message): LiveStates {
  const base = message.complete ? EMPTY_STATES : previous;
  const [cameras, spaces] = [new Map(base.cameras), new Map(base.spaces)];
  for (const state of message.cameras) cameras.set(state.camera_id, state);
  for (const state of message.spaces) spaces.set(state.space_id, state);
  return { cameras, spaces, isStale: false, receivedAt: Date.now() };
}
