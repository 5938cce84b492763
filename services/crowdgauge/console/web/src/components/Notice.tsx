import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { formatSentence } from "../format";

export type Variant = "neutral" | "success" | "warning" | "danger";

const ICONS = { neutral: Info, success: CircleCheck, warning: TriangleAlert, danger: CircleAlert };

/** Formats `error` as a sentence, omitting the field path, which a form already shows. */
export function formatError(error: Error) {
  if (error instanceof ApiError && error.reason === "stale") {
    return "Someone else has changed this since you opened it. Discard your changes and start again.";
  }
  return formatSentence((error instanceof ApiError && error.fields[0]?.message) || error.message);
}

export function Notice({
  variant = "neutral",
  children,
}: {
  variant?: Variant;
  children: ReactNode;
}) {
  const Icon = ICONS[variant];
  return (
    <div className={`notice ${variant}`} role={variant === "danger" ? "alert" : "status"}>
      <Icon size={18} />
      <div>{children}</div>
    </div>
  );
}

export const ErrorNotice = ({ error }: { error: Error | null }) =>
  error && <Notice variant="danger">{formatError(error)}</Notice>;

interface EmptyStateProps {
  Icon: LucideIcon;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
}

export const EmptyState = ({ Icon, title, children, action }: EmptyStateProps) => (
  <div className="empty">
    <Icon size={32} strokeWidth={1.5} />
    <strong>{title}</strong>
    {children && <p>{children}</p>}
    {action}
  </div>
);
