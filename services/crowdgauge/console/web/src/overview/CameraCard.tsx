import { memo } from "react";
import { Link } from "wouter";
import { encodePath } from "../api/client";
import { getDisplayName } from "../api/site";
import type { Camera, CameraState } from "../api/types";
import { Notice } from "../components/Notice";
import { getPeopleUnit, LevelOfService, Reading } from "../components/Reading";
import { StatusBadge } from "../components/Status";
import { formatDuration, formatNumber, formatSentence } from "../format";

interface Props {
  camera: Camera;
  state?: CameraState;
  isStale: boolean;
}

// A state object keeps its identity until it changes, so memo re-renders only the changed cards.
export const CameraCard = memo(({ camera, state, isStale }: Props) => {
  const densestZone = Object.values(state?.zones ?? {})
    .filter((zone) => zone.level_of_service)
    .sort((first, second) =>
      (first.level_of_service ?? "").localeCompare(second.level_of_service ?? ""),
    )
    .at(-1);
  return (
    <Link href={encodePath`/cameras/${camera.id}`} className="card tile">
      <div className="title">
        <h3 title={getDisplayName(camera)}>{getDisplayName(camera)}</h3>
        <StatusBadge status={state?.status} isStale={isStale} />
      </div>
      <Reading
        value={state?.count}
        unit={getPeopleUnit(state?.count)}
        isLowerBound={state?.saturated}
      />
      {state?.quality?.status === "degraded" && (
        <Notice variant="warning">Counts may be wrong</Notice>
      )}
      {densestZone && <LevelOfService zone={densestZone} />}
      {state?.cause ? (
        <p className="muted small">
          {formatSentence(state.cause)}
          {state.count == null &&
            state.age_seconds != null &&
            state.age_seconds >= 1 &&
            ` Last counted ${formatDuration(state.age_seconds)} ago.`}
        </p>
      ) : (
        camera.lines.slice(0, 2).map((line) => {
          const totals = state?.lines[line.id];
          return (
            <p key={line.id} className="muted small">
              {getDisplayName(line)}
              {totals &&
                `, all time: ${formatNumber(totals.in)} in, ${formatNumber(totals.out)} out`}
            </p>
          );
        })
      )}
    </Link>
  );
});
