import { Pause, Play } from "lucide-react";
import { useState } from "react";
import { getDisplayName, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { Form, useSaveResource } from "./Form";
import { IconButton } from "./ResourceList";

export function PauseButton({ camera }: { camera: Camera }) {
  const [isOpen, setIsOpen] = useState(false);
  const Icon = camera.paused ? Play : Pause;
  return (
    <>
      <IconButton
        label={`${camera.paused ? "Resume" : "Pause"} ${getDisplayName(camera)}`}
        onClick={() => setIsOpen(true)}
      >
        <Icon size={16} />
      </IconButton>
      {isOpen && <PauseDialog camera={camera} onClose={() => setIsOpen(false)} />}
    </>
  );
}

function PauseDialog({ camera, onClose }: { camera: Camera; onClose: () => void }) {
  const [paused] = useState(!camera.paused);
  const save = useSaveResource("cameras");
  const body = { ...camera, paused };
  const action = paused ? "Pause" : "Resume";
  const warnings = useSite()
    .spaces.filter(({ doors }) => paused && doors.some((door) => door.camera === camera.id))
    .map((space) => `${getDisplayName(space)} will miss the people who use this camera's doors.`);
  return (
    <Form
      title={`${action} ${getDisplayName(camera)}?`}
      submitLabel={action}
      isPending={save.isPending}
      error={save.error}
      warnings={warnings}
      onSubmit={() => save.mutate(body, { onSuccess: onClose })}
      onClose={onClose}
    >
      <p>
        {paused
          ? "It is disconnected, and its alert rules do not apply. Its settings, totals and history stay."
          : "It is connected again, and its totals continue."}
      </p>
    </Form>
  );
}
