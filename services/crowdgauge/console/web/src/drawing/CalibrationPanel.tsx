import { Button, NumberInput, SegmentedControl } from "@mantine/core";
import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import type { Floor } from "../api/types";
import { formatNumber, parseNumber } from "../format";
import { IconButton } from "../setup/ResourceList";
import { type CalibrationPoint, MIN_CALIBRATION_POINTS } from "./draft";
import { computeGrid } from "./Grid";

type InputValue = number | string;

interface Props {
  marks: CalibrationPoint[];
  floor?: Floor;
  onChange: (marks: CalibrationPoint[]) => void;
  onAddPoint: () => void;
}

const buildRectangle = (width: InputValue, height: InputValue): CalibrationPoint["floor"][] => [
  [0, 0],
  [width, 0],
  [width, height],
  [0, height],
];

export function CalibrationPanel({ marks, floor, onChange, onAddPoint }: Props) {
  const sideLengths = marks[2]?.floor ?? ["", ""];
  const floorPoints = marks.map((mark) => mark.floor);
  const isBlank = floorPoints.flat().every((inputValue) => inputValue === "");
  const canBeRectangle =
    marks.length === 4 && (isBlank || `${floorPoints}` === `${buildRectangle(...sideLengths)}`);
  const [mode, setMode] = useState(canBeRectangle ? "Rectangle" : "Points");
  const setFloorPoints = (nextPoints: CalibrationPoint["floor"][]) =>
    onChange(marks.map((mark, index) => ({ ...mark, floor: nextPoints[index] ?? mark.floor })));
  // Input text is kept separately: a partial value such as "0." is not yet a valid length.
  const [sideInputs, setSideInputs] = useState(
    canBeRectangle ? sideLengths : (["", ""] as CalibrationPoint["floor"]),
  );
  const setSideLength = (axis: number, inputValue: InputValue) => {
    const next = sideInputs.with(axis, inputValue) as CalibrationPoint["floor"];
    setSideInputs(next);
    setFloorPoints(buildRectangle(parseNumber(next[0]) || "", parseNumber(next[1]) || ""));
  };

  return (
    <>
      {marks.length === 4 && (
        <SegmentedControl
          aria-label="What the points are"
          data={["Rectangle", "Points"]}
          value={mode}
          onChange={setMode}
        />
      )}
      {mode === "Rectangle" && marks.length === 4 ? (
        <div className="columns">
          {["From 1 to 2 (m)", "From 2 to 3 (m)"].map((label, axis) => (
            <NumberInput
              key={label}
              label={label}
              allowNegative={false}
              value={sideInputs[axis]}
              onChange={(inputValue) => setSideLength(axis, inputValue)}
            />
          ))}
        </div>
      ) : (
        <>
          <p className="muted small">Each point's place on the floor, in metres from any origin.</p>
          {floorPoints.map((floorPoint, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a point is identified by its index
            <div key={index} className="title">
              {["x", "y"].map((name, axis) => (
                <NumberInput
                  key={name}
                  className="grow"
                  aria-label={`Point ${index + 1}, ${name} in metres`}
                  leftSection={`${index + 1}${name}`}
                  value={floorPoint[axis]}
                  onChange={(inputValue) =>
                    setFloorPoints(
                      floorPoints.with(
                        index,
                        floorPoint.with(axis, inputValue) as CalibrationPoint["floor"],
                      ),
                    )
                  }
                />
              ))}
              {marks.length > MIN_CALIBRATION_POINTS && (
                <IconButton
                  label={`Remove point ${index + 1}`}
                  onClick={() => onChange(marks.toSpliced(index, 1))}
                >
                  <Trash2 size={16} />
                </IconButton>
              )}
            </div>
          ))}
          <Button variant="default" leftSection={<Plus size={16} />} onClick={onAddPoint}>
            Add a point
          </Button>
        </>
      )}
      {!!floor?.to_picture.length && (
        <p className="muted small">
          Each square of the grid should be {computeGrid(marks).cellSizeM} m across, and lie flat on
          the floor.
          {floor.calibration_error_m !== null &&
            ` The points agree to ${formatNumber(floor.calibration_error_m, 2)} m.`}
        </p>
      )}
      <Button
        variant="subtle"
        color="red"
        leftSection={<Trash2 size={16} />}
        onClick={() => onChange([])}
      >
        Remove the calibration
      </Button>
    </>
  );
}
