import { ActionIcon } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { ZoomIn, ZoomOut } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Size } from "../camera/Viewport";
import { formatNumber } from "../format";
import type { Extent } from "./extent";
import type { ImageFile } from "./queries";

const MAX_ZOOM = 8;
const MAX_HEIGHT_VH = 70;
const SCALE_BAR_MAX_PX = 110;

interface Props {
  extent: Pick<Extent, "width_m" | "height_m">;
  imageFile?: ImageFile;
  /** False while the scale is not yet known. */
  hasScale?: boolean;
  legend?: ReactNode;
  children: (size: Size) => ReactNode;
}

/** A zoomable plan. `children` are overlays, as in a camera's `Viewport`. */
export function PlanView({ extent, imageFile, hasScale = true, legend, children }: Props) {
  const { ref, width, height } = useElementSize();
  const [zoom, setZoom] = useState(1);
  const aspectRatio = extent.width_m / extent.height_m;
  const zoomButtons = [
    { label: "Zoom out", Icon: ZoomOut, nextZoom: zoom / 2 },
    { label: "Zoom in", Icon: ZoomIn, nextZoom: zoom * 2 },
  ];
  return (
    <div className="card flush">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls a zoomed plan */}
      <div className="plan-scroller" tabIndex={0}>
        <div
          className="viewport plan"
          ref={ref}
          style={{
            aspectRatio,
            width: `calc(${zoom} * min(100%, ${MAX_HEIGHT_VH * aspectRatio}vh))`,
          }}
        >
          {imageFile && <img src={imageFile.dataUrl} alt="Floor plan" draggable={false} />}
          {width > 0 && children([width, height])}
        </div>
      </div>
      <div className="toolbar small">
        {legend}
        <span className="row end">
          {hasScale && width > 0 && <ScaleBar pixelsPerMetre={width / extent.width_m} />}
          {zoomButtons.map(({ label, Icon, nextZoom }) => (
            <ActionIcon
              key={label}
              variant="default"
              size={34}
              aria-label={label}
              disabled={nextZoom < 1 || nextZoom > MAX_ZOOM}
              onClick={() => setZoom(nextZoom)}
            >
              <Icon size={16} />
            </ActionIcon>
          ))}
        </span>
      </div>
    </div>
  );
}

function ScaleBar({ pixelsPerMetre }: { pixelsPerMetre: number }) {
  const maxMetres = SCALE_BAR_MAX_PX / pixelsPerMetre;
  const unit = 10 ** Math.floor(Math.log10(maxMetres));
  const metres = unit * ([5, 2].find((factor) => factor * unit <= maxMetres) ?? 1);
  return (
    <span className="scale-bar muted" style={{ width: metres * pixelsPerMetre }}>
      {formatNumber(metres, metres < 1 ? 2 : 0)} m
    </span>
  );
}
