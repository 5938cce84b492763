import { Button, Modal } from "@mantine/core";
import { useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ApiError, encodePath } from "../api/client";
import { useApiMutation } from "../api/site";
import { ErrorNotice, Notice } from "../components/Notice";
import { formatSentence } from "../format";

type Resource = { id: string; revision?: number | null };

/** Creates a resource with POST, or replaces it with PUT if `body` has a revision. */
export const useSaveResource = <Saved,>(route: string) =>
  useApiMutation((client, body: Resource) =>
    body.revision == null
      ? client.fetchJson<Saved>(route, { method: "POST", body })
      : client.fetchJson<Saved>(route + encodePath`/${body.id}`, { method: "PUT", body }),
  );

/** Returns the API's validation message for the first of `fields` that has one. */
export function getFieldError(error: Error | null, ...fields: string[]) {
  const fieldErrors = error instanceof ApiError ? error.fields : [];
  const fieldError = fieldErrors.find(({ field }) => fields.includes(field.split(/[.[]/)[1] ?? ""));
  return fieldError && formatSentence(fieldError.message);
}

interface Props {
  title: string;
  submitLabel: string;
  isDestructive?: boolean;
  isPending: boolean;
  error: Error | null;
  /** Fields that display their own validation errors. */
  fields?: string[];
  /** Consequences of submitting that the user may not expect. */
  warnings?: string[];
  onSubmit: () => void;
  onClose: () => void;
  children: ReactNode;
}

export function Form({ error, fields = [], warnings = [], onSubmit, onClose, ...form }: Props) {
  const queryClient = useQueryClient();
  return (
    <Modal opened title={form.title} onClose={onClose} closeOnClickOutside={false}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          // `isPending` is rendered asynchronously, so it cannot stop a double click.
          if (!queryClient.isMutating()) onSubmit();
        }}
      >
        {form.children}
        {warnings.map((warning) => (
          <Notice key={warning} variant="warning">
            {warning}
          </Notice>
        ))}
        {!getFieldError(error, ...fields) && <ErrorNotice error={error} />}
        <div className="row end">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button
            type="submit"
            color={form.isDestructive ? "red" : undefined}
            loading={form.isPending}
          >
            {warnings.length ? `${form.submitLabel} anyway` : form.submitLabel}
          </Button>
        </div>
      </form>
    </Modal>
  );
}
