import { Loader } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { VideoOff } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { LiveStates } from "../api/live";
import type { CameraState, Point } from "../api/types";
import { EmptyState, formatError } from "../components/Notice";
import { formatSentence } from "../format";

/** The viewport's [width, height] in CSS pixels, the coordinate system of all overlays. */
export type Size = [number, number];

export const toPixels = ([x, y]: Point, [width, height]: Size): Point => [x * width, y * height];

interface Props {
  frame?: Blob;
  label?: string;
  heatmap?: Blob;
  /** Rendered while `frame` is undefined. */
  fallback: ReactNode;
  children?: (size: Size) => ReactNode;
}

export function Viewport({ frame, label = "Live picture", heatmap, fallback, children }: Props) {
  const { ref, width, height } = useElementSize();
  const [aspectRatio, setAspectRatio] = useState(16 / 9);
  return (
    <div className="backdrop">
      <div
        className="viewport"
        ref={ref}
        style={{ aspectRatio, maxWidth: `calc(var(--viewport-height, 76vh) * ${aspectRatio})` }}
      >
        {frame && <Layer image={frame} label={label} onAspectRatio={setAspectRatio} />}
        {frame && heatmap && <Layer image={heatmap} label="Heatmap" />}
        {frame ? width > 0 && children?.([width, height]) : fallback}
      </div>
    </div>
  );
}

interface LayerProps {
  image: Blob;
  label: string;
  onAspectRatio?: (aspectRatio: number) => void;
}

// A canvas releases each frame when the next arrives; an <img> would leave it in the browser cache.
function Layer({ image, label, onAspectRatio }: LayerProps) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    let isCurrent = true;
    createImageBitmap(image).then((bitmap) => {
      if (isCurrent && canvas.current) {
        onAspectRatio?.(bitmap.width / bitmap.height);
        Object.assign(canvas.current, { width: bitmap.width, height: bitmap.height });
        canvas.current.getContext("2d")?.drawImage(bitmap, 0, 0);
      }
      bitmap.close();
    });
    return () => {
      isCurrent = false;
    };
  }, [image, onAspectRatio]);
  return <canvas ref={canvas} role="img" aria-label={label} />;
}

interface FramePlaceholderProps {
  live: LiveStates;
  state?: CameraState;
  error: Error | null;
}

export function FramePlaceholder({ live, state, error }: FramePlaceholderProps) {
  const isStarting = !state?.cause || state.status === "connecting";
  if (!live.isStale && !error && isStarting) {
    return (
      <div className="empty">
        <Loader color="gray" size="sm" />
        <p>{state?.cause ? formatSentence(state.cause) : "Waiting for a picture…"}</p>
      </div>
    );
  }
  const cause = live.isStale ? "the connection to the server is lost" : (state?.cause ?? "");
  return (
    <EmptyState Icon={VideoOff} title="No picture">
      {error ? formatError(error) : formatSentence(cause)}
    </EmptyState>
  );
}
