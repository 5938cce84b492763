import type { Point } from "../api/types";
import { getCentroid } from "../camera/shapes";
import { clampToFrame, isPolygonTool, type Tool, translatePoints } from "./draft";
import { getArrowKeyStep, trackDrag } from "./pointer";

interface Props {
  kind: Tool;
  points: Point[];
  onChange: (points: Point[]) => void;
  onRemovePoint: (index: number) => void;
}

const toCssPosition = ([x, y]: Point) => ({ left: `${100 * x}%`, top: `${100 * y}%` });

/** The selected shape's points, as buttons so that touch, mouse and keyboard can move them. */
export function Handles({ kind, points, onChange, onRemovePoint }: Props) {
  const pointLabel = { zones: "Corner", ignore: "Corner", lines: "End", marks: "Floor point" }[
    kind
  ];
  return points.map((point, index) => {
    const movePoint = (offset: Point) =>
      onChange(points.toSpliced(index, 1, ...translatePoints([point], offset)));
    const removePoint = () => onRemovePoint(index);
    const midpoint = clampToFrame(
      getCentroid([point, points[(index + 1) % points.length] as Point]),
    );
    const insertPoint = (offset: Point) =>
      onChange(points.toSpliced(index + 1, 0, ...translatePoints([midpoint], offset)));
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: a point that moves must keep the focus
      <div key={index}>
        {isPolygonTool(kind) && (
          <button
            type="button"
            className="handle midpoint"
            style={toCssPosition(midpoint)}
            aria-label={`Add a corner after ${index + 1}`}
            onPointerDown={(event) => {
              insertPoint([0, 0]);
              trackDrag(event, insertPoint);
            }}
            onKeyDown={({ key }) => (key === "Enter" || key === " ") && insertPoint([0, 0])}
          >
            <span>+</span>
          </button>
        )}
        <button
          type="button"
          className={kind === "marks" ? "handle calibration" : "handle"}
          style={toCssPosition(point)}
          aria-label={`${pointLabel} ${index + 1}: arrow keys move it`}
          onPointerDown={(event) => trackDrag(event, movePoint)}
          onDoubleClick={removePoint}
          onKeyDown={(event) => {
            const step = getArrowKeyStep(event);
            if (step) movePoint(step);
            if (event.key === "Delete" || event.key === "Backspace") removePoint();
          }}
        >
          <span>{kind === "marks" && index + 1}</span>
        </button>
      </div>
    );
  });
}
