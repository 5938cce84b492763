import { Route, Switch } from "wouter";
import type { Camera } from "../api/types";
import { AccuracyPage } from "./AccuracyPage";
import { ReportPage } from "./ReportPage";
import { TallyPage } from "./TallyPage";

export const AccuracyPages = ({ camera }: { camera: Camera }) => (
  <Switch>
    <Route path="/cameras/:id/accuracy/:recordingId/tally/:time?">
      {({ recordingId, time }) => (
        <TallyPage
          key={recordingId}
          {...{ camera, recordingId }}
          startTime={time ? Number(time) : undefined}
        />
      )}
    </Route>
    <Route path="/cameras/:id/accuracy/:recordingId/report">
      {({ recordingId }) => <ReportPage key={recordingId} {...{ camera, recordingId }} />}
    </Route>
    <Route>
      <AccuracyPage camera={camera} />
    </Route>
  </Switch>
);
