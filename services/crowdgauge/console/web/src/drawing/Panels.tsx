import { Accordion, Button } from "@mantine/core";
import { EyeOff, Grid3x3, Trash2 } from "lucide-react";
import { getDisplayName } from "../api/site";
import type { Camera, Floor } from "../api/types";
import { formatNumber } from "../format";
import { CalibrationPanel } from "./CalibrationPanel";
import type { Draft, Selection } from "./draft";
import { ShapePanel } from "./ShapePanel";

interface Props {
  camera: Camera;
  draft: Draft;
  floor?: Floor;
  selection: Selection | null;
  onSelect: (selection: Selection | null) => void;
  onChange: (draft: Draft) => void;
  onAddPoint: () => void;
}

/** An accordion of all shapes, in which the selected shape shows its settings. */
export function Panels({ selection, onSelect, onAddPoint, ...panelProps }: Props) {
  const { draft, floor, onChange } = panelProps;
  const openItem = selection && JSON.stringify(selection);
  const shapes = (["zones", "lines"] as const).flatMap((kind) =>
    draft[kind].map((shape, index) => ({ shape, shapeSelection: { kind, index } })),
  );
  return (
    <div className="card flush">
      <Accordion
        value={openItem}
        onChange={(value) => onSelect(value && JSON.parse(value))}
        transitionDuration={0}
      >
        {shapes.map(({ shape, shapeSelection }) => {
          const value = JSON.stringify(shapeSelection);
          const areaM2 = shapeSelection.kind === "zones" && floor?.areas_m2[shape.id];
          return (
            <Accordion.Item key={value} value={value}>
              <Accordion.Control>
                <b className={shapeSelection.kind === "zones" ? "zone-marker" : "line-marker"}>
                  {getDisplayName(shape)}
                </b>{" "}
                {areaM2 && <span className="muted small">{formatNumber(areaM2, 1)} m²</span>}
              </Accordion.Control>
              <Accordion.Panel classNames={{ content: "stack" }}>
                {openItem === value && (
                  <ShapePanel
                    {...panelProps}
                    selection={shapeSelection}
                    onRemoved={() => onSelect(null)}
                  />
                )}
              </Accordion.Panel>
            </Accordion.Item>
          );
        })}
        {draft.ignore.map((_, index) => {
          const value = JSON.stringify({ kind: "ignore", index });
          const removeRegion = () => {
            onChange({ ...draft, ignore: draft.ignore.toSpliced(index, 1) });
            onSelect(null);
          };
          return (
            <Accordion.Item key={value} value={value}>
              <Accordion.Control>
                <b className="icon-label">
                  <EyeOff size={15} /> Ignored region {index + 1}
                </b>
              </Accordion.Control>
              <Accordion.Panel classNames={{ content: "stack" }}>
                <p className="muted small">Nobody whose body is centred in it is counted.</p>
                <Button
                  variant="subtle"
                  color="red"
                  leftSection={<Trash2 size={16} />}
                  onClick={removeRegion}
                >
                  Remove this region
                </Button>
              </Accordion.Panel>
            </Accordion.Item>
          );
        })}
        {draft.marks.length > 0 && (
          <Accordion.Item value={JSON.stringify({ kind: "marks" })}>
            <Accordion.Control>
              <b className="icon-label">
                <Grid3x3 size={15} /> Calibration
              </b>
            </Accordion.Control>
            <Accordion.Panel classNames={{ content: "stack" }}>
              {selection?.kind === "marks" && (
                <CalibrationPanel
                  marks={draft.marks}
                  floor={floor}
                  onChange={(marks) => onChange({ ...draft, marks })}
                  onAddPoint={onAddPoint}
                />
              )}
            </Accordion.Panel>
          </Accordion.Item>
        )}
      </Accordion>
      <div className="stack help-text muted small">
        {!draft.zones.length && (
          <p>
            A <b>zone</b> counts the people who stand inside it.
          </p>
        )}
        {!draft.lines.length && (
          <p>
            A <b>line</b> counts the people who cross it, in and out.
          </p>
        )}
        {!draft.ignore.length && (
          <p>
            An <b>ignored region</b> hides a mirror, poster or screen from the count.
          </p>
        )}
        {!draft.marks.length && (
          <p>
            A <b>calibration</b> measures the floor, which gives zones their density.
          </p>
        )}
      </div>
    </div>
  );
}
