import { encodePath } from "../api/client";
import { getDisplayName, type Site } from "../api/site";
import type { Schemas } from "../api/types";
import type { Measure } from "./measures";

type SeriesInfo = Schemas["SeriesInfo"];

/** A space, camera, zone or line. `route` is its console path below /history/. */
export interface Subject {
  route: string;
  group: "Spaces" | "Cameras" | "Removed";
  label: string;
  kind: SeriesInfo["subject"];
  id: string;
  cameraId: string | null;
  /** The first is the default. */
  measures: [Measure, ...Measure[]];
}

const MEASURES_BY_KIND: Record<Subject["kind"], Subject["measures"]> = {
  space: ["people", "visitors"],
  camera: ["people"],
  zone: ["people", "density", "dwell", "wait"],
  line: ["crossings"],
};

const isShape = ({ subject }: SeriesInfo) => subject === "zone" || subject === "line";

export const getSeriesRoute = (series: SeriesInfo) =>
  isShape(series)
    ? encodePath`${series.subject}/${series.camera_id ?? ""}/${series.id}`
    : encodePath`${series.subject}/${series.id}`;

export const getSeriesLabel = (series: SeriesInfo) =>
  isShape(series) ? `${series.camera_name} › ${series.name}` : series.name;

function createSubject(group: Subject["group"], series: SeriesInfo, omitted?: Measure): Subject {
  const [defaultMeasure, ...otherMeasures] = MEASURES_BY_KIND[series.subject];
  return {
    route: getSeriesRoute(series),
    group,
    label: getSeriesLabel(series),
    kind: series.subject,
    id: series.id,
    cameraId: series.camera_id,
    measures: [defaultMeasure, ...otherMeasures.filter((measure) => measure !== omitted)],
  };
}

function listSiteSubjects(site: Site): Subject[] {
  type Resource = { id: string; name: string };
  const createInfo = (subject: Subject["kind"], resource: Resource, camera?: Resource) => ({
    subject,
    id: resource.id,
    name: getDisplayName(resource),
    camera_id: camera?.id ?? null,
    camera_name: camera ? getDisplayName(camera) : null,
  });
  return [
    ...site.spaces.map((space) =>
      createSubject(
        "Spaces",
        createInfo("space", space),
        space.doors.length ? undefined : "visitors",
      ),
    ),
    ...site.cameras.flatMap((camera) => [
      createSubject("Cameras", createInfo("camera", camera, camera)),
      ...camera.zones.map((zone) =>
        createSubject(
          "Cameras",
          createInfo("zone", zone, camera),
          zone.kind === "queue" ? undefined : "wait",
        ),
      ),
      ...camera.lines.map((line) => createSubject("Cameras", createInfo("line", line, camera))),
    ]),
  ];
}

/** Lists every subject with history. */
export const listSubjects = (site: Site) => [
  ...listSiteSubjects(site),
  ...site.removedSeries.map((series) => createSubject("Removed", series)),
];
