import type { ZoneState } from "../api/types";
import { formatNumber } from "../format";

const LEVEL_LABELS = { A: "Free", B: "Light", C: "Busy", D: "Crowded", E: "Packed", F: "Jammed" };

interface Props {
  value: number | null | undefined;
  formatValue?: (value: number) => string;
  unit?: string;
  /** The true value exceeds `value` by an unknown amount. */
  isLowerBound?: boolean;
  /** Words before an incomplete `value`, which is then shown less prominently. */
  qualifier?: string;
}

/** A prominent number. A null `value` renders as "Unknown", never as zero. */
export const Reading = ({
  value,
  formatValue = formatNumber,
  unit,
  isLowerBound,
  qualifier,
}: Props) => (
  <p className="reading">
    {value == null ? (
      <span className="unknown">Unknown</span>
    ) : (
      <>
        {qualifier && <span>{qualifier} </span>}
        <b className={qualifier && "muted"}>
          {formatValue(value)}
          {isLowerBound && "+"}
        </b>{" "}
        <span className="muted">{unit}</span>
      </>
    )}
  </p>
);

export const getPeopleUnit = (count: number | null | undefined) =>
  count === 1 ? "person" : "people";

/** Fruin's level of service, as a letter, a label and a segmented bar. */
export function LevelOfService({
  zone,
}: {
  zone: Pick<ZoneState, "density" | "level_of_service">;
}) {
  const level = zone.level_of_service as keyof typeof LEVEL_LABELS | null;
  if (!level || zone.density == null) return null;
  return (
    <p className="level" data-level={level}>
      <span className="steps" aria-hidden>
        {Object.keys(LEVEL_LABELS).map((step) => (
          <i key={step} data-reached={step <= level} />
        ))}
      </span>
      <b>
        {level} · {LEVEL_LABELS[level]}
      </b>
      <span className="muted">{formatNumber(zone.density, 2)}/m²</span>
    </p>
  );
}
