import { Button, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { listUsedIds, useSite } from "../api/site";
import type { Point, SiteFloor, Space } from "../api/types";
import { type Size, toPixels } from "../camera/Viewport";
import { ErrorNotice } from "../components/Notice";
import { Handles } from "../drawing/Handles";
import { PointInput } from "../drawing/PointInput";
import { generateUniqueId } from "../format";
import { useSaveResource } from "../setup/Form";
import { getExtent, toFloorPosition, toViewPoint } from "./extent";
import { PlanView } from "./PlanView";
import type { Plan } from "./queries";

interface Props {
  floor: SiteFloor;
  plan: Plan;
  zone?: Space;
  renderLayers: (size: Size) => ReactNode;
  onClose: () => void;
}

/** Draws the polygon of `zone`, or of a new space on the floor. */
export function ZoneEditor({ floor, plan, zone, renderLayers, onClose }: Props) {
  const site = useSite();
  const extent = getExtent(plan);
  const [name, setName] = useState(zone?.name ?? "");
  const [corners, setCorners] = useState<Point[]>(
    zone?.polygon.map((corner) => toViewPoint(corner, extent)) ?? [],
  );
  const [isClosed, setIsClosed] = useState(!!zone);
  const save = useSaveResource("spaces");
  const body = {
    id: generateUniqueId(name, "zone", listUsedIds(site, "space")),
    ...zone,
    name: name.trim(),
    floor: floor.id,
    polygon: corners.map((corner) => toFloorPosition(corner, extent)),
  };
  return (
    <div className="split">
      <PlanView extent={extent} imageFile={plan.imageFile}>
        {(size) => (
          <>
            {renderLayers(size)}
            {isClosed ? (
              <>
                <svg aria-hidden>
                  <path
                    className="floor-zone"
                    d={`M${corners.map((corner) => toPixels(corner, size)).join("L")}Z`}
                  />
                </svg>
                <Handles
                  kind="zones"
                  points={corners}
                  onChange={setCorners}
                  onRemovePoint={(index) =>
                    corners.length > 3 && setCorners(corners.toSpliced(index, 1))
                  }
                />
              </>
            ) : (
              <PointInput
                points={corners}
                size={size}
                onAddPoint={(corner) => setCorners([...corners, corner])}
                onDuplicatePoint={() => setIsClosed(corners.length > 2)}
              />
            )}
          </>
        )}
      </PlanView>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          save.mutate(body, { onSuccess: onClose });
        }}
      >
        <h2>{zone ? "Redraw the zone" : "Draw a zone"}</h2>
        <p className="muted small">
          {isClosed ? "Drag a corner to move it." : "Click each corner, and then the first again."}
        </p>
        <TextInput
          label="Name"
          required={!zone}
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
        <ErrorNotice error={save.error} />
        <div className="row end">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button type="submit" disabled={corners.length < 3} loading={save.isPending}>
            Save zone
          </Button>
        </div>
      </form>
    </div>
  );
}
