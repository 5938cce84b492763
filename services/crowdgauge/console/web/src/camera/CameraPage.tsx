import { Button, NativeSelect, Switch } from "@mantine/core";
import { ChartLine, ClipboardCheck, PencilRuler } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { getAccuracyHref } from "../accuracy/api";
import { encodePath } from "../api/client";
import { useLiveStates } from "../api/live";
import { getDisplayName, useApiMutation, useSite } from "../api/site";
import type { Camera } from "../api/types";
import { Heading } from "../components/Heading";
import { ErrorNotice, Notice } from "../components/Notice";
import { StaleNotice, StatusBadge } from "../components/Status";
import { formatSentence } from "../format";
import { AlertList } from "../overview/AlertList";
import { Readings } from "./Readings";
import { Boxes, IgnoredRegion, LineShape, ZoneShape } from "./shapes";
import { FramePlaceholder, Viewport } from "./Viewport";
import { useCameraView, useHeatmap } from "./view";

const DEFAULT_LAYERS = { Boxes: true, Zones: true, Lines: true, Heatmap: false };
const HEATMAP_PERIOD_OPTIONS = [
  { value: "0.001", label: "This hour" },
  { value: "24", label: "24 hours" },
  { value: "168", label: "7 days" },
];

export function CameraPage({ camera }: { camera: Camera }) {
  const { canOperate } = useSite();
  const [layers, setLayers] = useState(DEFAULT_LAYERS);
  const [hours, setHours] = useState("24");
  const live = useLiveStates({ camera_id: [camera.id] });
  const state = live.cameras.get(camera.id);
  const { view, error } = useCameraView(camera.id, live);
  const confirmView = useApiMutation((client) =>
    client.sendRequest(encodePath`cameras/${camera.id}/confirm-view`, { method: "POST" }),
  );
  const heatmap = useHeatmap(camera.id, layers.Heatmap ? Number(hours) : null);

  return (
    <>
      <Heading title={getDisplayName(camera)} back={{ href: "/", label: "Overview" }}>
        <StatusBadge status={state?.status} isStale={live.isStale} />
        <Button
          component={Link}
          href={encodePath`/history/camera/${camera.id}`}
          variant="default"
          leftSection={<ChartLine size={16} />}
        >
          History
        </Button>
        <Button
          component={Link}
          href={getAccuracyHref(camera.id)}
          variant="default"
          leftSection={<ClipboardCheck size={16} />}
        >
          Accuracy
        </Button>
        {canOperate && (
          <Button
            component={Link}
            href={encodePath`/setup/cameras/${camera.id}`}
            variant="default"
            leftSection={<PencilRuler size={16} />}
          >
            Zones and lines
          </Button>
        )}
        {canOperate && state?.status === "moved" && (
          <Button loading={confirmView.isPending} onClick={() => confirmView.mutate()}>
            Confirm view
          </Button>
        )}
      </Heading>
      <ErrorNotice error={confirmView.error} />
      <StaleNotice live={live} />
      {view && state?.cause && <Notice variant="warning">{formatSentence(state.cause)}</Notice>}
      {state?.quality?.reasons.map((reason) => (
        <Notice key={reason.code} variant="warning">
          <strong>Counts may be wrong.</strong> {formatSentence(reason.detail.replaceAll("`", ""))}
        </Notice>
      ))}
      <div className="split">
        <div className="stack">
          <div className="card flush">
            <Viewport
              frame={view?.frame}
              heatmap={heatmap.data}
              fallback={<FramePlaceholder live={live} state={state} error={error} />}
            >
              {(size) => (
                <svg aria-hidden>
                  {layers.Zones &&
                    camera.ignore.map((polygon, index) => (
                      // biome-ignore lint/suspicious/noArrayIndexKey: a region has no other identity
                      <IgnoredRegion key={index} polygon={polygon} size={size} />
                    ))}
                  {layers.Boxes && view && <Boxes people={view.people} size={size} />}
                  {layers.Zones &&
                    camera.zones.map((zone) => (
                      <ZoneShape
                        key={zone.id}
                        zone={zone}
                        text={getDisplayName(zone)}
                        size={size}
                      />
                    ))}
                  {layers.Lines &&
                    camera.lines.map((line) => (
                      <LineShape
                        key={line.id}
                        line={line}
                        text={getDisplayName(line)}
                        size={size}
                      />
                    ))}
                </svg>
              )}
            </Viewport>
            <div className="toolbar">
              {Object.entries(layers).map(([name, isEnabled]) => (
                <Switch
                  key={name}
                  label={name}
                  checked={isEnabled}
                  onChange={() => setLayers({ ...layers, [name]: !isEnabled })}
                />
              ))}
              {layers.Heatmap && (
                <NativeSelect
                  aria-label="Period"
                  size="xs"
                  data={HEATMAP_PERIOD_OPTIONS}
                  value={hours}
                  onChange={(event) => setHours(event.target.value)}
                />
              )}
              <span className="muted small end">
                {layers.Heatmap ? "Brighter means more time spent there" : "Blurred for privacy"}
              </span>
            </div>
          </div>
          <ErrorNotice error={heatmap.error} />
          <AlertList cameraId={camera.id} />
        </div>
        <Readings camera={camera} state={state} isStale={live.isStale} />
      </div>
    </>
  );
}
