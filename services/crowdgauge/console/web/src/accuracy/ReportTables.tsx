import { Button, Table } from "@mantine/core";
import { findDisplayName } from "../api/site";
import type { Schemas } from "../api/types";
import { formatNumber } from "../format";
import type { Recording, Report } from "./api";
import { formatAccuracy, formatInterval, formatVideoTime } from "./format";
import type { Moment } from "./ReviewDialog";

interface Props {
  recording: Recording;
  report: Report;
}

const getZoneName = (recording: Recording, zone: string | null) =>
  zone ? findDisplayName(recording.zones, zone) : "Whole view";

/** A table whose rows each start with a heading. */
function Figures({ head, rows }: { head: string[]; rows: (string | number)[][] }) {
  return (
    <div className="card flush figures-table">
      <Table>
        <Table.Thead>
          <Table.Tr>
            {head.map((label) => (
              <Table.Th key={label}>{label}</Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map(([name, ...cells], rowIndex) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: names may repeat, and rows never move.
            <Table.Tr key={rowIndex}>
              <Table.Th scope="row">{name}</Table.Th>
              {cells.map((cell, index) => (
                <Table.Td key={head[index + 1]}>{cell}</Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
}

export const ScoreTable = (props: {
  title: string;
  rows: [string, Schemas["CrossingAccuracy"]][];
}) => (
  <Figures
    head={[props.title, "Expected", "Counted", "Missed", "Extra", "Accuracy", "95% interval"]}
    rows={props.rows.map(([name, score]) => [
      name,
      ...[score.expected, score.counted, score.missed, score.extra],
      ...[formatAccuracy(score), formatInterval(score)],
    ])}
  />
);

export function LineSection({ recording, report }: Props) {
  const rows = report.lines.map(({ line, direction, score }): [string, typeof score] => [
    `${findDisplayName(recording.lines, line)}, ${direction}`,
    score,
  ]);
  return (
    <section aria-label="Lines">
      <h2>Lines</h2>
      <ScoreTable title="Line" rows={[...rows, ["All", report.total]]} />
      <p className="muted small">
        A crossing matches one of the same line and direction within 2 s. Accuracy is matched ÷
        (matched + missed + extra), so errors never cancel. The first and last 2 s are not scored.
      </p>
    </section>
  );
}

export const ZoneSection = ({ recording, report }: Props) => (
  <section aria-label="Zones">
    <h2>Zones</h2>
    <Figures
      head={["Zone", "Frames", "Expected", "Counted", "Error", "Bias"]}
      rows={report.zones.map((row) => [
        getZoneName(recording, row.zone),
        row.sample_count,
        formatNumber(row.mean_expected, 2),
        formatNumber(row.mean_counted, 2),
        formatNumber(row.mean_absolute_error, 2),
        `${row.bias > 0 ? "+" : ""}${formatNumber(row.bias, 2)}`,
      ])}
    />
    <p className="muted small">
      Means, in people per frame. Error ignores the sign; a negative bias is an undercount.
    </p>
  </section>
);

export function DisagreementSection({
  recording,
  report,
  onWatch,
}: Props & { onWatch?: (moment: Moment) => void }) {
  const moments: Moment[] = [
    ...report.disagreements.map(({ time, line, direction, kind }) => ({
      time,
      title: `${kind === "missed" ? "Missed" : "Extra"}: ${findDisplayName(recording.lines, line)}, ${direction}`,
    })),
    ...report.zones.flatMap(({ zone, samples }) =>
      samples
        .filter(({ expected, counted }) => expected !== counted)
        .map(({ time, expected, counted }) => ({
          time,
          title: `${getZoneName(recording, zone)}: counted ${counted}, tallied ${expected}`,
        })),
    ),
  ];
  return (
    <section aria-label="Disagreements">
      <h2>
        Disagreements <small>{moments.length}</small>
      </h2>
      {moments.length ? (
        <ul className="card disagreements">
          {moments.map((moment, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: two people may cross together.
            <li key={index}>
              {onWatch ? (
                <Button variant="light" size="compact-sm" onClick={() => onWatch(moment)}>
                  {formatVideoTime(moment.time, 1)}
                </Button>
              ) : (
                <span className="muted">{formatVideoTime(moment.time, 1)}</span>
              )}{" "}
              {moment.title}
            </li>
          ))}
        </ul>
      ) : (
        <p className="muted">The counts and the tally agree.</p>
      )}
    </section>
  );
}
