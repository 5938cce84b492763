import { NativeSelect, TextInput } from "@mantine/core";
import { useState } from "react";
import { useSite } from "../api/site";
import { DAY_MS, formatSiteTime, getPeriodDays, type Period, PRESETS } from "./period";

const OPTIONS = [
  ...Object.entries(PRESETS).map(([value, { label }]) => ({ value, label })),
  { value: "custom", label: "Custom" },
];

interface Props {
  period: Period;
  onChange: (period: Period) => void;
}

export function PeriodPicker({ period, onChange }: Props) {
  const { timezone } = useSite();
  const selectOption = (value: string) =>
    onChange(
      value === "custom"
        ? {
            since: formatSiteTime(Date.now() - getPeriodDays(period) * DAY_MS, timezone),
            until: formatSiteTime(Date.now(), timezone),
          }
        : (value as Period),
    );
  return (
    <>
      <NativeSelect
        label="Period"
        data={OPTIONS}
        value={typeof period === "string" ? period : "custom"}
        onChange={(event) => selectOption(event.target.value)}
      />
      {typeof period !== "string" && (
        <>
          <BoundInput
            label="From"
            value={period.since}
            onChange={(since) => onChange({ ...period, since })}
          />
          <BoundInput
            label="To"
            value={period.until}
            onChange={(until) => onChange({ ...period, until })}
          />
        </>
      )}
    </>
  );
}

/** `value` follows a change only after the location does, which would reset a field being typed. */
function BoundInput(props: { label: string; value: string; onChange: (value: string) => void }) {
  const [typedValue, setTypedValue] = useState<string | null>(null);
  return (
    <TextInput
      type="datetime-local"
      label={props.label}
      value={typedValue ?? props.value}
      onChange={({ target: { value } }) => {
        setTypedValue(value);
        props.onChange(value);
      }}
      onBlur={() => setTypedValue(null)}
    />
  );
}
