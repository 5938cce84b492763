import { Button } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { Eye, EyeOff, Grid3x3, Pentagon, Slash } from "lucide-react";
import { useState } from "react";
import { encodePath, useApiClient } from "../api/client";
import { useLiveStates } from "../api/live";
import { useSite } from "../api/site";
import type { Camera, Floor, Point } from "../api/types";
import { FramePlaceholder, Viewport } from "../camera/Viewport";
import { useCameraView } from "../camera/view";
import { Notice } from "../components/Notice";
import {
  addShape,
  type Draft,
  getPoints,
  isPolygonTool,
  MIN_CALIBRATION_POINTS,
  removeCalibrationPoint,
  replacePoints,
  type Selection,
  type Tool,
} from "./draft";
import { Handles } from "./Handles";
import { useKnownShapes } from "./identity";
import { Panels } from "./Panels";
import { PointInput } from "./PointInput";
import { Shapes } from "./Shapes";

const FRAME_POLL_INTERVAL_MS = 1000;

const TOOLS = [
  { kind: "zones", label: "Draw a zone", Icon: Pentagon },
  { kind: "lines", label: "Draw a line", Icon: Slash },
  { kind: "ignore", label: "Ignore a region", Icon: EyeOff },
  { kind: "marks", label: "Calibrate", Icon: Grid3x3 },
] as const;
const DRAWING_HINTS = {
  zones: "Click the zone's corners on the floor, then its first corner again.",
  lines: "Click the line's two ends on the floor.",
  ignore: "Click the corners of a mirror, poster or screen, then its first corner again.",
  marks: "Click four spots on the floor in order, such as the corners of a rectangle.",
};
const SELECTION_HINTS = {
  zones: "Drag the zone or a corner. + adds a corner, and a double click removes one.",
  lines: "Drag the line or an end. Crossing it with the arrow counts as in.",
  ignore: "Drag the region or a corner. + adds a corner, and a double click removes one.",
  marks: "Give the measures, and drag the points until the grid fits the floor.",
};

interface Props {
  camera: Camera;
  draft: Draft;
  floor?: Floor;
  onChange: (draft: Draft) => void;
}

