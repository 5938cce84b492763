import { Button, NumberInput } from "@mantine/core";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { encodePath, useApiClient } from "../api/client";
import type { Point, SiteFloor } from "../api/types";
import { toPixels } from "../camera/Viewport";
import { ErrorNotice, Notice } from "../components/Notice";
import { Handles } from "../drawing/Handles";
import { formatNumber, parseNumber } from "../format";
import { PlanView } from "./PlanView";
import type { ImageFile, Plan } from "./queries";

const INITIAL_ENDS: Point[] = [
  [0.25, 0.5],
  [0.75, 0.5],
];

interface Props {
  floor: SiteFloor;
  plan: Plan;
  imageFile: ImageFile;
  onClose: () => void;
}

/** Scales `imageFile` by a ruler of known length, and uploads it as the floor's plan. */
export function ScaleEditor({ floor, plan, imageFile, onClose }: Props) {
  const client = useApiClient();
  const queryClient = useQueryClient();
  const [ends, setEnds] = useState(INITIAL_ENDS);
  const [length, setLength] = useState<number | string>(plan.image ? plan.image.width_m / 2 : "");
  const [left, setLeft] = useState<number | string>(plan.image?.left_m ?? 0);
  const [bottom, setBottom] = useState<number | string>(plan.image?.bottom_m ?? 0);
  const [[startX, startY], [endX, endY]] = ends as [Point, Point];
  const lengthRatio = Math.hypot(endX - startX, (endY - startY) / imageFile.aspectRatio);
  const widthM = lengthRatio && (parseNumber(length) ?? 0) / lengthRatio;
  const save = useMutation({
    mutationFn: () =>
      client.sendRequest(encodePath`floors/${floor.id}/plan/image`, {
        method: "PUT",
        query: { width_m: widthM, left_m: parseNumber(left), bottom_m: parseNumber(bottom) },
        body: imageFile.blob,
      }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["plan"] }).then(onClose),
  });
  const extent = { width_m: widthM || 1, height_m: (widthM || 1) / imageFile.aspectRatio };
  return (
    <div className="split">
      <PlanView extent={extent} imageFile={imageFile} hasScale={!!widthM}>
        {(size) => (
          <>
            <svg aria-hidden>
              <path className="ruler" d={`M${ends.map((end) => toPixels(end, size)).join("L")}`} />
            </svg>
            <Handles kind="lines" points={ends} onChange={setEnds} onRemovePoint={() => {}} />
          </>
        )}
      </PlanView>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          save.mutate();
        }}
      >
        <h2>Give the scale</h2>
        <p className="muted small">Drag the ruler's ends onto two spots whose distance you know.</p>
        <NumberInput
          label="Ruler length in metres"
          required
          allowNegative={false}
          value={length}
          onChange={setLength}
          description={!!widthM && `The plan is then ${formatNumber(widthM, 1)} m wide.`}
          inputWrapperOrder={["label", "input", "description"]}
        />
        <div className="columns">
          <NumberInput label="x of left edge" value={left} onChange={setLeft} />
          <NumberInput label="y of bottom edge" value={bottom} onChange={setBottom} />
        </div>
        {plan.cameras.length > 0 && (
          <Notice variant="warning">
            Calibrations and zones keep their positions in metres. If they no longer fit the plan,
            redo them.
          </Notice>
        )}
        <ErrorNotice error={save.error} />
        <div className="row end">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button type="submit" disabled={!widthM} loading={save.isPending}>
            Save plan
          </Button>
        </div>
      </form>
    </div>
  );
}
