import { ActionIcon, Button } from "@mantine/core";
import { FileLock2, Pencil, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { encodePath } from "../api/client";
import { useLiveStates } from "../api/live";
import { getDisplayName, useApiMutation } from "../api/site";
import type { AlertRule, Camera, CameraState, SiteFloor, Space } from "../api/types";
import { usePagination, useSearch } from "../components/listHooks";
import { StatusBadge } from "../components/Status";
import { formatSentence } from "../format";
import { Form } from "./Form";

type Resource = Camera | SiteFloor | Space | AlertRule;

const PAGE_SIZE = 20;

interface Props<Kind extends Resource> {
  title: string;
  resourceName: string;
  route: string;
  resources: Kind[];
  canEdit: boolean;
  /** The resources are cameras, and each shows its live status. */
  showsStatus?: boolean;
  emptyText: string;
  renderDescription: (resource: Kind) => ReactNode;
  renderAction?: (resource: Kind) => ReactNode;
  renderForm: (resource: Kind | undefined, onClose: () => void) => ReactNode;
}

/** A list of cameras, floors, spaces or alert rules, with add, edit and remove controls. */
export function ResourceList<Kind extends Resource>({
  title,
  resourceName,
  resources,
  canEdit,
  ...list
}: Props<Kind>) {
  const [dialog, setDialog] = useState<{ resource?: Kind; isRemoval?: boolean } | null>(null);
  const { filterResources, searchInput, searchText } = useSearch(`Find ${title.toLowerCase()}`);
  const matches = filterResources(resources);
  const { getPageItems, pagination } = usePagination(matches.length, PAGE_SIZE);
  const pageResources = getPageItems(matches);
  const live = useLiveStates(
    list.showsStatus && pageResources.length
      ? { camera_id: pageResources.map(({ id }) => id) }
      : null,
  );
  const opener = useRef<HTMLElement>(null);
  const createOpenHandler =
    (nextDialog: typeof dialog) => (event: { currentTarget: HTMLElement }) => {
      opener.current = event.currentTarget;
      setDialog(nextDialog);
    };
  const closeDialog = () => {
    setDialog(null);
    opener.current?.focus();
  };
  return (
    <section aria-label={title}>
      <div className="title">
        <h2>{title}</h2>
        {canEdit && (
          <Button variant="light" leftSection={<Plus size={16} />} onClick={createOpenHandler({})}>
            Add {resourceName}
          </Button>
        )}
      </div>
      {(resources.length > PAGE_SIZE || searchText) && searchInput}
      <ul className="card rows">
        {!matches.length && (
          <li className="muted">{searchText ? "None has such a name." : list.emptyText}</li>
        )}
        {pageResources.map((resource) => (
          <li key={resource.id}>
            <div className="grow">
              <b>{getDisplayName(resource)}</b>
              <p className="muted small">{list.renderDescription(resource)}</p>
              <Cause state={live.cameras.get(resource.id)} />
            </div>
            {list.showsStatus && (
              <StatusBadge status={live.cameras.get(resource.id)?.status} isStale={live.isStale} />
            )}
            {resource.origin === "file" && (
              <span className="badge neutral">
                <FileLock2 size={14} /> Site file
              </span>
            )}
            {list.renderAction?.(resource)}
            {canEdit && resource.origin !== "file" && (
              <>
                <IconButton
                  label={`Edit ${getDisplayName(resource)}`}
                  onClick={createOpenHandler({ resource })}
                >
                  <Pencil size={16} />
                </IconButton>
                <IconButton
                  label={`Remove ${getDisplayName(resource)}`}
                  onClick={createOpenHandler({ resource, isRemoval: true })}
                >
                  <Trash2 size={16} />
                </IconButton>
              </>
            )}
          </li>
        ))}
      </ul>
      {pagination}
      {dialog?.isRemoval && dialog.resource ? (
        <RemovalDialog
          resource={dialog.resource}
          resourceName={resourceName}
          route={list.route}
          onClose={closeDialog}
        />
      ) : (
        dialog && list.renderForm(dialog.resource, closeDialog)
      )}
    </section>
  );
}

const Cause = ({ state }: { state?: CameraState }) =>
  state?.cause &&
  state.status !== "paused" && <p className="small">{formatSentence(state.cause)}</p>;

interface IconButtonProps {
  label: string;
  onClick: (event: { currentTarget: HTMLElement }) => void;
  children: ReactNode;
}

export const IconButton = ({ label, ...button }: IconButtonProps) => (
  <ActionIcon variant="default" size={36} aria-label={label} title={label} {...button} />
);

function RemovalDialog(props: {
  resource: Resource;
  resourceName: string;
  route: string;
  onClose: () => void;
}) {
  const { resource, resourceName, route, onClose } = props;
  const remove = useApiMutation((client) =>
    client.sendRequest(route + encodePath`/${resource.id}`, {
      method: "DELETE",
      query: { revision: resource.revision },
    }),
  );
  return (
    <Form
      title={`Remove this ${resourceName}?`}
      submitLabel="Remove"
      isDestructive
      isPending={remove.isPending}
      error={remove.error}
      onSubmit={() => remove.mutate(undefined, { onSuccess: onClose })}
      onClose={onClose}
    >
      <p>
        <b>{getDisplayName(resource)}</b> and its settings are removed at once. Its past events
        stay.
      </p>
    </Form>
  );
}
