import "./floor.css";

import { Button, Loader } from "@mantine/core";
import { Lock, Map as MapIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Route, Switch } from "wouter";
import { useSite } from "../api/site";
import type { SiteFloor } from "../api/types";
import { Heading } from "../components/Heading";
import { EmptyState, ErrorNotice } from "../components/Notice";
import { CalibrationPage } from "./CalibrationPage";
import { FloorForm } from "./FloorForm";
import { FloorPage } from "./FloorPage";
import { FloorSetupPage } from "./FloorSetupPage";
import { type Plan, usePlan } from "./queries";

type RenderPage = (floor: SiteFloor, plan: Plan) => ReactNode;

export function FloorRoutes({ notFound }: { notFound: ReactNode }) {
  const site = useSite();
  const { floors } = site;
  if (!site.canViewFloors) {
    return (
      <EmptyState Icon={Lock} title="This key cannot view floors">
        A floor needs a key that is not limited to cameras or spaces.
      </EmptyState>
    );
  }
  if (!floors.length) return <NoFloors />;
  const renderFloor = (floorId: string | undefined, renderPage: RenderPage) => {
    const floor = floors.find(({ id }) => id === (floorId ?? id));
    return floor ? <PlanLoader key={floor.id} {...{ floor, renderPage }} /> : notFound;
  };
  return (
    <Switch>
      <Route path="/floors/:id?">
        {({ id }) => renderFloor(id, (floor, plan) => <FloorPage {...{ floor, plan }} />)}
      </Route>
      <Route path="/floors/:id/setup">
        {({ id }) =>
          site.canOperate
            ? renderFloor(id, (floor, plan) => <FloorSetupPage {...{ floor, plan }} />)
            : notFound
        }
      </Route>
      <Route path="/floors/:id/cameras/:cameraId">
        {({ id, cameraId }) => {
          const camera = site.canAdminister && site.cameras.find((other) => other.id === cameraId);
          return renderFloor(id, (floor, plan) =>
            camera ? <CalibrationPage key={camera.id} {...{ floor, plan, camera }} /> : notFound,
          );
        }}
      </Route>
      <Route>{notFound}</Route>
    </Switch>
  );
}

function PlanLoader({ floor, renderPage }: { floor: SiteFloor; renderPage: RenderPage }) {
  const { plan, error } = usePlan(floor.id);
  if (plan) return renderPage(floor, plan);
  return error ? <ErrorNotice error={error} /> : <Loader mx="auto" mt="xl" aria-label="Loading" />;
}

function NoFloors() {
  const [isAdding, setIsAdding] = useState(false);
  const action = useSite().canOperate && (
    <Button onClick={() => setIsAdding(true)}>Add floor</Button>
  );
  return (
    <>
      <Heading title="Floors" />
      <div className="card">
        <EmptyState Icon={MapIcon} title="No floors yet" action={action}>
          Cameras on one floor count each person once, however much their views overlap, and share a
          live plan.
        </EmptyState>
      </div>
      {isAdding && <FloorForm onClose={() => setIsAdding(false)} />}
    </>
  );
}
