import { Button, NativeSelect } from "@mantine/core";
import { PencilRuler } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useActiveAlerts } from "../alerts/queries";
import { encodePath } from "../api/client";
import { useLiveStates } from "../api/live";
import { findDisplayName, getDisplayName, type Site, useSite } from "../api/site";
import type { SiteFloor } from "../api/types";
import { Heading } from "../components/Heading";
import { Notice } from "../components/Notice";
import { getPeopleUnit, Reading } from "../components/Reading";
import { StatusBadge } from "../components/Status";
import { formatNumber } from "../format";
import { AlertList } from "../overview/AlertList";
import { SpaceCard } from "../overview/SpaceCard";
import { getExtent } from "./extent";
import { LiveLayers, PlanLegend } from "./LiveLayers";
import { PlanView } from "./PlanView";
import { type FloorState, type Plan, useFloorState } from "./queries";

const MAX_LIVE_SUBJECTS = 100;

/** Returns the spaces that are on the floor, or have a zone of one of its cameras. */
export function listFloorSpaces({ cameras, spaces }: Site, floorId: string) {
  const cameraIds = new Set(cameras.flatMap(({ id, floor }) => (floor === floorId ? id : [])));
  return spaces.filter(
    ({ floor, zones }) => floor === floorId || zones.some(({ camera }) => cameraIds.has(camera)),
  );
}

interface Props {
  floor: SiteFloor;
  plan: Plan;
}

export function FloorPage({ floor, plan }: Props) {
  const site = useSite();
  const { floors } = site;
  const [, navigate] = useLocation();
  const { state, error } = useFloorState(floor.id);
  const spaces = listFloorSpaces(site, floor.id);
  const liveSpaces = spaces.slice(0, MAX_LIVE_SUBJECTS);
  const live = useLiveStates(spaces.length ? { space_id: liveSpaces.map(({ id }) => id) } : null);
  const hasAlerts = !!useActiveAlerts().data?.length;
  const extent = getExtent(plan);
  const zones = spaces.filter(({ polygon }) => polygon.length);
  return (
    <>
      <Heading title={getDisplayName(floor)}>
        {floors.length > 1 && (
          <NativeSelect
            aria-label="Floor"
            data={floors.map((other) => ({ value: other.id, label: getDisplayName(other) }))}
            value={floor.id}
            onChange={(event) => navigate(encodePath`/floors/${event.target.value}`)}
          />
        )}
        {site.canOperate && (
          <Button
            component={Link}
            href={encodePath`/floors/${floor.id}/setup`}
            variant="default"
            leftSection={<PencilRuler size={16} />}
          >
            Set up this floor
          </Button>
        )}
      </Heading>
      {error && <Notice variant="warning">No positions arrive, so the floor is unknown.</Notice>}
      {!plan.cameras.length && <Notice>No camera is calibrated on this floor yet.</Notice>}
      {hasAlerts && <AlertList />}
      <div className="split">
        <PlanView extent={extent} imageFile={plan.imageFile} legend={<PlanLegend />}>
          {(size) => <LiveLayers {...{ plan, extent, size, state, zones }} />}
        </PlanView>
        <div className="stack readings" data-stale={live.isStale}>
          <FloorCard state={state} />
          {liveSpaces.map((space) => (
            <SpaceCard
              key={space.id}
              space={space}
              state={live.spaces.get(space.id)}
              isStale={live.isStale}
            />
          ))}
        </div>
      </div>
    </>
  );
}

function FloorCard({ state }: { state?: FloorState }) {
  const { cameras } = useSite();
  const peakDensity = state?.people.reduce((peak, { density }) => Math.max(peak, density), 0);
  const blindCameras = state?.cameras.filter((camera) => !camera.is_working) ?? [];
  return (
    <section className="card tile" aria-label="In view">
      <div className="title">
        <h3>In view</h3>
        <StatusBadge status={state?.status} isStale={false} />
      </div>
      <Reading
        value={state?.count}
        qualifier={blindCameras.length ? "At least" : undefined}
        unit={getPeopleUnit(state?.count)}
      />
      {!!peakDensity && (
        <p className="muted small">Densest spot: {formatNumber(peakDensity, 1)}/m²</p>
      )}
      {blindCameras.map(({ camera_id }) => (
        <Link key={camera_id} href={encodePath`/cameras/${camera_id}`} className="small">
          {findDisplayName(cameras, camera_id)} is not counting
        </Link>
      ))}
    </section>
  );
}
