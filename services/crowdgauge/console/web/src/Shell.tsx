import { Button, Loader } from "@mantine/core";
import {
  Bell,
  ChartLine,
  Compass,
  FileText,
  LayoutGrid,
  LogOut,
  Map as MapIcon,
  Settings2,
  Unplug,
} from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { AccuracyPages } from "./accuracy/AccuracyPages";
import { RecordingNotice } from "./accuracy/RecordingNotice";
import { AlertPage } from "./alerts/AlertPage";
import { AlertsPage } from "./alerts/AlertsPage";
import { useActiveAlerts } from "./alerts/queries";
import { SoundToggle } from "./alerts/SoundToggle";
import { SiteContext, useSite, useSiteQuery } from "./api/site";
import type { Camera } from "./api/types";
import { CameraPage } from "./camera/CameraPage";
import { Brand } from "./components/Brand";
import { EmptyState, formatError, Notice } from "./components/Notice";
import { DrawingPage } from "./drawing/DrawingPage";
import { deleteOrphanedDrafts } from "./drawing/storage";
import { FloorRoutes } from "./floor/FloorRoutes";
import { HistoryPage } from "./history/HistoryPage";
import { Overview } from "./overview/Overview";
import { WeeklyReportPage } from "./reports/WeeklyReportPage";
import { SetupPage } from "./setup/SetupPage";

const SECTIONS = [
  { href: "/", label: "Overview", Icon: LayoutGrid, pathPattern: /^\/(cameras|$)/ },
  { href: "/alerts", label: "Alerts", Icon: Bell, pathPattern: /^\/alerts/ },
  { href: "/floors", label: "Floors", Icon: MapIcon, pathPattern: /^\/floors/ },
  { href: "/history", label: "History", Icon: ChartLine, pathPattern: /^\/history/ },
  { href: "/reports", label: "Reports", Icon: FileText, pathPattern: /^\/reports/ },
  { href: "/setup", label: "Set-up", Icon: Settings2, pathPattern: /^\/setup/ },
];

export function Shell({ onSignOut }: { onSignOut: () => void }) {
  const { data: site, error, errorUpdateCount } = useSiteQuery();
  const [location] = useLocation();
  const unacknowledgedCount = useActiveAlerts().data?.filter(
    (alert) => !alert.acknowledged_at,
  ).length;
  return (
    <>
      <header className="navbar">
        <Brand />
        <nav aria-label="Sections">
          {SECTIONS.map(({ href, label, Icon, pathPattern }) => (
            <Link
              key={href}
              href={href}
              aria-current={pathPattern.test(location) ? "page" : undefined}
            >
              <Icon size={17} /> {label}
            </Link>
          ))}
        </nav>
        <span role="status">
          {!!unacknowledgedCount && (
            <Link href="/" className="badge danger">
              <Bell size={14} /> {unacknowledgedCount} new{" "}
              {unacknowledgedCount > 1 ? "alerts" : "alert"}
            </Link>
          )}
        </span>
        <SoundToggle />
        <Button variant="default" size="xs" leftSection={<LogOut size={14} />} onClick={onSignOut}>
          Sign out
        </Button>
      </header>
      <main className="page">
        {site && error && (
          <Notice variant="danger">{formatError(error)} This page reconnects by itself.</Notice>
        )}
        {site ? (
          <SiteContext value={site}>
            <RecordingNotice />
            <Pages />
          </SiteContext>
        ) : errorUpdateCount ? (
          <EmptyState Icon={Unplug} title="The site cannot be read">
            {error && formatError(error)} This page reconnects by itself.
          </EmptyState>
        ) : (
          <Loader mx="auto" mt="xl" aria-label="Loading" />
        )}
      </main>
    </>
  );
}

function Pages() {
  const { cameras } = useSite();
  useEffect(() => deleteOrphanedDrafts(cameras), [cameras]);
  const notFound = (
    <EmptyState Icon={Compass} title="There is nothing here">
      It may have been removed. <Link href="/">Go to the overview.</Link>
    </EmptyState>
  );
  const createCameraRoute =
    (renderPage: (camera: Camera) => ReactNode) => (route: { id: string }) => {
      const camera = cameras.find(({ id }) => id === route.id);
      return camera ? renderPage(camera) : notFound;
    };
  return (
    <Switch>
      <Route path="/" component={Overview} />
      <Route path="/cameras/:id">
        {createCameraRoute((camera) => (
          <CameraPage key={camera.id} camera={camera} />
        ))}
      </Route>
      <Route path="/floors/*?">
        <FloorRoutes notFound={notFound} />
      </Route>
      <Route path="/cameras/:id/accuracy/*?">
        {createCameraRoute((camera) => (
          <AccuracyPages key={camera.id} camera={camera} />
        ))}
      </Route>
      <Route path="/history/*?" component={HistoryPage} />
      <Route path="/reports/*?" component={WeeklyReportPage} />
      <Route path="/alerts" component={AlertsPage} />
      <Route path="/alerts/:id">{({ id }) => <AlertPage key={id} alertId={id} />}</Route>
      <Route path="/setup" component={SetupPage} />
      <Route path="/setup/cameras/:id">
        {createCameraRoute((camera) => (
          <DrawingPage key={camera.id} camera={camera} />
        ))}
      </Route>
      <Route>{notFound}</Route>
    </Switch>
  );
}
