import { Button } from "@mantine/core";
import { TriangleAlert } from "lucide-react";
import { memo, useState } from "react";
import { Link } from "wouter";
import { encodePath } from "../api/client";
import { findDisplayName, getDisplayName, useSite } from "../api/site";
import type { Space, SpaceState } from "../api/types";
import { Notice } from "../components/Notice";
import { getPeopleUnit, LevelOfService, Reading } from "../components/Reading";
import { StatusBadge } from "../components/Status";
import { formatDuration, formatNumber, formatPercent, formatSentence } from "../format";
import { CorrectionForm } from "./CorrectionForm";

const NEARLY_FULL_RATIO = 0.9;
const MIN_FULL_COVERAGE = 0.98;
/** Every startup leaves a door unobserved for a few seconds. */
const MAX_IGNORED_BLIND_SECONDS = 10;

interface Props {
  space: Space;
  state?: SpaceState;
  isStale: boolean;
}

export const SpaceCard = memo(({ space, state, isStale }: Props) => {
  const { canOperate } = useSite();
  const [isCorrecting, setIsCorrecting] = useState(false);
  return (
    <div className="space-card">
      <SpaceTile {...{ space, state, isStale }} />
      {canOperate && space.doors.length > 0 && (
        <Button
          variant="default"
          size="xs"
          aria-label={`Correct ${getDisplayName(space)}`}
          onClick={() => setIsCorrecting(true)}
        >
          Correct
        </Button>
      )}
      {isCorrecting && (
        <CorrectionForm
          space={space}
          occupancy={isStale ? null : state?.occupancy}
          onClose={() => setIsCorrecting(false)}
        />
      )}
    </div>
  );
});

function SpaceTile({ space, state, isStale }: Props) {
  const { cameras } = useSite();
  const { capacity } = space;
  const occupancy = state?.occupancy;
  const blindCameraNames = state?.blind_cameras.map((id) => findDisplayName(cameras, id)) ?? [];
  // A blind zone's people are missing, whereas a blind door also misses exits.
  const qualifier =
    state?.status === "blind" ? (space.doors.length ? "About" : "At least") : undefined;
  return (
    <Link href={encodePath`/history/space/${space.id}`} className="card tile">
      <div className="title">
        <h3 title={getDisplayName(space)}>{getDisplayName(space)}</h3>
        <StatusBadge status={state?.status} isStale={isStale} />
      </div>
      <Reading
        value={occupancy}
        qualifier={qualifier}
        unit={capacity ? `of ${formatNumber(capacity)}` : getPeopleUnit(occupancy)}
      />
      {capacity && (
        <OccupancyGauge occupancy={occupancy} capacity={capacity} qualifier={qualifier} />
      )}
      {state && <LevelOfService zone={state} />}
      {state?.coverage != null && state.coverage > 0 && state.coverage < MIN_FULL_COVERAGE && (
        <p className="muted small">Working cameras see {formatPercent(state.coverage)} of it.</p>
      )}
      {state?.warnings?.map(({ detail }) => (
        <Notice key={detail} variant="warning">
          {formatSentence(detail)}
        </Notice>
      ))}
      {blindCameraNames.length > 0 ? (
        <p className="muted small">Not seen by {blindCameraNames.join(", ")}.</p>
      ) : (
        state?.blind_seconds != null &&
        state.blind_seconds > MAX_IGNORED_BLIND_SECONDS && (
          <p className="muted small">
            A door was not seen for {formatDuration(state.blind_seconds)}, so this may have drifted.
          </p>
        )
      )}
    </Link>
  );
}

interface GaugeProps {
  occupancy?: number | null;
  capacity: number;
  qualifier?: string;
}

function OccupancyGauge({ occupancy, capacity, qualifier }: GaugeProps) {
  if (occupancy == null) {
    return (
      <>
        <div className="gauge hatched" />
        <p className="muted small">Capacity {formatNumber(capacity)}</p>
      </>
    );
  }
  const ratio = occupancy / capacity;
  const [variant, warning] =
    ratio > 1
      ? ["danger", `${formatNumber(occupancy - capacity)} over capacity`]
      : ratio >= NEARLY_FULL_RATIO
        ? ["warning", ratio < 1 ? "Nearly full" : "Full"]
        : ["", null];
  return (
    <>
      <div className={`gauge ${variant} ${qualifier ? "hatched" : ""}`}>
        <i style={{ width: `${100 * Math.min(ratio, 1)}%` }} />
      </div>
      <p className="title small">
        <span className="muted">
          {qualifier} {formatPercent(ratio)} of capacity
        </span>
        {warning && (
          <b className={`icon-label ${variant}`}>
            <TriangleAlert size={14} /> {warning}
          </b>
        )}
      </p>
    </>
  );
}
