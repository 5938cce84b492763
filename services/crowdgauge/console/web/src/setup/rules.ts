// Labels, units and targets of each alert rule kind.

import { findDisplayName, getDisplayName, type Site } from "../api/site";
import type { AlertRule, Space } from "../api/types";
import { formatCount, formatDuration, formatNumber, formatPercent } from "../format";

export type RuleTarget = Pick<AlertRule, "camera" | "zone" | "line" | "space">;
type Scope = "site" | "camera" | "zone" | "queue" | "line" | "space" | "floorSpace";

interface RuleKind {
  label: string;
  scopes: Scope[];
  /** Display unit of `above`. A kind without a unit has no threshold. */
  unit?: string;
  /** Display units per API unit. */
  scale?: number;
  /** The threshold used when `above` is omitted. Undefined if `above` is required. */
  defaultThreshold?: number;
  /** With it, the rule can fire below its threshold instead, and then has this label. */
  belowLabel?: string;
  formatValue: (value: number) => string;
}

const formatPeopleCount = (value: number) => formatCount(Math.round(value), "person", "people");
const DENSITY_DEFAULTS = {
  unit: "people/m²",
  formatValue: (value: number) => `${formatNumber(value, 2)} people/m²`,
};
const COUNT_DEFAULTS = {
  scopes: ["camera", "zone", "space"] as Scope[],
  unit: "people",
  formatValue: formatPeopleCount,
};

export const RULE_KINDS: Record<AlertRule["kind"], RuleKind> = {
  count: { label: "Too many people", belowLabel: "Too few people", ...COUNT_DEFAULTS },
  density: {
    label: "A zone is too dense",
    belowLabel: "A zone is too sparse",
    scopes: ["zone", "floorSpace"],
    ...DENSITY_DEFAULTS,
  },
  peak_density: {
    label: "A spot is too dense",
    scopes: ["zone", "floorSpace"],
    ...DENSITY_DEFAULTS,
  },
  capacity: {
    label: "A space is too full",
    belowLabel: "A space is too empty",
    scopes: ["space"],
    unit: "% of capacity",
    scale: 100,
    defaultThreshold: 1,
    formatValue: (ratio) => `${formatPercent(ratio)} of capacity`,
  },
  dwell: {
    label: "Someone stays too long",
    scopes: ["zone"],
    unit: "seconds",
    formatValue: formatDuration,
  },
  wait: {
    label: "A queue's wait is too long",
    scopes: ["queue"],
    unit: "seconds",
    formatValue: formatDuration,
  },
  wrong_way: {
    label: "Someone goes the wrong way",
    scopes: ["line"],
    unit: "crossings a minute",
    defaultThreshold: 0,
    formatValue: (value) => `${formatCount(value, "crossing")} a minute`,
  },
  out_of_hours: { label: "People out of hours", defaultThreshold: 0, ...COUNT_DEFAULTS },
  camera: { label: "A camera cannot see", scopes: ["site", "camera"], formatValue: () => "" },
};

export const EMPTY_TARGET: RuleTarget = { camera: null, zone: null, line: null, space: null };

export function formatTarget(site: Site, { camera, zone, line, space }: RuleTarget) {
  if (space) return findDisplayName(site.spaces, space);
  if (!camera) return "Every camera";
  const cameraConfig = site.cameras.find(({ id }) => id === camera);
  const shapeName = zone
    ? findDisplayName(cameraConfig?.zones, zone)
    : line && findDisplayName(cameraConfig?.lines, line);
  return [cameraConfig ? getDisplayName(cameraConfig) : camera, shapeName || []].flat().join(" › ");
}

export const serializeTarget = ({ camera, zone, line, space }: RuleTarget) =>
  JSON.stringify({ camera, zone, line, space });

/** Returns whether all of `space` lies on floors, which gives it a density. */
const isOnFloors = (site: Site, space?: Space): boolean =>
  !!space &&
  !space.doors.length &&
  space.zones.every((zone) => site.cameras.find(({ id }) => id === zone.camera)?.floor) &&
  space.spaces.every((childId) =>
    isOnFloors(
      site,
      site.spaces.find(({ id }) => id === childId),
    ),
  );

/** Lists every target in `scopes` as select options with `serializeTarget` values. */
export function listTargetOptions(site: Site, scopes: Scope[]) {
  const targets: [Scope, Partial<RuleTarget>, string][] = [["site", {}, "Every camera"]];
  for (const space of site.spaces) {
    const scope = scopes.includes("floorSpace") && isOnFloors(site, space) ? "floorSpace" : "space";
    targets.push([scope, { space: space.id }, getDisplayName(space)]);
  }
  for (const cameraConfig of site.cameras) {
    const [camera, name] = [cameraConfig.id, getDisplayName(cameraConfig)];
    targets.push(["camera", { camera }, name]);
    for (const zone of cameraConfig.zones) {
      const scope = zone.kind === "queue" && scopes.includes("queue") ? "queue" : "zone";
      targets.push([scope, { camera, zone: zone.id }, `${name} › ${getDisplayName(zone)}`]);
    }
    for (const line of cameraConfig.lines)
      targets.push(["line", { camera, line: line.id }, `${name} › ${getDisplayName(line)}`]);
  }
  return targets
    .filter(([scope]) => scopes.includes(scope))
    .map(([, target, label]) => ({
      value: serializeTarget({ ...EMPTY_TARGET, ...target }),
      label,
    }));
}

export function describeRule(site: Site, rule: AlertRule) {
  const kind = RULE_KINDS[rule.kind];
  const isBelow = rule.below != null;
  const threshold = rule.below ?? rule.above ?? (kind.defaultThreshold || null);
  return [
    isBelow ? kind.belowLabel : kind.label,
    formatTarget(site, rule),
    threshold !== null && `${isBelow ? "below" : "above"} ${kind.formatValue(threshold)}`,
    rule.severity,
    rule.schedule.length > 0 && "on a schedule",
    rule.snapshot_days && `snapshots for ${formatCount(rule.snapshot_days, "day")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
