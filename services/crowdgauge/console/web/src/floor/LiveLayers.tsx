import { useId } from "react";
import { findDisplayName, getDisplayName, useSite } from "../api/site";
import type { Point, Space } from "../api/types";
import { type Size, toPixels } from "../camera/Viewport";
import { type Extent, toViewPoint } from "./extent";
import type { FloorState, Plan } from "./queries";

const LOCAL_RADIUS_M = 1;
const DOT_RADIUS_M = 0.22;
const MAX_LABELLED_CAMERAS = 24;
/** The local densities, in persons/m², from which each shade applies. */
const DENSITY_LEVELS = [0.9, 2, 4];

interface Props {
  plan: Plan;
  extent: Extent;
  size: Size;
  state?: FloorState;
  zones: Space[];
}

/** Coverage, unknown floor, density, zones and people. */
export function LiveLayers({ plan, extent, size, state, zones }: Props) {
  const { cameras } = useSite();
  const id = useId();
  const project = (position: Point) => toPixels(toViewPoint(position, extent), size);
  const toPath = (corners: Point[]) => `M${corners.map(project).join("L")}Z`;
  const pixelsPerMetre = size[0] / extent.width_m;
  const workingIds = state?.cameras.flatMap((camera) =>
    camera.is_working ? camera.camera_id : [],
  );
  const coverages = plan.cameras.map(({ camera_id, outlines }) => ({
    cameraId: camera_id,
    path: outlines.map(({ corners }) => toPath(corners)).join(""),
    labelPosition: getLabelPosition(outlines[0]?.corners.map(project) ?? [], size),
    isWorking: !!workingIds?.includes(camera_id),
  }));
  const people = (state?.people ?? []).map((person) => ({
    ...person,
    transform: `translate(${project([person.x, person.y]).join("px,")}px)`,
  }));
  return (
    <svg role="img" aria-label="Live plan">
      <pattern
        id={`${id}hatch`}
        width={9}
        height={9}
        patternUnits="userSpaceOnUse"
        patternTransform="rotate(45)"
      >
        <path className="hatch" d="M4.5 0v9" />
      </pattern>
      <mask id={`${id}unknown`}>
        <rect width="100%" height="100%" fill="#fff" />
        {coverages.map(
          ({ cameraId, path, isWorking }) =>
            isWorking && <path key={cameraId} d={path} fill="#000" />,
        )}
      </mask>
      <rect width="100%" height="100%" fill={`url(#${id}hatch)`} mask={`url(#${id}unknown)`} />
      {coverages.map(({ cameraId, path, isWorking }) => (
        <path key={cameraId} className="coverage" data-working={isWorking} d={path} />
      ))}
      {DENSITY_LEVELS.map((minDensity, level) => (
        <g key={minDensity} className="density" data-level={level}>
          {people.map(
            ({ id, density, transform }) =>
              density >= minDensity && (
                <circle key={id} r={LOCAL_RADIUS_M * pixelsPerMetre} style={{ transform }} />
              ),
          )}
        </g>
      ))}
      {zones.map((zone) => (
        <path key={zone.id} className="floor-zone" d={toPath(zone.polygon)} />
      ))}
      <g className="people">
        {people.map(({ id, transform }) => (
          <circle key={id} r={Math.max(3, DOT_RADIUS_M * pixelsPerMetre)} style={{ transform }} />
        ))}
      </g>
      {coverages.map(
        ({ cameraId, labelPosition: [x, y], isWorking }) =>
          (coverages.length <= MAX_LABELLED_CAMERAS || !isWorking) && (
            <text key={cameraId} {...{ x, y }} className="camera-label" data-working={isWorking}>
              {findDisplayName(cameras, cameraId)}
            </text>
          ),
      )}
      {zones.map((zone) => {
        const corners = zone.polygon.map(project);
        const [x] = getLabelPosition(corners, size);
        const y = Math.max(10, Math.min(...corners.map((corner) => corner[1])) - 10);
        return (
          <text key={zone.id} {...{ x, y }} className="zone-label">
            {getDisplayName(zone)}
          </text>
        );
      })}
    </svg>
  );
}

/** Returns the centre of the visible part of the bounding box of `corners`, in pixels. */
function getLabelPosition(corners: Point[], size: Size) {
  return ([0, 1] as const).map((axis) => {
    const values = corners.map((corner) => corner[axis]);
    return (
      (Math.max(0, Math.min(size[axis], ...values)) +
        Math.min(size[axis], Math.max(0, ...values))) /
      2
    );
  }) as Point;
}

export const PlanLegend = () => (
  <ul className="plan-legend muted" aria-label="Legend">
    <li>
      <i className="person" /> Person
    </li>
    <li>
      <i className="coverage" /> Camera coverage
    </li>
    <li>
      <i className="unknown" /> Unknown
    </li>
    {DENSITY_LEVELS.map((minDensity, level) => (
      <li key={minDensity}>
        <i className="density" data-level={level} /> {Math.round(minDensity)}+/m²
      </li>
    ))}
  </ul>
);
