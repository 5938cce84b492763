import { TextInput } from "@mantine/core";
import { useState } from "react";
import { useLocation } from "wouter";
import { encodePath } from "../api/client";
import { useSite } from "../api/site";
import type { SiteFloor } from "../api/types";
import { generateUniqueId } from "../format";
import { Form, getFieldError, useSaveResource } from "../setup/Form";

/** Renames `floor`, or adds a floor and opens its set-up. */
export function FloorForm({ floor, onClose }: { floor?: SiteFloor; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [name, setName] = useState(floor?.name ?? "");
  const save = useSaveResource("floors");
  const id = generateUniqueId(name, "floor", useSite().floors);
  const submit = async () => {
    await save.mutateAsync({ id, ...floor, ...{ name: name.trim() } });
    onClose();
    if (!floor) navigate(encodePath`/floors/${id}/setup`);
  };
  return (
    <Form
      title={floor ? "Edit floor" : "Add a floor"}
      submitLabel="Save"
      isPending={save.isPending}
      error={save.error}
      fields={["name"]}
      // The form shows `save.error`.
      onSubmit={() => submit().catch(() => {})}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        required={!floor}
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
        error={getFieldError(save.error, "name")}
      />
    </Form>
  );
}
