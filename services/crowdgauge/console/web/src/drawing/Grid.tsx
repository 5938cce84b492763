import type { Floor, Point } from "../api/types";
import { type Size, toPixels } from "../camera/Viewport";
import type { CalibrationPoint } from "./draft";

const MAX_CELLS_PER_AXIS = 60;
/** Margin around the calibration points, as a ratio of their extent. */
const MARGIN_RATIO = 0.35;

/** Returns the grid line positions `xs` and `ys` and the cell size, all in metres. */
export function computeGrid(marks: CalibrationPoint[]) {
  const spans = ([0, 1] as const).map((axis) => {
    const values = marks.map(({ floor }) => Number(floor[axis]));
    return [Math.min(...values), Math.max(...values)] as const;
  });
  const extentM = Math.max(...spans.map(([low, high]) => high - low));
  const cellSizeM = 10 ** Math.max(0, Math.ceil(Math.log10(extentM / MAX_CELLS_PER_AXIS)));
  const marginCells = Math.ceil((MARGIN_RATIO * extentM) / cellSizeM);
  const [xs = [], ys = []] = spans.map(([low, high]) =>
    Array.from(
      { length: Math.ceil((high - low) / cellSizeM) + 2 * marginCells + 1 },
      (_, step) => low + (step - marginCells) * cellSizeM,
    ),
  );
  return { xs, ys, cellSizeM };
}

interface Props {
  marks: CalibrationPoint[];
  floor: Floor;
  size: Size;
}

/** A floor grid projected onto the frame. It looks like floor tiles if the calibration is right. */
export function Grid({ marks, floor, size }: Props) {
  const [kx = 0, ky = 0] = floor.distortion;
  const projectPoint = (x: number, y: number): Point | null => {
    const multiplyRow = (rowOffset: number) =>
      [x, y, 1].reduce(
        (sum, value, column) => sum + value * (floor.to_picture[rowOffset + column] ?? 0),
        0,
      );
    const depth = multiplyRow(6);
    const [dx, dy] = [multiplyRow(0) - depth / 2, multiplyRow(3) - depth / 2];
    // Inverts the lens's division model. Without distortion, this is `depth` or 0.
    const divisor = (depth + Math.sqrt(depth ** 2 - 4 * (kx * dx ** 2 + ky * dy ** 2))) / 2;
    // Points behind the camera would project mirrored, above the horizon.
    return divisor > 0.01 ? toPixels([0.5 + dx / divisor, 0.5 + dy / divisor], size) : null;
  };
  const { xs, ys } = computeGrid(marks);
  const lines = [
    ...xs.map((x) => ys.map((y) => projectPoint(x, y))),
    ...ys.map((y) => xs.map((x) => projectPoint(x, y))),
  ].map((line) => line.filter((point) => point !== null));
  const d = lines
    .map((visiblePoints) => (visiblePoints.length > 1 ? `M${visiblePoints.join("L")}` : ""))
    .join("");
  return (
    <svg width={size[0]} height={size[1]} overflow="hidden" className="floor">
      <title>Floor grid</title>
      <path className="grid halo" d={d} />
      <path className="grid" d={d} />
    </svg>
  );
}
