import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Download, PencilRuler } from "lucide-react";
import { Link } from "wouter";
import { encodePath, useApiClient } from "../api/client";
import { useSite } from "../api/site";
import type { Camera, Space } from "../api/types";
import { Heading } from "../components/Heading";
import { ErrorNotice, Notice } from "../components/Notice";
import { FloorForm } from "../floor/FloorForm";
import { formatCount, formatNumber } from "../format";
import { CameraForm } from "./CameraForm";
import { PauseButton } from "./PauseButton";
import { ResourceList } from "./ResourceList";
import { RuleForm } from "./RuleForm";
import { describeRule } from "./rules";
import { SiteSettings } from "./SiteSettings";
import { SpaceForm } from "./SpaceForm";

export function SetupPage() {
  const site = useSite();
  const client = useApiClient();
  const download = useMutation({ mutationFn: () => client.downloadFile("site.yaml", "site.yaml") });
  return (
    <>
      <Heading title="Set-up" note={`Signed in as ${site.key.id}, with the ${site.key.role} role`}>
        {!site.key.cameras.length && !site.key.spaces.length && (
          <Button
            variant="default"
            leftSection={<Download size={16} />}
            loading={download.isPending}
            onClick={() => download.mutate()}
          >
            Download site file
          </Button>
        )}
      </Heading>
      <ErrorNotice error={download.error} />
      {download.isSuccess && <DownloadNotice />}
      <SiteSettings />
      <ResourceList
        title="Cameras"
        resourceName="camera"
        route="cameras"
        resources={site.cameras}
        canEdit={site.canAdminister}
        showsStatus
        emptyText="No cameras yet. All you need is a camera's RTSP address."
        renderDescription={describeCamera}
        renderAction={(camera) =>
          site.canOperate && (
            <>
              <Button
                component={Link}
                href={encodePath`/setup/cameras/${camera.id}`}
                variant="default"
                leftSection={<PencilRuler size={16} />}
              >
                Zones and lines
              </Button>
              {site.canAdminister && camera.origin !== "file" && <PauseButton camera={camera} />}
            </>
          )
        }
        renderForm={(camera, onClose) => <CameraForm camera={camera} onClose={onClose} />}
      />
      {site.canViewFloors && (
        <ResourceList
          title="Floors"
          resourceName="floor"
          route="floors"
          resources={site.floors}
          canEdit={site.canOperate}
          emptyText="No floors yet. Cameras that overlap count each person once if they share one."
          renderDescription={({ id }) =>
            formatCount(site.cameras.filter(({ floor }) => floor === id).length, "camera")
          }
          renderAction={({ id }) =>
            site.canOperate && (
              <Button
                component={Link}
                href={encodePath`/floors/${id}/setup`}
                variant="default"
                leftSection={<PencilRuler size={16} />}
              >
                Plan and cameras
              </Button>
            )
          }
          renderForm={(floor, onClose) => <FloorForm floor={floor} onClose={onClose} />}
        />
      )}
      <ResourceList
        title="Spaces"
        resourceName="space"
        route="spaces"
        resources={site.spaces}
        canEdit={site.canOperate}
        emptyText="No spaces yet. A space is a room or a building, counted by its doors or its zones."
        renderDescription={describeSpace}
        renderForm={(space, onClose) => <SpaceForm space={space} onClose={onClose} />}
      />
      <ResourceList
        title="Alert rules"
        resourceName="alert rule"
        route="alert-rules"
        resources={site.rules}
        canEdit={site.canOperate}
        emptyText="No alert rules yet. A rule watches a count, a density or a camera's health."
        renderDescription={(rule) => describeRule(site, rule)}
        renderForm={(rule, onClose) => <RuleForm rule={rule} onClose={onClose} />}
      />
    </>
  );
}

export function DownloadNotice() {
  const hasSecrets = useSite().cameras.some(({ source }) => source.includes("***"));
  return (
    <Notice variant="success">
      Downloaded. Give it to <code>crowdgauge analyze</code> or <code>run</code> as{" "}
      <code>--config site.yaml</code>.
      {hasSecrets && " Passwords are left out: to use it live, write them in place of ***."}
    </Notice>
  );
}

const describeCamera = ({ source, zones, lines, calibration }: Camera) =>
  [
    source,
    formatCount(zones.length, "zone"),
    formatCount(lines.length, "line"),
    calibration ? "calibrated" : "not calibrated",
  ].join(" · ");

const describeSpace = ({ doors, zones, floor, polygon, spaces, capacity, reset_at }: Space) =>
  [
    (doors.length && formatCount(doors.length, "door")) ||
      (zones.length && formatCount(zones.length, "zone")) ||
      (spaces.length && formatCount(spaces.length, "space")) ||
      `${polygon.length ? "part" : "all"} of floor ${floor}`,
    capacity ? `capacity ${formatNumber(capacity)}` : "no capacity",
    ...(reset_at ? [`empty at ${reset_at}`] : []),
  ].join(" · ");
