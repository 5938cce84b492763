// Keeps each draft in sessionStorage, so that it survives navigation and server outages.

import { useState } from "react";
import type { Camera } from "../api/types";
import { createDraft, type Draft } from "./draft";

/** `base` is the saved drawing, as JSON, that the camera had at `revision`. */
type StoredDraft = { draft: Draft; base: string; revision: Camera["revision"] } | null;

const KEY_PREFIX = `crowdgauge.drawing:${location.pathname}:`;

export function useDraft(camera: Camera) {
  const storageKey = KEY_PREFIX + camera.id;
  const loadDraft = (): StoredDraft => JSON.parse(sessionStorage.getItem(storageKey) ?? "null");
  const [stored, setStored] = useState(loadDraft);
  const storeDraft = (next: StoredDraft) => {
    sessionStorage.setItem(storageKey, JSON.stringify(next));
    setStored(next);
  };
  const savedJson = JSON.stringify(createDraft(camera));
  const modified = stored && JSON.stringify(stored.draft) !== savedJson ? stored : null;
  // Only a concurrent change to the drawing is a conflict, not a new name or password.
  const revision = modified && modified.base !== savedJson ? modified.revision : camera.revision;
  return {
    draft: modified?.draft ?? createDraft(camera),
    isChanged: !!modified,
    revision,
    setDraft: (draft: Draft) =>
      storeDraft(
        JSON.stringify(draft) === savedJson
          ? null
          : { draft, base: modified?.base ?? savedJson, revision },
      ),
    discardDraft: () => storeDraft(null),
    /** Discards the draft, or rebases it on `savedCamera` if it was edited during the request. */
    completeSave: (submittedDraft: Draft, savedCamera: Camera) => {
      const draft = loadDraft()?.draft;
      const base = JSON.stringify(createDraft(savedCamera));
      const isEdited = draft && JSON.stringify(draft) !== JSON.stringify(submittedDraft);
      storeDraft(isEdited ? { draft, base, revision: savedCamera.revision } : null);
    },
  };
}

/** Deletes the drafts of removed cameras, which a later camera with the same id would inherit. */
export function deleteOrphanedDrafts(cameras: Camera[]) {
  const validKeys = new Set(cameras.map(({ id }) => KEY_PREFIX + id));
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(KEY_PREFIX) && !validKeys.has(key)) sessionStorage.removeItem(key);
  }
}
