import type { Point, Schemas } from "../api/types";
import type { Plan } from "./queries";

/** The rectangle of floor that a view shows. x runs right, and y up. */
export type Extent = Omit<Schemas["PlanImage"], "uploaded_at">;

const MARGIN_RATIO = 0.04;
const MIN_ASPECT_RATIO = 1.3;

/** Returns the plan image's extent or, without an image, one around the cameras' coverage. */
export function getExtent({ image, cameras }: Plan): Extent {
  if (image) return image;
  const corners = cameras.flatMap(({ outlines }) => outlines.flatMap((ring) => ring.corners));
  if (!corners.length) return { left_m: 0, bottom_m: 0, width_m: 30, height_m: 20 };
  const measureAxis = (axis: 0 | 1): Point => {
    const values = corners.map((corner) => corner[axis]).sort((first, second) => first - second);
    const [min, max] = [values[0] ?? 0, values.at(-1) ?? 0];
    return [(min + max) / 2, (max - min) * (1 + 2 * MARGIN_RATIO)];
  };
  const [[x, minWidth], [y, height_m]] = [measureAxis(0), measureAxis(1)];
  const width_m = Math.max(minWidth, MIN_ASPECT_RATIO * height_m);
  return { left_m: x - width_m / 2, bottom_m: y - height_m / 2, width_m, height_m };
}

/** Maps metres to fractions of the view, from its top left. */
export const toViewPoint = ([x, y]: Point, extent: Extent): Point => [
  (x - extent.left_m) / extent.width_m,
  1 - (y - extent.bottom_m) / extent.height_m,
];

/** The inverse of `toViewPoint`, rounded to millimetres. */
export const toFloorPosition = ([x, y]: Point, extent: Extent) =>
  [extent.left_m + x * extent.width_m, extent.bottom_m + (1 - y) * extent.height_m].map(
    (metres) => Math.round(metres * 1000) / 1000,
  ) as Point;
