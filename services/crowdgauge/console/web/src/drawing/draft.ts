// A camera's zones, lines, ignored regions and calibration while they are being edited.

import type { Camera, Line, Point, Schemas, Zone } from "../api/types";
import { parseNumber } from "../format";
import { createDefaultIdentity, type ShapeIdentity } from "./identity";

/** A calibration point whose `floor` coordinates (metres) may still be incomplete input. */
export interface CalibrationPoint {
  image: Point;
  floor: [number | string, number | string];
}

/** `isNew` marks a shape that was never submitted, so its id still follows its name. */
type DraftShape<Shape> = Shape & { isNew?: boolean };

/** Serialized to sessionStorage, so renaming a field invalidates stored drafts. */
export interface Draft {
  zones: DraftShape<Zone>[];
  lines: DraftShape<Line>[];
  ignore: Point[][];
  marks: CalibrationPoint[];
}

export type NamedSelection = { kind: "zones" | "lines"; index: number };
export type Selection = NamedSelection | { kind: "ignore"; index: number } | { kind: "marks" };
export type Tool = Selection["kind"];

export const MIN_CALIBRATION_POINTS = 4;

export const isPolygonTool = (kind: Tool) => kind === "zones" || kind === "ignore";

export const createDraft = ({ zones, lines, ignore, calibration }: Camera): Draft => ({
  zones,
  lines,
  ignore,
  marks: calibration?.points ?? [],
});

/** Returns `draft` with the ids of its new shapes fixed. */
export const freezeShapeIds = (draft: Draft): Draft => ({
  ...draft,
  zones: draft.zones.map(({ isNew: _, ...zone }) => zone),
  lines: draft.lines.map(({ isNew: _, ...line }) => line),
});

/** Builds the request body. `calibration` is null until every point has floor coordinates. */
export function toDrawing(draft: Draft) {
  const { zones, lines, ignore, marks } = freezeShapeIds(draft);
  const isComplete = marks.every(({ floor }) =>
    floor.every((inputValue) => parseNumber(inputValue) !== null),
  );
  const points = marks.map(({ image, floor }) => ({ image, floor: floor.map(Number) as Point }));
  const calibration = isComplete && marks.length ? { points } : null;
  const drawing = { zones, lines, ignored_regions: { polygons: ignore }, calibration };
  return { drawing: drawing satisfies Schemas["Drawing"], isComplete };
}

export function getPoints(draft: Draft, selection: Selection): Point[] {
  if (selection.kind === "marks") return draft.marks.map(({ image }) => image);
  if (selection.kind === "ignore") return draft.ignore[selection.index] ?? [];
  if (selection.kind === "zones") return draft.zones[selection.index]?.polygon ?? [];
  const line = draft.lines[selection.index];
  return line ? [line.start, line.end] : [];
}

export function replacePoints(draft: Draft, selection: Selection, points: Point[]): Draft {
  if (selection.kind === "marks") {
    const marks = points.map(
      (image, index): CalibrationPoint => ({ image, floor: draft.marks[index]?.floor ?? ["", ""] }),
    );
    return { ...draft, marks };
  }
  if (selection.kind === "ignore") {
    return { ...draft, ignore: draft.ignore.toSpliced(selection.index, 1, points) };
  }
  const [start, end] = points;
  return updateShape(
    draft,
    selection,
    selection.kind === "zones" ? { polygon: points } : { start, end },
  );
}

export function updateShape(
  draft: Draft,
  { kind, index }: NamedSelection,
  changes: Partial<Zone & Line>,
): Draft {
  const shapes = draft[kind].map((shape, shapeIndex) =>
    shapeIndex === index ? { ...shape, ...changes } : shape,
  );
  return { ...draft, [kind]: shapes };
}

export const removeCalibrationPoint = (draft: Draft, index: number): Draft => ({
  ...draft,
  marks: draft.marks.toSpliced(index, 1),
});

/** Adds a shape or calibration points. Returns the new draft and the selection of the addition. */
export function addShape(
  knownShapes: Record<NamedSelection["kind"], ShapeIdentity[]>,
  draft: Draft,
  kind: Tool,
  points: Point[],
): [Draft, Selection] {
  if (kind === "marks") {
    return [replacePoints(draft, { kind }, [...getPoints(draft, { kind }), ...points]), { kind }];
  }
  const index = draft[kind].length;
  if (kind === "ignore") return [replacePoints(draft, { kind, index }, points), { kind, index }];
  const shape = {
    ...createDefaultIdentity(kind === "zones" ? "Zone" : "Line", draft[kind], knownShapes[kind]),
    ...(kind === "zones" && { kind: "walkway", area_m2: null, events: false }),
    isNew: true,
  };
  const nextDraft = { ...draft, [kind]: [...draft[kind], shape] };
  return [replacePoints(nextDraft, { kind, index }, points), { kind, index }];
}

/** Translates `points` by `offset`, limited so that every point stays inside the frame. */
export function translatePoints(points: Point[], offset: Point): Point[] {
  const clampOffset = (axis: 0 | 1) => {
    const values = points.map((point) => point[axis]);
    return Math.max(-Math.min(...values), Math.min(1 - Math.max(...values), offset[axis]));
  };
  const [dx, dy] = [clampOffset(0), clampOffset(1)];
  return points.map(([x, y]) => clampToFrame([x + dx, y + dy]));
}

/** Clamps to [0, 1] and rounds to 4 decimals: within half a pixel at 4K, and readable in YAML. */
export const clampToFrame = (point: Point) =>
  point.map((value) => Math.round(1e4 * Math.max(0, Math.min(1, value))) / 1e4) as Point;
