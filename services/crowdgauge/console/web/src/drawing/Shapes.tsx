import type { ReactNode } from "react";
import { getDisplayName } from "../api/site";
import type { Floor } from "../api/types";
import { IgnoredRegion, LineShape, toSvgPoints, ZoneShape } from "../camera/shapes";
import type { Size } from "../camera/Viewport";
import { type Draft, getPoints, replacePoints, type Selection, translatePoints } from "./draft";
import { Grid } from "./Grid";
import { trackDrag } from "./pointer";

interface Props {
  draft: Draft;
  floor?: Floor;
  selection: Selection | null;
  size: Size;
  onSelect: (selection: Selection) => void;
  onChange: (draft: Draft) => void;
}

/** Renders the draft's shapes on the frame. Dragging a shape selects and moves it. */
export function Shapes({ draft, floor, selection, size, onSelect, onChange }: Props) {
  const isCalibrating = selection?.kind === "marks";
  const renderDraggable = (shapeSelection: Selection, key: string, shape: ReactNode) => (
    <g
      key={key}
      className={isCalibrating ? "dimmed" : "draggable"}
      onPointerDown={(event) => {
        onSelect(shapeSelection);
        trackDrag(event, (offset) =>
          onChange(
            replacePoints(
              draft,
              shapeSelection,
              translatePoints(getPoints(draft, shapeSelection), offset),
            ),
          ),
        );
      }}
    >
      {shape}
    </g>
  );
  return (
    <svg className="canvas" aria-hidden>
      {draft.ignore.map((polygon, index) =>
        renderDraggable(
          { kind: "ignore", index },
          String(index),
          <IgnoredRegion polygon={polygon} size={size} />,
        ),
      )}
      {draft.zones.map((zone, index) =>
        renderDraggable(
          { kind: "zones", index },
          zone.id,
          <ZoneShape zone={zone} text={getDisplayName(zone)} size={size} />,
        ),
      )}
      {draft.lines.map((line, index) =>
        renderDraggable(
          { kind: "lines", index },
          line.id,
          <LineShape line={line} text={getDisplayName(line)} size={size} />,
        ),
      )}
      {isCalibrating && !!floor?.to_picture.length && (
        <Grid marks={draft.marks} floor={floor} size={size} />
      )}
      {isCalibrating && draft.marks.length === 4 && (
        <polygon className="floor" points={toSvgPoints(getPoints(draft, selection), size)} />
      )}
    </svg>
  );
}
