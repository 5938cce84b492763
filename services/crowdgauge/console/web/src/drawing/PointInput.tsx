import { useEffect, useRef, useState } from "react";
import type { Point } from "../api/types";
import { toSvgPoints } from "../camera/shapes";
import { type Size, toPixels } from "../camera/Viewport";
import { clampToFrame, translatePoints } from "./draft";
import { getArrowKeyStep, getPointerPosition } from "./pointer";

const SNAP_DISTANCE_PX = 14;

interface Props {
  points: Point[];
  size: Size;
  onAddPoint: (point: Point) => void;
  /** Called when an existing point is selected again, which closes a polygon. */
  onDuplicatePoint: () => void;
}

/** Collects a new shape's points from pointer events or a keyboard-controlled crosshair. */
export function PointInput({ points, size, onAddPoint, onDuplicatePoint }: Props) {
  const surface = useRef<HTMLButtonElement>(null);
  const pressedAt = useRef<Point>(null);
  const [cursor, setCursor] = useState<Point>([0.5, 0.5]);
  useEffect(() => surface.current?.focus({ preventScroll: true }), []);

  const isNear = (first: Point, second: Point) =>
    Math.hypot(...toPixels([first[0] - second[0], first[1] - second[1]], size)) < SNAP_DISTANCE_PX;
  const submitPoint = (point: Point) => {
    setCursor(point);
    if (points.some((existingPoint) => isNear(existingPoint, point))) onDuplicatePoint();
    else onAddPoint(point);
  };
  const [x, y] = toPixels(cursor, size);
  return (
    <>
      <svg aria-hidden>
        <g className="pending-shape">
          <polyline points={toSvgPoints([...points, cursor], size)} />
          <path d={`M${x - 15} ${y}h30M${x} ${y - 15}v30`} strokeDasharray="9 12" />
          {points.map((point) => {
            const [cx, cy] = toPixels(point, size);
            return <circle key={point.join()} {...{ cx, cy }} r={6} fill="#fff" stroke="none" />;
          })}
        </g>
      </svg>
      <button
        ref={surface}
        type="button"
        className="pointer-surface"
        aria-label="Picture: arrow keys move the crosshair, and Enter places a point"
        onPointerMove={(event) =>
          setCursor(clampToFrame(getPointerPosition(event.currentTarget, event)))
        }
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          pressedAt.current = clampToFrame(getPointerPosition(event.currentTarget, event));
          submitPoint(pressedAt.current);
        }}
        onPointerUp={(event) => {
          const point = clampToFrame(getPointerPosition(event.currentTarget, event));
          if (pressedAt.current && !isNear(pressedAt.current, point)) submitPoint(point);
          pressedAt.current = null;
        }}
        onKeyDown={(event) => {
          const step = getArrowKeyStep(event);
          if (step) setCursor(translatePoints([cursor], step)[0] as Point);
          if (event.key === "Enter" || event.key === " ") {
            event.preventDefault();
            submitPoint(cursor);
          }
        }}
      />
    </>
  );
}
