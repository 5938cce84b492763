import {
  CircleCheck,
  CircleDashed,
  CircleOff,
  ClockAlert,
  EyeOff,
  Hourglass,
  KeyRound,
  type LucideIcon,
  Move,
  Pause,
  Snowflake,
} from "lucide-react";
import type { LiveStates } from "../api/live";
import { useSite } from "../api/site";
import type { CameraState, SpaceState } from "../api/types";
import { formatTimestamp } from "../format";
import { Notice, type Variant } from "./Notice";

type Status = CameraState["status"] | SpaceState["status"];

const STATUS_STYLES: Record<Status | "stale" | "unknown", [string, Variant, LucideIcon]> = {
  online: ["Online", "success", CircleCheck],
  connecting: ["Connecting", "neutral", CircleDashed],
  offline: ["Offline", "danger", CircleOff],
  unauthorized: ["Login refused", "danger", KeyRound],
  covered: ["Covered", "danger", EyeOff],
  frozen: ["Frozen", "danger", Snowflake],
  moved: ["Moved", "warning", Move],
  delayed: ["Delayed", "warning", Hourglass],
  paused: ["Paused", "neutral", Pause],
  blind: ["Partly blind", "warning", EyeOff],
  stale: ["Stale", "warning", ClockAlert],
  unknown: ["Unknown", "neutral", CircleDashed],
};

export function StatusBadge({ status, isStale }: { status?: Status; isStale: boolean }) {
  const [label, variant, Icon] = STATUS_STYLES[status ? (isStale ? "stale" : status) : "unknown"];
  return (
    <span className={`badge ${variant}`}>
      <Icon size={14} /> {label}
    </span>
  );
}

export function StaleNotice({ live }: { live: LiveStates }) {
  const { timezone } = useSite();
  if (!live.isStale || !live.receivedAt) return null;
  return (
    <Notice variant="warning">
      These figures are stale: they are the last that arrived, at{" "}
      {formatTimestamp(live.receivedAt, timezone)}.
    </Notice>
  );
}
