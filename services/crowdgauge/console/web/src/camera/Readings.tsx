import { encodePath } from "../api/client";
import { getDisplayName } from "../api/site";
import type { Camera, CameraState, ZoneState } from "../api/types";
import { getPeopleUnit, LevelOfService, Reading } from "../components/Reading";
import { formatDuration, formatNumber } from "../format";

const ZONE_METRICS = [
  ["peak_density", "Densest spot", (value: number) => `${formatNumber(value, 2)}/m²`],
  ["speed_mps", "Walking speed", (value: number) => `${formatNumber(value, 1)} m/s`],
  ["max_dwell_seconds", "Longest stay", formatDuration],
  ["wait_seconds", "Expected wait", formatDuration],
] as const;

interface Props {
  camera: Camera;
  state?: CameraState;
  isStale: boolean;
}

export const Readings = ({ camera, state, isStale }: Props) => (
  <div className="stack readings" data-stale={isStale}>
    <section className="card tile" aria-label="In view">
      <h3>In view</h3>
      <Reading
        value={state?.count}
        unit={getPeopleUnit(state?.count)}
        isLowerBound={state?.saturated}
      />
      {state?.saturated && <p className="muted small">There are more than the detector reports.</p>}
    </section>
    {camera.zones.map((zone) => (
      <section key={zone.id} className="card tile" aria-label={getDisplayName(zone)}>
        <h3 className="zone-marker">{getDisplayName(zone)}</h3>
        <ZoneReadings zone={state?.zones[zone.id]} />
      </section>
    ))}
    {camera.lines.map((line) => {
      const [totals, flow] = [state?.lines[line.id], state?.flow[line.id]];
      return (
        <section key={line.id} className="card tile" aria-label={getDisplayName(line)}>
          <div className="title">
            <h3 className="line-marker">{getDisplayName(line)}</h3>
            <a
              className="icon-label small"
              href={`#${encodePath`/history/line/${camera.id}/${line.id}`}?period=today`}
            >
              Today
            </a>
          </div>
          <p className="muted small">All time</p>
          <div className="columns">
            <Reading value={totals?.in} unit="in" />
            <Reading value={totals?.out} unit="out" />
          </div>
          {flow?.in_per_minute != null && (
            <p className="muted small">
              Last minute: {flow.in_per_minute} in, {flow.out_per_minute} out
            </p>
          )}
        </section>
      );
    })}
  </div>
);

function ZoneReadings({ zone }: { zone?: ZoneState }) {
  if (zone?.count == null) return <Reading value={null} />;
  return (
    <>
      <Reading value={zone.count} unit={getPeopleUnit(zone.count)} />
      <LevelOfService zone={zone} />
      {zone.density == null && <p className="muted small">Calibrate the camera for a density.</p>}
      {ZONE_METRICS.map(
        ([name, label, formatValue]) =>
          zone[name] != null && (
            <p key={name} className="title small">
              <span className="muted">{label}</span> {formatValue(zone[name])}
            </p>
          ),
      )}
    </>
  );
}
