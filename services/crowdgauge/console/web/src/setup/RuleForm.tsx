import { Checkbox, NativeSelect, NumberInput, TextInput } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useSite } from "../api/site";
import type { AlertRule } from "../api/types";
import { generateUniqueId, parseNumber } from "../format";
import { Form, getFieldError, useSaveResource } from "./Form";
import { OpeningHoursInput, OptionalHoursInput, WORKING_HOURS } from "./OpeningHoursInput";
import { EMPTY_TARGET, listTargetOptions, RULE_KINDS, serializeTarget } from "./rules";

type InputValue = number | string;

const BELOW_SUFFIX = ":below";
const KIND_OPTIONS = Object.entries(RULE_KINDS).flatMap(([value, { label, belowLabel }]) => [
  { value, label },
  ...(belowLabel ? [{ value: value + BELOW_SUFFIX, label: belowLabel }] : []),
]);
const MAX_CAPACITY_PERCENT = 200;
const DEFAULT_SNAPSHOT_DAYS = 7;
const SEVERITIES = ["Info", "Warning", "Critical"].map((label) => ({
  value: label.toLowerCase(),
  label,
}));
const DIRECTIONS = [
  { value: "in", label: "In, with the arrow" },
  { value: "out", label: "Out, against the arrow" },
];
const TARGET_FIELDS = ["camera", "zone", "line", "space"];

