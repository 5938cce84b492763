import { Button } from "@mantine/core";
import { Cctv, Search } from "lucide-react";
import { Link } from "wouter";
import { useLiveStates } from "../api/live";
import { useSite } from "../api/site";
import { Heading } from "../components/Heading";
import { usePagination, useSearch } from "../components/listHooks";
import { EmptyState } from "../components/Notice";
import { StaleNotice } from "../components/Status";
import { formatCount } from "../format";
import { AlertList } from "./AlertList";
import { CameraCard } from "./CameraCard";
import { SpaceCard } from "./SpaceCard";

const PAGE_SIZE = 120;

export function Overview() {
  const site = useSite();
  const { searchText, filterResources, searchInput } = useSearch("Find a camera or space");
  const [matchingCameras, matchingSpaces] = [
    filterResources(site.cameras),
    filterResources(site.spaces),
  ];
  const { getPageItems, pagination } = usePagination(
    Math.max(matchingCameras.length, matchingSpaces.length),
    PAGE_SIZE,
  );
  const [cameras, spaces] = [getPageItems(matchingCameras), getPageItems(matchingSpaces)];

  const visibleCount = cameras.length + spaces.length;
  const isWholeSite = visibleCount === site.cameras.length + site.spaces.length;
  const filter = { camera_id: cameras.map(({ id }) => id), space_id: spaces.map(({ id }) => id) };
  const live = useLiveStates(visibleCount ? (isWholeSite ? {} : filter) : null);
  const onlineCount = cameras.filter(({ id }) => live.cameras.get(id)?.status === "online").length;

  return (
    <>
      <Heading title={site.name || "Overview"}>{site.cameras.length > 1 && searchInput}</Heading>
      {visibleCount > 0 && <StaleNotice live={live} />}
      {site.cameras.length || site.spaces.length ? <AlertList /> : <NoCameras />}
      {spaces.length > 0 && (
        <section aria-labelledby="spaces">
          <h2 id="spaces">Spaces</h2>
          <div className="cards wide" data-stale={live.isStale}>
            {spaces.map((space) => (
              <SpaceCard
                key={space.id}
                space={space}
                state={live.spaces.get(space.id)}
                isStale={live.isStale}
              />
            ))}
          </div>
        </section>
      )}
      {cameras.length > 0 && (
        <section aria-labelledby="cameras">
          <h2>
            <span id="cameras">Cameras</span>
            {live.receivedAt && !live.isStale && (
              <small>
                {onlineCount} of {formatCount(cameras.length, "camera")} online
                {pagination && " on this page"}
              </small>
            )}
          </h2>
          <div className="cards" data-stale={live.isStale}>
            {cameras.map((camera) => (
              <CameraCard
                key={camera.id}
                camera={camera}
                state={live.cameras.get(camera.id)}
                isStale={live.isStale}
              />
            ))}
          </div>
        </section>
      )}
      {searchText && !visibleCount && (
        <EmptyState Icon={Search} title="No camera or space has such a name" />
      )}
      {pagination}
    </>
  );
}

export function NoCameras() {
  const { canAdminister } = useSite();
  const action = canAdminister && (
    <Button component={Link} href="/setup">
      Go to set-up
    </Button>
  );
  return (
    <div className="card">
      <EmptyState Icon={Cctv} title="No cameras yet" action={action}>
        {canAdminister
          ? "Add one by its RTSP address, and counting starts at once."
          : "They appear here once an admin has added them."}
      </EmptyState>
    </div>
  );
}
