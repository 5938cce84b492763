// SVG overlays on a camera frame, shared by the live view and the editor.

import type { Line, Point, Schemas, Zone } from "../api/types";
import { type Size, toPixels } from "./Viewport";

const ARROW_LENGTH_PX = 38;
const MAX_LABEL_LENGTH = 28;

export const toSvgPoints = (points: readonly Point[], size: Size) =>
  points.map((point) => toPixels(point, size).join()).join(" ");

export function getCentroid(points: readonly Point[]): Point {
  const computeMean = (axis: 0 | 1) =>
    points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  return [computeMean(0), computeMean(1)];
}

/** Text centered on `position` (pixels), clamped to stay inside the frame. */
export function Label({
  position: [x, y],
  size,
  text,
}: {
  position: Point;
  size: Size;
  text: string;
}) {
  const truncatedText =
    text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text;
  const clampToExtent = (value: number, margin: number, extent: number) =>
    Math.max(margin, Math.min(extent - margin, value));
  return (
    <text
      x={clampToExtent(x, 4 * truncatedText.length + 4, size[0])}
      y={clampToExtent(y, 12, size[1])}
    >
      {truncatedText}
    </text>
  );
}

export const ZoneShape = ({ zone, text, size }: { zone: Zone; text: string; size: Size }) => (
  <g className="zone">
    <polygon className="halo" points={toSvgPoints(zone.polygon, size)} />
    <polygon points={toSvgPoints(zone.polygon, size)} />
    <Label position={toPixels(getCentroid(zone.polygon), size)} size={size} text={text} />
  </g>
);

export const IgnoredRegion = ({ polygon, size }: { polygon: Point[]; size: Size }) => (
  <g className="ignored">
    <polygon points={toSvgPoints(polygon, size)} />
    <Label position={toPixels(getCentroid(polygon), size)} size={size} text="Ignored" />
  </g>
);

export function LineShape({ line, text, size }: { line: Line; text: string; size: Size }) {
  const [[x1, y1], [x2, y2]] = [toPixels(line.start, size), toPixels(line.end, size)];
  // Looking from the start to the end, `in` points to the right.
  const angle = Math.atan2(x2 - x1, y1 - y2);
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
  const getPointOnArrow = (distancePx: number): Point => [
    x + distancePx * Math.cos(angle),
    y + distancePx * Math.sin(angle),
  ];
  const arrow = {
    d: `M0 0H${ARROW_LENGTH_PX}m-10 -8l10 8l-10 8`,
    transform: `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`,
  };
  return (
    <g className="line">
      <line className="hit-area" {...{ x1, y1, x2, y2 }} />
      <line className="halo" {...{ x1, y1, x2, y2 }} />
      <path className="halo" {...arrow} />
      <line {...{ x1, y1, x2, y2 }} />
      <path {...arrow} />
      <Label position={getPointOnArrow(ARROW_LENGTH_PX + 14)} size={size} text="in" />
      <Label position={y1 < y2 ? [x1, y1 - 22] : [x2, y2 - 22]} size={size} text={text} />
    </g>
  );
}

/** Draws all boxes as one SVG path, because there may be thousands. */
export function Boxes({ people, size }: { people: Pick<Schemas["Person"], "body">[]; size: Size }) {
  const [width, height] = size;
  const boxes = people.map(
    ({ body: { left, top, right, bottom } }) =>
      `M${left * width} ${top * height}H${right * width}V${bottom * height}H${left * width}z`,
  );
  return <path className="boxes" d={boxes.join("")} />;
}
