import { Button, Modal, NativeSelect, TextInput } from "@mantine/core";
import { useTimeout } from "@mantine/hooks";
import { useState } from "react";
import { Link } from "wouter";
import { encodePath } from "../api/client";
import { useLiveStates } from "../api/live";
import { getDisplayName, listUsedIds, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { Boxes } from "../camera/shapes";
import { FramePlaceholder, Viewport } from "../camera/Viewport";
import { useCameraView } from "../camera/view";
import { Notice } from "../components/Notice";
import { StatusBadge } from "../components/Status";
import { formatCount, generateUniqueId } from "../format";
import { Form, getFieldError, useSaveResource } from "./Form";
import { OnvifPicker } from "./OnvifPicker";

/** Until the ingest service applies a change, the state still describes the previous source. */
const RECONFIGURE_DELAY_MS = 3000;

const VIEW_OPTIONS = [
  { value: "angled", label: "At an angle: people stand where their feet are" },
  { value: "overhead", label: "Straight down: people stand where their heads are" },
  { value: "fisheye", label: "Down through a ceiling fisheye: the picture is a circle" },
];

const ROTATION_OPTIONS = [
  { value: "0", label: "No: it is upright" },
  { value: "90", label: "90° clockwise" },
  { value: "180", label: "180°" },
  { value: "270", label: "90° anticlockwise" },
];

export function CameraForm({ camera, onClose }: { camera?: Camera; onClose: () => void }) {
  const site = useSite();
  const [savedCamera, setSavedCamera] = useState(camera);
  const [isTesting, setIsTesting] = useState(false);
  const [name, setName] = useState(camera?.name ?? "");
  const [source, setSource] = useState(camera?.source ?? "");
  const [certificate, setCertificate] = useState(camera?.certificate ?? "");
  const [playbackUrl, setPlaybackUrl] = useState(camera?.playback_url ?? "");
  const [view, setView] = useState<string>(camera?.view ?? "angled");
  const [rotate, setRotate] = useState<number>(camera?.rotate ?? 0);
  const [isPickingStream, setIsPickingStream] = useState(false);
  const save = useSaveResource<Camera>("cameras");

  if (isTesting && savedCamera) {
    return (
      <ConnectionTest camera={savedCamera} onBack={() => setIsTesting(false)} onClose={onClose} />
    );
  }
  if (isPickingStream) {
    const selectStream = (streamSource: string, deviceName: string) => {
      setSource(streamSource);
      setName(name || deviceName);
      setIsPickingStream(false);
    };
    return <OnvifPicker onSelect={selectStream} onClose={() => setIsPickingStream(false)} />;
  }
  const hasTls = /^\s*rtsps:/i.test(source);
  const body = {
    id: generateUniqueId(name, "camera", listUsedIds(site, "camera")),
    ...savedCamera,
    name: name.trim(),
    source,
    playback_url: playbackUrl.trim() || null,
    certificate: (hasTls && certificate.trim()) || null,
    view,
    image_circle: view === "fisheye" ? savedCamera?.image_circle : null,
    rotate,
  };
  const onSuccess = (response: Camera) => {
    setSavedCamera(response);
    setIsTesting(true);
  };
  return (
    <Form
      title={savedCamera ? "Edit camera" : "Add a camera"}
      submitLabel={savedCamera ? "Save and test" : "Add and test"}
      isPending={save.isPending}
      error={save.error}
      fields={["name", "source", "certificate", "playback_url"]}
      onSubmit={() => save.mutate(body, { onSuccess })}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        required={!savedCamera}
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
        error={getFieldError(save.error, "name")}
      />
      <TextInput
        label="Address"
        description="The password is stored encrypted and never shown again. Left as ***, it is kept."
        placeholder="rtsp://user:password@192.0.2.10/main"
        required
        autoComplete="off"
        autoCapitalize="off"
        spellCheck={false}
        value={source}
        onChange={(event) => setSource(event.target.value)}
        error={getFieldError(save.error, "source")}
      />
      <Button variant="default" onClick={() => setIsPickingStream(true)}>
        Find it with ONVIF
      </Button>
      {hasTls && (
        <TextInput
          label="Certificate's fingerprint"
          description="For a camera that signs its own certificate. Leave it empty, and the test shows it."
          autoComplete="off"
          spellCheck={false}
          value={certificate}
          onChange={(event) => setCertificate(event.target.value)}
          error={getFieldError(save.error, "certificate")}
        />
      )}
      <NativeSelect
        label="It looks"
        data={VIEW_OPTIONS}
        value={view}
        onChange={(event) => setView(event.target.value)}
      />
      <TextInput
        label="Link to its recordings"
        description="Optional. An alert opens your video recorder at {time}, or from {start} to {end}."
        placeholder="https://recorder.example/play?camera=3&at={time:unix}"
        autoComplete="off"
        spellCheck={false}
        value={playbackUrl}
        onChange={(event) => setPlaybackUrl(event.target.value)}
        error={getFieldError(save.error, "playback_url")}
      />
      <NativeSelect
        label="Turn the picture"
        data={ROTATION_OPTIONS}
        value={rotate}
        onChange={(event) => setRotate(Number(event.target.value))}
      />
    </Form>
  );
}

// Tests the camera through its live state, since only the ingest service can connect to it.
function ConnectionTest({
  camera,
  ...dialog
}: {
  camera: Camera;
  onBack: () => void;
  onClose: () => void;
}) {
  const [isReconfigured, setIsReconfigured] = useState(false);
  useTimeout(() => setIsReconfigured(true), RECONFIGURE_DELAY_MS, { autoInvoke: true });
  const live = useLiveStates(isReconfigured ? { camera_id: [camera.id] } : null);
  const state = live.cameras.get(camera.id);
  const { view, error } = useCameraView(camera.id, live);
  const hasFailed = state?.status === "offline" || state?.status === "unauthorized";
  return (
    <Modal
      opened
      title={`Testing ${getDisplayName(camera)}`}
      onClose={dialog.onClose}
      closeOnClickOutside={false}
    >
      <div className="stack">
        <div className="card flush">
          <Viewport
            frame={view?.frame}
            fallback={<FramePlaceholder live={live} state={state} error={error} />}
          >
            {(size) => <svg aria-hidden>{view && <Boxes people={view.people} size={size} />}</svg>}
          </Viewport>
        </div>
        {view && state?.count != null && (
          <Notice variant="success">
            It works: {formatCount(state.count, "person", "people")} in view.
          </Notice>
        )}
        {hasFailed && (
          <Notice variant="danger">
            The camera is saved, but it cannot be read. Check its address and password.
          </Notice>
        )}
        <div className="row">
          <StatusBadge status={state?.status} isStale={live.isStale} />
          <Button
            className="end"
            variant={hasFailed ? "filled" : "default"}
            onClick={dialog.onBack}
          >
            Change the address
          </Button>
          {view && (
            <Button component={Link} href={encodePath`/setup/cameras/${camera.id}`}>
              Draw zones and lines
            </Button>
          )}
        </div>
      </div>
    </Modal>
  );
}
