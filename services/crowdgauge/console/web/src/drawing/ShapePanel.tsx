import { Button, Checkbox, NativeSelect, NumberInput, TextInput } from "@mantine/core";
import { ArrowLeftRight, Trash2 } from "lucide-react";
import { useState } from "react";
import type { Camera, Floor, Line, Zone } from "../api/types";
import { Notice } from "../components/Notice";
import { formatNumber, parseNumber } from "../format";
import { type Draft, type NamedSelection, updateShape } from "./draft";
import { chooseShapeId, useKnownShapes } from "./identity";

const ZONE_KIND_OPTIONS = [
  { value: "walkway", label: "Walking" },
  { value: "queue", label: "Queueing" },
  { value: "stairs", label: "Stairs" },
];

interface Props {
  camera: Camera;
  draft: Draft;
  floor?: Floor;
  selection: NamedSelection;
  onChange: (draft: Draft) => void;
  onRemoved: () => void;
}

/** The settings of the selected zone or line. */
export function ShapePanel({ camera, draft, floor, selection, onChange, onRemoved }: Props) {
  const { kind, index } = selection;
  const shape = draft[kind][index] as Draft[typeof kind][number];
  const knownShapes = useKnownShapes(camera)[kind];
  const kindName = kind.slice(0, -1);
  const applyChanges = (changes: Partial<Zone & Line>) =>
    onChange(updateShape(draft, selection, changes));
  const otherShapes = draft[kind].toSpliced(index, 1);
  const renameShape = (name: string) => {
    // Totals, rules and integrations reference a saved shape by id, so its id must not change.
    const id = shape.isNew ? chooseShapeId(name, kindName, otherShapes, knownShapes) : shape.id;
    applyChanges({ name, id });
  };
  return (
    <>
      <TextInput
        label="Name"
        value={shape.name}
        onChange={(event) => renameShape(event.target.value)}
      />
      {shape.isNew && knownShapes.some(({ id }) => id === shape.id) && (
        <Notice>
          It continues the totals and history of the removed {kindName} of this name. To start from
          zero, use another name.
        </Notice>
      )}
      {"polygon" in shape ? (
        <ZoneFields zone={shape} measuredM2={floor?.areas_m2[shape.id]} onChange={applyChanges} />
      ) : (
        <Button
          variant="default"
          leftSection={<ArrowLeftRight size={16} />}
          onClick={() => applyChanges({ start: shape.end, end: shape.start })}
        >
          Swap in and out
        </Button>
      )}
      <Button
        variant="subtle"
        color="red"
        leftSection={<Trash2 size={16} />}
        onClick={() => {
          onChange({ ...draft, [kind]: otherShapes });
          onRemoved();
        }}
      >
        Remove this {kindName}
      </Button>
    </>
  );
}

function ZoneFields(props: {
  zone: Zone;
  measuredM2?: number;
  onChange: (changes: Partial<Zone>) => void;
}) {
  const { zone, measuredM2, onChange } = props;
  const [area, setArea] = useState<number | string>(zone.area_m2 ?? "");
  return (
    <>
      <div className="columns">
        <NativeSelect
          label="Used for"
          data={ZONE_KIND_OPTIONS}
          value={zone.kind}
          onChange={(event) => onChange({ kind: event.target.value as Zone["kind"] })}
        />
        <NumberInput
          label="Area (m²)"
          placeholder={measuredM2 ? `${formatNumber(measuredM2, 1)} measured` : "Unknown"}
          allowNegative={false}
          value={area}
          onChange={(inputValue) => {
            setArea(inputValue);
            onChange({ area_m2: parseNumber(inputValue) || null });
          }}
        />
      </div>
      <Checkbox
        label="Record each entry and exit as an event"
        checked={zone.events}
        onChange={(event) => onChange({ events: event.target.checked })}
      />
    </>
  );
}