export function RuleForm({ rule, onClose }: { rule?: AlertRule; onClose: () => void }) {
  const site = useSite();
  const toDisplayUnits = (threshold?: number | null): InputValue =>
    rule && threshold != null
      ? Number((threshold * (RULE_KINDS[rule.kind].scale ?? 1)).toPrecision(12))
      : "";
  const [form, updateForm] = useSetState({
    name: rule?.name ?? "",
    kind: rule?.kind ?? "count",
    ruleTarget: rule ? serializeTarget(rule) : "",
    isBelow: rule?.below != null,
    threshold: toDisplayUnits(rule?.below ?? rule?.above),
    clearAt: toDisplayUnits(rule?.clear_at),
    holdSeconds: (rule?.hold_seconds ?? "") as InputValue,
    severity: (rule?.severity ?? "warning") as string,
    allowed: (rule?.allowed ?? "in") as string,
    hours: rule?.hours.length ? rule.hours : [WORKING_HOURS],
    schedule: rule?.schedule ?? [],
    snapshotDays: (rule?.snapshot_days ?? null) as InputValue | null,
  });
  const save = useSaveResource("alert-rules");

  const { scopes, unit, scale = 1 } = RULE_KINDS[form.kind];
  const defaultThreshold = form.isBelow ? undefined : RULE_KINDS[form.kind].defaultThreshold;
  // Checked here, because the API's messages are in its own units, not in percent.
  const threshold = parseNumber(form.threshold) ?? scale * (defaultThreshold ?? Number.NaN);
  const clearAt = parseNumber(form.clearAt) ?? threshold;
  const thresholdError =
    form.kind === "capacity" &&
    threshold > MAX_CAPACITY_PERCENT &&
    `It must be at most ${MAX_CAPACITY_PERCENT}.`;
  const clearAtError =
    (form.isBelow ? clearAt < threshold : clearAt > threshold) &&
    `It must be at ${form.isBelow ? "least" : "most"} ${threshold}, the level at which it fires.`;
  const targetOptions = listTargetOptions(site, scopes);
  const ruleTarget = (
    targetOptions.find(({ value }) => value === form.ruleTarget) ?? targetOptions[0]
  )?.value;
  const toApiUnits = (inputValue: InputValue) =>
    unit && parseNumber(inputValue) !== null ? Number(inputValue) / scale : null;
  const body = {
    id: generateUniqueId(form.name, "rule", site.rules),
    ...rule,
    ...(ruleTarget ? JSON.parse(ruleTarget) : EMPTY_TARGET),
    name: form.name.trim(),
    kind: form.kind,
    above: form.isBelow ? null : toApiUnits(form.threshold),
    below: form.isBelow ? toApiUnits(form.threshold) : null,
    clear_at: toApiUnits(form.clearAt),
    hold_seconds: parseNumber(form.holdSeconds),
    severity: form.severity,
    allowed: form.kind === "wrong_way" ? form.allowed : null,
    hours: form.kind === "out_of_hours" ? form.hours : [],
    schedule: form.schedule,
    snapshot_days: parseNumber(form.snapshotDays ?? ""),
  };
  return (
    <Form
      title={rule ? "Edit alert rule" : "Add an alert rule"}
      submitLabel="Save"
      isPending={save.isPending}
      error={save.error}
      fields={[
        "name",
        "above",
        "below",
        "clear_at",
        "hold_seconds",
        "snapshot_days",
        ...TARGET_FIELDS,
      ]}
      onSubmit={() => thresholdError || clearAtError || save.mutate(body, { onSuccess: onClose })}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        required={!rule}
        data-autofocus
        value={form.name}
        onChange={(event) => updateForm({ name: event.target.value })}
        error={getFieldError(save.error, "name")}
      />
      <div className="columns">
        <NativeSelect
          label="When"
          data={KIND_OPTIONS}
          value={form.kind + (form.isBelow ? BELOW_SUFFIX : "")}
          onChange={({ target }) =>
            updateForm({
              kind: target.value.replace(BELOW_SUFFIX, "") as AlertRule["kind"],
              isBelow: target.value.endsWith(BELOW_SUFFIX),
              threshold: "",
              clearAt: "",
            })
          }
        />
        <NativeSelect
          label="Where"
          required
          data={
            targetOptions.length
              ? targetOptions
              : [{ value: "", label: `Add a ${scopes[0]} first` }]
          }
          value={ruleTarget ?? ""}
          onChange={(event) => updateForm({ ruleTarget: event.target.value })}
          error={getFieldError(save.error, ...TARGET_FIELDS)}
        />
      </div>
      {form.kind === "wrong_way" && (
        <NativeSelect
          label="The right way is"
          data={DIRECTIONS}
          value={form.allowed}
          onChange={(event) => updateForm({ allowed: event.target.value })}
        />
      )}
      {form.kind === "out_of_hours" && (
        <OpeningHoursInput
          label="People are expected"
          hours={form.hours}
          onChange={(hours) => updateForm({ hours })}
        />
      )}
      {unit && (
        <div className="columns">
          <NumberInput
            label={`Fires ${form.isBelow ? "below" : "above"} (${unit})`}
            required={defaultThreshold === undefined}
            placeholder={defaultThreshold === undefined ? "" : String(defaultThreshold * scale)}
            allowNegative={false}
            value={form.threshold}
            onChange={(threshold) => updateForm({ threshold })}
            error={thresholdError || getFieldError(save.error, "above", "below")}
          />
          <NumberInput
            label={`Clears at (${unit})`}
            placeholder={form.isBelow ? "The same" : "Nine tenths of that"}
            allowNegative={false}
            value={form.clearAt}
            onChange={(clearAt) => updateForm({ clearAt })}
            error={clearAtError || getFieldError(save.error, "clear_at")}
          />
        </div>
      )}
      <div className="columns">
        <NumberInput
          label="For at least (seconds)"
          placeholder={form.kind === "dwell" || form.kind === "wrong_way" ? "0" : "5"}
          allowNegative={false}
          value={form.holdSeconds}
          onChange={(holdSeconds) => updateForm({ holdSeconds })}
          error={getFieldError(save.error, "hold_seconds")}
        />
        <NativeSelect
          label="Severity"
          data={SEVERITIES}
          value={form.severity}
          onChange={(event) => updateForm({ severity: event.target.value })}
        />
      </div>
      <OptionalHoursInput
        checkboxLabel="Only at certain times"
        label="The rule applies"
        hours={form.schedule}
        onChange={(schedule) => updateForm({ schedule })}
      />
      <Checkbox
        label="Keep a blurred snapshot of the firing and the peak"
        checked={form.snapshotDays !== null}
        onChange={({ target }) =>
          updateForm({ snapshotDays: target.checked ? DEFAULT_SNAPSHOT_DAYS : null })
        }
      />
      {form.snapshotDays !== null && (
        <NumberInput
          label="Delete them after (days)"
          required
          allowDecimal={false}
          allowNegative={false}
          value={form.snapshotDays}
          onChange={(snapshotDays) => updateForm({ snapshotDays })}
          error={getFieldError(save.error, "snapshot_days")}
        />
      )}
    </Form>
  );
}
