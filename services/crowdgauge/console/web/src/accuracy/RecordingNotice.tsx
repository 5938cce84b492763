import { Link } from "wouter";
import { findDisplayName, useSite } from "../api/site";
import { Notice } from "../components/Notice";
import { formatTimestamp } from "../format";
import { getAccuracyHref, useRecordings } from "./api";

/** Tells everyone, on every page, which of their cameras are being recorded. */
export function RecordingNotice() {
  const { cameras, timezone } = useSite();
  const { data } = useRecordings({ running: true }, cameras.length > 0);
  return data?.recordings.map(({ id, camera_id, started_by, ends_at }) => (
    <Notice key={id} variant="warning">
      <Link href={getAccuracyHref(camera_id)}>{findDisplayName(cameras, camera_id)}</Link> is being
      recorded by {started_by} until {formatTimestamp(ends_at, timezone)}, to check its accuracy.
    </Notice>
  ));
}