export function Editor({ camera, draft, floor, onChange }: Props) {
  const live = useLiveStates({ camera_id: [camera.id] });
  const { view, error } = useCameraView(camera.id, live, FRAME_POLL_INTERVAL_MS);
  const client = useApiClient();
  const { canAdminister } = useSite();
  const knownShapes = useKnownShapes(camera);
  // One frame for each click, since each is written to the audit record.
  const unblur = useMutation({
    mutationFn: async () =>
      (
        await client.sendRequest(encodePath`cameras/${camera.id}/snapshot`, {
          query: { blur: false },
        })
      ).blob(),
    gcTime: 0,
  });
  const [requestedSelection, setSelection] = useState<Selection | null>(null);
  const [pendingShape, setPendingShape] = useState<{ kind: Tool; points: Point[] } | null>(null);
  useWindowEvent("keydown", ({ key }) => key === "Escape" && setPendingShape(null));
  const selection =
    requestedSelection && getPoints(draft, requestedSelection).length ? requestedSelection : null;

  const completeShape = (kind: Tool, points: Point[]) => {
    const [nextDraft, addedSelection] = addShape(knownShapes, draft, kind, points);
    onChange(nextDraft);
    setSelection(addedSelection);
    setPendingShape(null);
  };
  const updatePendingShape = (kind: Tool, points: Point[]) => {
    const requiredPointCount = kind === "lines" ? 2 : MIN_CALIBRATION_POINTS - draft.marks.length;
    if (!isPolygonTool(kind) && points.length >= requiredPointCount) completeShape(kind, points);
    else setPendingShape({ kind, points });
  };
  const activateTool = (kind: Tool) => {
    const isCalibrated = kind === "marks" && draft.marks.length > 0;
    setSelection(isCalibrated ? { kind } : null);
    setPendingShape(isCalibrated ? null : { kind, points: [] });
  };
  const removePoint = (target: Selection, index: number) => {
    const points = getPoints(draft, target);
    if (isPolygonTool(target.kind) && points.length > 3) {
      onChange(replacePoints(draft, target, points.toSpliced(index, 1)));
    } else if (target.kind === "marks" && points.length > MIN_CALIBRATION_POINTS) {
      onChange(removeCalibrationPoint(draft, index));
    }
  };
  const closePolygon =
    pendingShape &&
    isPolygonTool(pendingShape.kind) &&
    pendingShape.points.length > 2 &&
    (() => completeShape(pendingShape.kind, pendingShape.points));
  const hint = pendingShape
    ? pendingShape.kind === "marks" && draft.marks.length
      ? "Click one more spot on the floor."
      : DRAWING_HINTS[pendingShape.kind]
    : selection
      ? SELECTION_HINTS[selection.kind]
      : "Choose a tool, or a shape to change.";

  return (
    <div className="split">
      <div className="card editor">
        <div className="toolbar tools">
          {TOOLS.map(({ kind, label, Icon }) => (
            <Button
              key={kind}
              variant={pendingShape?.kind === kind ? "filled" : "default"}
              aria-pressed={pendingShape?.kind === kind}
              leftSection={<Icon size={16} />}
              disabled={!view}
              onClick={() => activateTool(kind)}
            >
              {label}
            </Button>
          ))}
          {pendingShape && (
            <div className="row end">
              {/* Present from the first point, so that it cannot wrap the toolbar mid-shape. */}
              {isPolygonTool(pendingShape.kind) && (
                <Button disabled={!closePolygon} onClick={closePolygon || undefined}>
                  Finish
                </Button>
              )}
              <Button variant="subtle" onClick={() => setPendingShape(null)}>
                Cancel
              </Button>
            </div>
          )}
        </div>
        <p className="hint muted" role="status">
          {view ? hint : "Drawing needs the camera's picture."}
        </p>
        {unblur.error && <Notice variant="danger">{unblur.error.message}</Notice>}
        <Viewport
          frame={view && (unblur.data ?? view.frame)}
          fallback={
            <FramePlaceholder live={live} state={live.cameras.get(camera.id)} error={error} />
          }
        >
          {(size) => (
            <>
              <Shapes {...{ draft, floor, selection, size, onChange }} onSelect={setSelection} />
              {selection && (
                <Handles
                  kind={selection.kind}
                  points={getPoints(draft, selection)}
                  onChange={(points) => onChange(replacePoints(draft, selection, points))}
                  onRemovePoint={(index) => removePoint(selection, index)}
                />
              )}
              {pendingShape && (
                <PointInput
                  key={pendingShape.kind}
                  points={pendingShape.points}
                  size={size}
                  onAddPoint={(point) =>
                    updatePendingShape(pendingShape.kind, [...pendingShape.points, point])
                  }
                  onDuplicatePoint={closePolygon || (() => {})}
                />
              )}
            </>
          )}
        </Viewport>
        <div className="toolbar">
          <p className="muted small grow">
            {unblur.data ? "One unblurred frame" : "Blurred for privacy"}
          </p>
          {/* Below the frame: in the top toolbar it would cause a wrap that shifts the frame. */}
          {canAdminister && (
            <Button
              variant={unblur.data ? "filled" : "default"}
              aria-pressed={unblur.isSuccess}
              leftSection={<Eye size={16} />}
              disabled={!view}
              loading={unblur.isPending}
              onClick={() => (unblur.data ? unblur.reset() : unblur.mutate())}
            >
              Unblur
            </Button>
          )}
        </div>
      </div>
      <Panels
        {...{ camera, draft, floor, selection, onChange }}
        onSelect={(next) => {
          setSelection(next);
          setPendingShape(null);
        }}
        onAddPoint={() => setPendingShape({ kind: "marks", points: [] })}
      />
    </div>
  );
}
