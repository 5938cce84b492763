import { getDisplayName, type Site } from "../api/site";
import type { Camera, Line } from "../api/types";

/** The two lines' directions differ by more than 90 degrees. */
const isReversed = (first: Line, second: Line) =>
  (first.end[0] - first.start[0]) * (second.end[0] - second.start[0]) +
    (first.end[1] - first.start[1]) * (second.end[1] - second.start[1]) <
  0;

/** Returns a warning for each space and rule that depends on the direction of a reversed line. */
export function listReversalWarnings(site: Site, camera: Camera, lines: Line[]) {
  return lines
    .filter((line) => camera.lines.some((saved) => saved.id === line.id && isReversed(saved, line)))
    .flatMap((line) => {
      const usesLine = (user: { camera?: string | null; line?: string | null }) =>
        user.camera === camera.id && user.line === line.id;
      const name = getDisplayName(line);
      return [
        ...site.spaces
          .filter(({ doors }) => doors.some(usesLine))
          .map(
            (space) =>
              `${name} is a door of ${getDisplayName(space)}. From now on, the crossings that ` +
              "raised its occupancy will lower it, and the reverse.",
          ),
        ...site.rules
          .filter(usesLine)
          .map((rule) => `The rule ${getDisplayName(rule)} will fire for the opposite direction.`),
      ];
    });
}
