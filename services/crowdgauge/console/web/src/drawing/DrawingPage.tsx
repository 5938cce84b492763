import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Check, Download, Lock } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { encodePath, useApiClient } from "../api/client";
import { getDisplayName, useApiMutation, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { Heading } from "../components/Heading";
import { EmptyState, Notice } from "../components/Notice";
import { Form } from "../setup/Form";
import { DownloadNotice } from "../setup/SetupPage";
import { type Draft, freezeShapeIds, toDrawing } from "./draft";
import { Editor } from "./Editor";
import { listReversalWarnings } from "./reversal";
import { useDraft } from "./storage";
import { formatDraftError, useDrawingValidation } from "./validation";

export function DrawingPage({ camera }: { camera: Camera }) {
  if (useSite().canOperate) return <Drawing camera={camera} />;
  return (
    <EmptyState Icon={Lock} title="This key can only view">
      Drawing needs a key with the operator role.
    </EmptyState>
  );
}

function Drawing({ camera }: { camera: Camera }) {
  const client = useApiClient();
  const { draft, isChanged, revision, setDraft, discardDraft, completeSave } = useDraft(camera);
  const reversalWarnings = listReversalWarnings(useSite(), camera, draft.lines);
  const [isConfirming, setIsConfirming] = useState(false);
  const [discardCount, setDiscardCount] = useState(0);
  const { drawing: body, isComplete } = toDrawing(draft);
  const { floor, validationError } = useDrawingValidation(camera.id, body);

  const route = encodePath`cameras/${camera.id}/drawing`;
  const save = useApiMutation(() =>
    client.fetchJson<Camera>(route, { method: "PUT", query: { revision }, body }),
  );
  const saveDraft = () => {
    const submittedDraft = freezeShapeIds(draft);
    setDraft(submittedDraft);
    setIsConfirming(false);
    // Unlike a callback of `mutate`, the promise also settles after the page has been left.
    save.mutateAsync().then(
      (savedCamera) => completeSave(submittedDraft, savedCamera),
      () => {}, // `save.error` is rendered.
    );
  };
  const download = useMutation({
    mutationFn: () =>
      client.downloadFile("site.yaml", `${route}/site.yaml`, { method: "POST", body }),
  });
  const isFromFile = camera.origin === "file";
  const submission = isFromFile ? download : save;
  const onChange = (next: Draft) => {
    setDraft(next);
    if (submission.isSuccess || submission.isError) submission.reset();
  };
  const error = submission.error ?? validationError;
  const isReady = isComplete && !validationError;

  return (
    <>
      <Heading title={getDisplayName(camera)} back={{ href: "/setup", label: "Set-up" }}>
        {save.isSuccess && !isChanged && (
          <span className="icon-label success" role="status">
            <Check size={16} /> Saved
          </span>
        )}
        {isChanged ? (
          <Button
            variant="default"
            onClick={() => {
              discardDraft();
              submission.reset();
              setDiscardCount(discardCount + 1);
            }}
          >
            Discard changes
          </Button>
        ) : (
          <Button component={Link} href={encodePath`/cameras/${camera.id}`} variant="default">
            Watch it count
          </Button>
        )}
        {isFromFile ? (
          <Button
            leftSection={<Download size={16} />}
            disabled={!isReady}
            loading={download.isPending}
            onClick={() => download.mutate()}
          >
            Download site file
          </Button>
        ) : (
          <Button
            disabled={!isChanged || !isReady}
            loading={save.isPending}
            onClick={reversalWarnings.length ? () => setIsConfirming(true) : saveDraft}
          >
            Save
          </Button>
        )}
      </Heading>
      {isFromFile && (
        <Notice>
          This camera comes from the server's site file or command line. What you draw takes effect
          once you download the site file and start the server with <code>--config</code>.
        </Notice>
      )}
      <Editor
        key={discardCount}
        camera={camera}
        draft={draft}
        floor={isComplete ? floor : undefined}
        onChange={onChange}
      />
      {isConfirming && (
        <Form
          title="Swap in and out?"
          submitLabel="Save"
          isPending={false}
          error={null}
          warnings={reversalWarnings}
          onSubmit={saveDraft}
          onClose={() => setIsConfirming(false)}
        >
          <p>An arrow now points the other way. Totals and history up to now are not changed.</p>
        </Form>
      )}
      <div className="toast">
        {error && <Notice variant="danger">{formatDraftError(draft, error)}</Notice>}
        {!isComplete && (
          <Notice variant="warning">The calibration still needs its measures.</Notice>
        )}
        {download.isSuccess && <DownloadNotice />}
      </div>
    </>
  );
}
