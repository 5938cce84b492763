import { Checkbox, NativeSelect, NumberInput, TextInput } from "@mantine/core";
import { useState } from "react";
import { getDisplayName, listUsedIds, useSite } from "../api/site";
import type { Space } from "../api/types";
import { useSearch } from "../components/listHooks";
import { Notice } from "../components/Notice";
import { generateUniqueId, parseNumber } from "../format";
import { Form, getFieldError, useSaveResource } from "./Form";
import { EMPTY_TARGET, listTargetOptions, type RuleTarget, serializeTarget } from "./rules";
import { listSpaceWarnings } from "./spaceWarnings";

const MAX_VISIBLE_OPTIONS = 20;
const METHODS = [
  { value: "line", label: "Its doors: those who went in, less those who came out" },
  { value: "zone", label: "Its zones: those who are in view" },
  { value: "floor", label: "A floor: those whom its cameras see" },
  { value: "space", label: "Other spaces: the sum of them" },
] as const;
type Method = (typeof METHODS)[number]["value"];

function getMethod(space?: Space): Method {
  if (space?.floor) return "floor";
  if (space?.spaces.length) return "space";
  return space?.zones.length ? "zone" : "line";
}

export function SpaceForm({ space, onClose }: { space?: Space; onClose: () => void }) {
  const site = useSite();
  const [name, setName] = useState(space?.name ?? "");
  const [capacity, setCapacity] = useState<number | string>(space?.capacity ?? "");
  const [resetAt, setResetAt] = useState(space?.reset_at ?? "");
  const [method, setMethod] = useState(getMethod(space));
  const [floorId, setFloorId] = useState(space?.floor ?? site.floors[0]?.id);
  const usesDoors = method === "line";
  // Selected doors, zones or spaces, keyed by `serializeTarget`. `reverse` means that `in` leads out.
  const [selected, setSelected] = useState<Record<string, { reverse?: boolean } | undefined>>(
    () => {
      const children = space?.spaces.map((id) => ({ space: id })) ?? [];
      const members = [...(space?.doors ?? []), ...(space?.zones ?? []), ...children];
      return Object.fromEntries(
        members.map((member) => [
          serializeTarget({ ...EMPTY_TARGET, ...member }),
          { reverse: false, ...member },
        ]),
      );
    },
  );
  const save = useSaveResource("spaces");

  const options = listTargetOptions(site, method === "floor" ? [] : [method]).filter(
    ({ value }) => !space || value !== serializeTarget({ ...EMPTY_TARGET, space: space.id }),
  );
  const search = useSearch(`Find ${method}s`, "100%");
  const matches = options.filter(({ label }) => search.matchesSearch(label));
  const visibleMatches = new Set(matches.slice(0, MAX_VISIBLE_OPTIONS));
  const visibleOptions = options.filter(
    (option) => visibleMatches.has(option) || selected[option.value],
  );
  const members = options
    .filter(({ value }) => selected[value])
    .map(({ value }) => ({
      ...(JSON.parse(value) as RuleTarget),
      reverse: selected[value]?.reverse,
    }));
  const body = {
    id: generateUniqueId(name, "space", listUsedIds(site, "space")),
    ...space,
    name: name.trim(),
    capacity: parseNumber(capacity),
    reset_at: (usesDoors && resetAt) || null,
    doors: usesDoors ? members.map(({ camera, line, reverse }) => ({ camera, line, reverse })) : [],
    zones: method === "zone" ? members.map(({ camera, zone }) => ({ camera, zone })) : [],
    spaces: members.flatMap((member) => member.space ?? []),
    floor: method === "floor" ? floorId : null,
    polygon: method === "floor" && floorId === space?.floor ? space?.polygon : [],
  };
  return (
    <Form
      title={space ? "Edit space" : "Add a space"}
      submitLabel="Save"
      isPending={save.isPending}
      error={save.error}
      fields={["name", "capacity"]}
      warnings={space && listSpaceWarnings(site, space, body, usesDoors)}
      onSubmit={() => save.mutate(body, { onSuccess: onClose })}
      onClose={onClose}
    >
      <div className="columns">
        <TextInput
          label="Name"
          required={!space}
          data-autofocus
          value={name}
          onChange={(event) => setName(event.target.value)}
          error={getFieldError(save.error, "name")}
        />
        <NumberInput
          label="Capacity"
          allowDecimal={false}
          allowNegative={false}
          value={capacity}
          onChange={setCapacity}
          error={getFieldError(save.error, "capacity")}
        />
      </div>
      <NativeSelect
        label="Count it by"
        data={METHODS.filter(({ value }) => value !== "floor" || site.floors.length)}
        value={method}
        onChange={(event) => setMethod(event.target.value as Method)}
      />
      {method === "floor" ? (
        <NativeSelect
          label="Floor"
          data={site.floors.map((floor) => ({ value: floor.id, label: getDisplayName(floor) }))}
          value={floorId}
          onChange={(event) => setFloorId(event.target.value)}
        />
      ) : (
        !options.length && (
          <Notice>
            {method === "space" ? "Add another space" : `Draw a ${method} on a camera`} first.
          </Notice>
        )
      )}
      {(options.length > MAX_VISIBLE_OPTIONS || search.searchText) && search.searchInput}
      {visibleOptions.map(({ value, label }) => (
        <div key={value} className="title">
          <Checkbox
            label={label}
            required={!members.length}
            checked={!!selected[value]}
            onChange={({ target }) =>
              setSelected({ ...selected, [value]: target.checked ? {} : undefined })
            }
          />
          {usesDoors && selected[value] && (
            <Checkbox
              label="Its arrow points out"
              checked={!!selected[value].reverse}
              onChange={({ target }) =>
                setSelected({ ...selected, [value]: { reverse: target.checked } })
              }
            />
          )}
        </div>
      ))}
      {matches.length > MAX_VISIBLE_OPTIONS && (
        <p className="muted small">Search for the others.</p>
      )}
      {usesDoors && (
        <TextInput
          type="time"
          label="Empty each day at"
          description={`The count then starts again from 0, so that errors cannot add up. In ${site.timezone} time.`}
          value={resetAt}
          onChange={(event) => setResetAt(event.target.value)}
        />
      )}
    </Form>
  );
}
