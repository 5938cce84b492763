import { Button, Loader } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Eye, Undo2, VideoOff } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { encodePath, useApiClient } from "../api/client";
import { getDisplayName, useApiMutation } from "../api/site";
import type { Camera, Point, SiteFloor } from "../api/types";
import { type Size, Viewport } from "../camera/Viewport";
import { Heading } from "../components/Heading";
import { EmptyState, ErrorNotice, formatError, Notice } from "../components/Notice";
import { Handles } from "../drawing/Handles";
import { PointInput } from "../drawing/PointInput";
import { useDrawingValidation } from "../drawing/validation";
import { formatNumber } from "../format";
import { getExtent, toFloorPosition, toViewPoint } from "./extent";
import { PlanView } from "./PlanView";
import type { Plan } from "./queries";

const MIN_POINT_COUNT = 4;
const MAX_GOOD_ERROR_M = 0.3;
const SNAPSHOT_RETRY_MS = 2000;

interface Props {
  floor: SiteFloor;
  plan: Plan;
  camera: Camera;
}

/** Puts `camera` on `floor`, from the same spots clicked in its view and on the plan. */
export function CalibrationPage({ floor, plan, camera }: Props) {
  const [, navigate] = useLocation();
  const extent = getExtent(plan);
  // A calibration for another floor, or for none, is in other coordinates.
  const savedPoints = (camera.floor === floor.id && camera.calibration?.points) || [];
  const [imagePoints, setImagePoints] = useState<Point[]>(savedPoints.map(({ image }) => image));
  const [positions, setPositions] = useState<Point[]>(savedPoints.map((point) => point.floor));
  const [revision] = useState(camera.revision);
  const [isBlurred, setIsBlurred] = useState(true);
  const snapshot = useSnapshot(camera.id, isBlurred);

  const isPlanNext = positions.length < imagePoints.length;
  const points = positions.map((position, index) => ({
    image: (imagePoints[index] as Point).map((value) => Number(value.toFixed(4))) as Point,
    floor: position,
  }));
  const calibration = points.length >= MIN_POINT_COUNT ? { points } : null;
  const { floor: fit, validationError } = useDrawingValidation(camera.id, {
    zones: camera.zones,
    lines: camera.lines,
    ignored_regions: null,
    calibration: calibration ?? camera.calibration,
  });
  const setupHref = encodePath`/floors/${floor.id}/setup`;
  const save = useApiMutation((client) =>
    client.sendRequest(encodePath`cameras/${camera.id}`, {
      method: "PATCH",
      query: { revision },
      body: { floor: floor.id, calibration },
    }),
  );
  const isReady = !!calibration && !validationError;
  const errorM = isReady ? fit?.calibration_error_m : null;
  const undoPoint = () =>
    isPlanNext ? setImagePoints(imagePoints.slice(0, -1)) : setPositions(positions.slice(0, -1));
  const removePair = (index: number) => {
    setImagePoints(imagePoints.toSpliced(index, 1));
    setPositions(positions.toSpliced(index, 1));
  };
  const renderInput = (size: Size, onAddPoint: (point: Point) => void) => (
    <PointInput points={[]} size={size} onAddPoint={onAddPoint} onDuplicatePoint={() => {}} />
  );

  return (
    <>
      <Heading
        title={`Calibrate ${getDisplayName(camera)}`}
        back={{ href: setupHref, label: getDisplayName(floor) }}
      >
        <Button
          variant="default"
          leftSection={<Eye size={16} />}
          disabled={!isBlurred}
          onClick={() => setIsBlurred(false)}
        >
          Unblur
        </Button>
        <Button
          variant="default"
          leftSection={<Undo2 size={16} />}
          disabled={!imagePoints.length}
          onClick={undoPoint}
        >
          Undo point
        </Button>
        {camera.origin !== "file" && (
          <Button
            disabled={!isReady}
            loading={save.isPending}
            onClick={() => save.mutate(undefined, { onSuccess: () => navigate(setupHref) })}
          >
            Save
          </Button>
        )}
      </Heading>
      <p className="calibration-prompt" role="status">
        <b>
          {isPlanNext
            ? `Now click spot ${imagePoints.length} on the plan.`
            : `Click spot ${imagePoints.length + 1} on the floor in the camera's view.`}
        </b>{" "}
        <span className="muted">
          Use four or more that are far apart. A fifth shows the error. Drag one to move it.
        </span>
      </p>
      <div className="calibration-views">
        <section className="card flush" aria-label="Camera view">
          <Viewport
            frame={snapshot.data}
            fallback={
              snapshot.error ? (
                <EmptyState Icon={VideoOff} title="No picture">
                  {formatError(snapshot.error)}
                </EmptyState>
              ) : (
                <Loader mx="auto" color="gray" size="sm" aria-label="Loading" />
              )
            }
          >
            {(size) => (
              <>
                {!isPlanNext &&
                  renderInput(size, (point) => setImagePoints([...imagePoints, point]))}
                <Handles
                  kind="marks"
                  points={imagePoints}
                  onChange={setImagePoints}
                  onRemovePoint={removePair}
                />
              </>
            )}
          </Viewport>
        </section>
        <section aria-label="Plan">
          <PlanView extent={extent} imageFile={plan.imageFile}>
            {(size) => (
              <>
                {isPlanNext &&
                  renderInput(size, (point) =>
                    setPositions([...positions, toFloorPosition(point, extent)]),
                  )}
                <Handles
                  kind="marks"
                  onRemovePoint={removePair}
                  points={positions.map((position) => toViewPoint(position, extent))}
                  onChange={(moved) =>
                    setPositions(moved.map((point) => toFloorPosition(point, extent)))
                  }
                />
              </>
            )}
          </PlanView>
        </section>
      </div>
      <ErrorNotice error={save.error ?? validationError} />
      {errorM != null && (
        <Notice variant={errorM > MAX_GOOD_ERROR_M ? "warning" : "success"}>
          The points agree to {formatNumber(errorM, 2)} m.
          {errorM > MAX_GOOD_ERROR_M && " Check that each pair is the same spot on the floor."}
        </Notice>
      )}
      {camera.origin === "file" && (
        <section className="card stack" aria-label="Site file">
          <p>This camera comes from the server's site file. Give it these keys there:</p>
          <pre className="snippet">{isReady ? formatCameraKeys(floor.id, points) : "…"}</pre>
        </section>
      )}
    </>
  );
}

function useSnapshot(cameraId: string, blur: boolean) {
  const client = useApiClient();
  return useQuery({
    queryKey: ["calibration-snapshot", cameraId, blur],
    queryFn: async ({ signal }) => {
      const route = encodePath`cameras/${cameraId}/snapshot`;
      return (await client.sendRequest(route, { query: { blur }, signal })).blob();
    },
    refetchInterval: ({ state }) => !state.data && SNAPSHOT_RETRY_MS,
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
}

const formatCameraKeys = (floorId: string, points: { image: Point; floor: Point }[]) =>
  [
    `floor: ${JSON.stringify(floorId)}`,
    "calibration:",
    "  points:",
    ...points.map(
      ({ image, floor }) => `    - {image: [${image.join(", ")}], floor: [${floor.join(", ")}]}`,
    ),
  ].join("\n");
