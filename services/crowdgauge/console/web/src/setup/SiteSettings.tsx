import { Autocomplete, TextInput } from "@mantine/core";
import { FileLock2, Pencil } from "lucide-react";
import { useState } from "react";
import { useApiMutation, useSite } from "../api/site";
import { Form, getFieldError } from "./Form";
import { OptionalHoursInput } from "./OpeningHoursInput";
import { IconButton } from "./ResourceList";

const TIME_ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];
const MAX_SUGGESTIONS = 6;

export function SiteSettings() {
  const site = useSite();
  const [isEditing, setIsEditing] = useState(false);
  return (
    <section aria-label="Site">
      <h2>Site</h2>
      <ul className="card rows">
        <li>
          <div className="grow">
            <b>{site.name || site.id}</b>
            <p className="muted small">Time zone {site.timezone}</p>
          </div>
          {site.origin === "file" ? (
            <span className="badge neutral">
              <FileLock2 size={14} /> Site file
            </span>
          ) : (
            site.canAdminister &&
            !site.key.cameras.length &&
            !site.key.spaces.length &&
            !site.key.spaces.length && (
              <IconButton label="Edit the site" onClick={() => setIsEditing(true)}>
                <Pencil size={16} />
              </IconButton>
            )
          )}
        </li>
      </ul>
      {isEditing && <SiteForm onClose={() => setIsEditing(false)} />}
    </section>
  );
}

function SiteForm({ onClose }: { onClose: () => void }) {
  const site = useSite();
  const [name, setName] = useState(site.name);
  const [timezone, setTimezone] = useState(site.timezone);
  const [hours, setHours] = useState(site.opening_hours);
  const save = useApiMutation((client) =>
    client.sendRequest("site", {
      method: "PUT",
      body: { name: name.trim(), timezone: timezone.trim(), opening_hours: hours },
    }),
  );
  return (
    <Form
      title="Edit the site"
      submitLabel="Save"
      isPending={save.isPending}
      error={save.error}
      fields={["name", "timezone"]}
      onSubmit={() => save.mutate(undefined, { onSuccess: onClose })}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
        error={getFieldError(save.error, "name")}
      />
      <Autocomplete
        label="Time zone"
        description={`Daily resets, schedules and new days of history follow it. This browser is in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`}
        required
        data={TIME_ZONES}
        limit={MAX_SUGGESTIONS}
        withScrollArea={false}
        value={timezone}
        onChange={setTimezone}
        error={getFieldError(save.error, "timezone")}
      />
      <OptionalHoursInput
        checkboxLabel="It has opening hours, to which reports can be limited"
        label="It is open"
        hours={hours}
        onChange={setHours}
      />
    </Form>
  );
}
