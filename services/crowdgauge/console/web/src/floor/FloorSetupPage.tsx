import { Button, FileButton, NativeSelect } from "@mantine/core";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { Crosshair, Pentagon, Upload } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { encodePath, useApiClient } from "../api/client";
import { getDisplayName, useApiMutation, useSite } from "../api/site";
import type { Camera, SiteFloor } from "../api/types";
import { Heading } from "../components/Heading";
import { ErrorNotice } from "../components/Notice";
import { formatCount, formatNumber } from "../format";
import { getExtent } from "./extent";
import { listFloorSpaces } from "./FloorPage";
import { LiveLayers, PlanLegend } from "./LiveLayers";
import { PlanView } from "./PlanView";
import { type Plan, readImageFile, useFloorState } from "./queries";
import { ScaleEditor } from "./ScaleEditor";
import { ZoneEditor } from "./ZoneEditor";

interface Props {
  floor: SiteFloor;
  plan: Plan;
}

export function FloorSetupPage({ floor, plan }: Props) {
  const site = useSite();
  const { state } = useFloorState(floor.id);
  const upload = useMutation({ mutationFn: readImageFile });
  // The id of the zone that is being drawn, which is "" for a new one.
  const [zoneId, setZoneId] = useState<string | null>(null);
  const extent = getExtent(plan);
  const zones = listFloorSpaces(site, floor.id).filter(({ polygon }) => polygon.length);
  const otherZones = zones.filter(({ id }) => id !== zoneId);
  const renderLayers = (size: [number, number]) => (
    <LiveLayers {...{ plan, extent, size, state }} zones={otherZones} />
  );
  const title = getDisplayName(floor);
  return (
    <>
      <Heading
        title={`Set up ${title}`}
        back={{ href: encodePath`/floors/${floor.id}`, label: title }}
      />
      <ErrorNotice error={upload.error} />
      {upload.data ? (
        <ScaleEditor {...{ floor, plan }} imageFile={upload.data} onClose={upload.reset} />
      ) : zoneId !== null ? (
        <ZoneEditor
          {...{ floor, plan, renderLayers }}
          zone={zones.find(({ id }) => id === zoneId)}
          onClose={() => setZoneId(null)}
        />
      ) : (
        <div className="split">
          <PlanView extent={extent} imageFile={plan.imageFile} legend={<PlanLegend />}>
            {renderLayers}
          </PlanView>
          <div className="stack">
            <ImagePanel {...{ floor, plan }} onSelect={upload.mutate} />
            <CameraPanel floor={floor} hasImage={!!plan.image} />
            <section className="card stack" aria-label="Zones">
              <h2>3. Zones</h2>
              <p className="muted small">
                A zone may span several cameras. It is a space, with alerts and history.
              </p>
              {zones.map((zone) => (
                <div key={zone.id} className="title">
                  {getDisplayName(zone)}
                  <Button
                    variant="default"
                    size="xs"
                    aria-label={`Redraw ${getDisplayName(zone)}`}
                    disabled={zone.origin === "file"}
                    onClick={() => setZoneId(zone.id)}
                  >
                    Redraw
                  </Button>
                </div>
              ))}
              <Button
                variant="light"
                leftSection={<Pentagon size={16} />}
                onClick={() => setZoneId("")}
              >
                Draw a zone
              </Button>
            </section>
          </div>
        </div>
      )}
    </>
  );
}

function ImagePanel({ floor, plan, onSelect }: Props & { onSelect: (file: Blob) => void }) {
  const client = useApiClient();
  const queryClient = useQueryClient();
  const { image, imageFile } = plan;
  const remove = useMutation({
    mutationFn: () =>
      client.sendRequest(encodePath`floors/${floor.id}/plan/image`, { method: "DELETE" }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["plan"] }),
  });
  return (
    <section className="card stack" aria-label="Plan">
      <h2>1. Plan</h2>
      <p className="muted small">
        {image
          ? `${formatNumber(image.width_m, 1)} m by ${formatNumber(image.height_m, 1)} m`
          : "A PNG, JPEG or WebP image that is to scale."}
      </p>
      <FileButton
        accept="image/png,image/jpeg,image/webp"
        onChange={(file) => file && onSelect(file)}
      >
        {(props) => (
          <Button {...props} variant="light" leftSection={<Upload size={16} />}>
            {image ? "Replace the plan" : "Upload a plan"}
          </Button>
        )}
      </FileButton>
      {imageFile && (
        <div className="columns">
          <Button variant="default" size="xs" onClick={() => onSelect(imageFile.blob)}>
            Change scale
          </Button>
          <Button
            variant="default"
            size="xs"
            loading={remove.isPending}
            onClick={() => remove.mutate()}
          >
            Remove plan
          </Button>
        </div>
      )}
      <ErrorNotice error={remove.error} />
    </section>
  );
}

function CameraPanel({ floor, hasImage }: { floor: SiteFloor; hasImage: boolean }) {
  const { cameras, canAdminister } = useSite();
  const [, navigate] = useLocation();
  const getHref = (cameraId: string) => encodePath`/floors/${floor.id}/cameras/${cameraId}`;
  const detach = useApiMutation((client, { id }: Camera) =>
    client.sendRequest(encodePath`cameras/${id}`, { method: "PATCH", body: { floor: null } }),
  );
  const options = cameras
    .filter((camera) => camera.floor !== floor.id)
    .map((camera) => ({ value: camera.id, label: getDisplayName(camera) }));
  return (
    <section className="card stack" aria-label="Cameras">
      <h2>2. Cameras</h2>
      {cameras
        .filter((camera) => camera.floor === floor.id)
        .map((camera) => (
          <div key={camera.id} className="title">
            <div className="grow">
              {getDisplayName(camera)}
              <p className="muted small">
                {formatCount(camera.calibration?.points.length ?? 0, "point")}
              </p>
            </div>
            {canAdminister && (
              <Button
                component={Link}
                href={getHref(camera.id)}
                variant="default"
                size="xs"
                aria-label={`Calibrate ${getDisplayName(camera)}`}
              >
                Calibrate
              </Button>
            )}
            {canAdminister && camera.origin !== "file" && (
              <Button
                variant="default"
                size="xs"
                aria-label={`Take ${getDisplayName(camera)} off this floor`}
                onClick={() => detach.mutate(camera)}
              >
                Take off
              </Button>
            )}
          </div>
        ))}
      {canAdminister && options.length > 0 && (
        <NativeSelect
          aria-label="Add a camera"
          leftSection={<Crosshair size={16} />}
          data={[{ value: "", label: "Add a camera…" }, ...options]}
          disabled={!hasImage}
          description={!hasImage && "Upload a plan first."}
          onChange={(event) => navigate(getHref(event.target.value))}
        />
      )}
      {!canAdminister && <p className="muted small">Placing a camera needs the admin role.</p>}
      <ErrorNotice error={detach.error} />
    </section>
  );
}
