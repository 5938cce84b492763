import { useDocumentTitle } from "@mantine/hooks";
import { ChevronLeft } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";
import { useActiveAlerts } from "../alerts/queries";
import { formatCount } from "../format";

interface Props {
  title: string;
  back?: { href: string; label: string };
  note?: ReactNode;
  children?: ReactNode;
}

/** A page's title and actions. The title takes focus on mount, like a newly loaded page. */
export function Heading({ title, back, note, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  const alertCount = useActiveAlerts().data?.length;
  const titlePrefix = alertCount ? `⚠ ${formatCount(alertCount, "alert")} · ` : "";
  useDocumentTitle(`${titlePrefix}${title} · crowdgauge`);
  useEffect(() => heading.current?.focus(), []);
  return (
    <div className="heading">
      <div>
        {back && (
          <Link href={back.href} className="back">
            <ChevronLeft size={15} /> {back.label}
          </Link>
        )}
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {note && <div className="muted row">{note}</div>}
      </div>
      <div className="row">{children}</div>
    </div>
  );
}
