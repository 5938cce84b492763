// Chooses the ids of new shapes. Totals and history belong to an id, so reusing one continues them.

import { getDisplayName, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { generateUniqueId } from "../format";

export interface ShapeIdentity {
  id: string;
  name: string;
}

/** Returns the camera's saved shapes, followed by its removed shapes that have history. */
export function useKnownShapes(camera: Camera) {
  const { removedSeries } = useSite();
  const listRemoved = (kind: "zone" | "line") =>
    removedSeries.filter(({ subject, camera_id }) => subject === kind && camera_id === camera.id);
  return {
    zones: [...camera.zones, ...listRemoved("zone")] as ShapeIdentity[],
    lines: [...camera.lines, ...listRemoved("line")] as ShapeIdentity[],
  };
}

const hasName = (shape: ShapeIdentity, name: string) =>
  getDisplayName(shape).trim().toLowerCase() === name.trim().toLowerCase();

/** Returns a numbered name and an id that no shape has had, so that counting starts from zero. */
export function createDefaultIdentity(
  prefix: string,
  draftShapes: ShapeIdentity[],
  knownShapes: ShapeIdentity[],
): ShapeIdentity {
  const shapes = [...draftShapes, ...knownShapes];
  for (let number = draftShapes.length + 1; ; number++) {
    const name = `${prefix} ${number}`;
    if (!shapes.some((shape) => hasName(shape, name))) {
      return { id: generateUniqueId(name, prefix, shapes), name };
    }
  }
}

/** Returns the id of a removed shape that had `name`, or else an id that no shape has had. */
export function chooseShapeId(
  name: string,
  fallback: string,
  otherShapes: ShapeIdentity[],
  knownShapes: ShapeIdentity[],
) {
  const predecessor = knownShapes.find(
    (shape) => hasName(shape, name) && !otherShapes.some(({ id }) => id === shape.id),
  );
  return predecessor?.id ?? generateUniqueId(name, fallback, [...otherShapes, ...knownShapes]);
}
