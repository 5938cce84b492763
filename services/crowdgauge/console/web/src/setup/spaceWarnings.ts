import type { Site } from "../api/site";
import type { Space } from "../api/types";
import { EMPTY_TARGET, formatTarget } from "./rules";

type Door = { camera: string | null; line: string | null; reverse?: boolean };

/** Describes what saving `edited` over `saved` does to the space's running occupancy. */
export function listSpaceWarnings(
  site: Site,
  saved: Space,
  edited: { doors: Door[] },
  usesDoors: boolean,
) {
  const hadDoors = saved.doors.length > 0;
  if (hadDoors && !usesDoors) {
    return [
      "The occupancy that the doors have counted is replaced by the people in view, and does not " +
        "return if you switch back.",
      ...(saved.reset_at ? [`The daily reset at ${saved.reset_at} is removed.`] : []),
    ];
  }
  if (!hadDoors && usesDoors) {
    return [
      "The doors count on from the present occupancy, which includes only the people in view. " +
        "Correct it afterwards on the space's card, and set a time at which it is empty.",
    ];
  }
  return saved.doors
    .filter(({ camera, line, reverse }) =>
      edited.doors.some(
        (door) => door.camera === camera && door.line === line && !!door.reverse !== reverse,
      ),
    )
    .map(
      (door) =>
        `At ${formatTarget(site, { ...EMPTY_TARGET, ...door })}, the crossings that raised the ` +
        "occupancy will lower it, and the reverse.",
    );
}
