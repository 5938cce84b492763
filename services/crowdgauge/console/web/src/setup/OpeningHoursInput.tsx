import { Button, Checkbox, Chip, Fieldset, TextInput } from "@mantine/core";
import { Trash2 } from "lucide-react";
import { useSite } from "../api/site";
import type { Schemas } from "../api/types";
import { WEEKDAYS } from "../format";
import { IconButton } from "./ResourceList";

type Period = Schemas["OpeningHours"];

export const WORKING_HOURS: Period = {
  days: ["mon", "tue", "wed", "thu", "fri"],
  open: "07:00",
  close: "19:00",
};

interface Props {
  label: string;
  hours: Period[];
  onChange: (hours: Period[]) => void;
}

/** An `OpeningHoursInput` behind a checkbox, which is cleared while `hours` is empty. */
export const OptionalHoursInput = ({
  checkboxLabel,
  ...input
}: Props & { checkboxLabel: string }) => (
  <>
    <Checkbox
      label={checkboxLabel}
      checked={input.hours.length > 0}
      onChange={({ target }) => input.onChange(target.checked ? [WORKING_HOURS] : [])}
    />
    {input.hours.length > 0 && <OpeningHoursInput {...input} />}
  </>
);

export function OpeningHoursInput({ label, hours, onChange }: Props) {
  const { timezone } = useSite();
  return (
    <Fieldset legend={`${label} (${timezone} time)`} className="stack">
      {hours.map((period, index) => {
        const updatePeriod = (changes: Partial<Period>) =>
          onChange(hours.with(index, { ...period, ...changes }));
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: a period has no other identity
          <div key={index} className="row">
            <Chip.Group
              multiple
              value={period.days}
              onChange={(days) => updatePeriod({ days: days as Period["days"] })}
            >
              {WEEKDAYS.map((day) => (
                <Chip key={day} value={day.toLowerCase()} size="xs">
                  {day}
                </Chip>
              ))}
            </Chip.Group>
            <div className="row">
              {(["open", "close"] as const).map((bound) => (
                <TextInput
                  key={bound}
                  type="time"
                  label={bound === "open" ? "From" : "To"}
                  required
                  value={period[bound].replace("24:00", "00:00")}
                  onChange={(event) => updatePeriod({ [bound]: event.target.value })}
                />
              ))}
              {hours.length > 1 && (
                <IconButton
                  label="Remove these hours"
                  onClick={() => onChange(hours.toSpliced(index, 1))}
                >
                  <Trash2 size={16} />
                </IconButton>
              )}
            </div>
          </div>
        );
      })}
      <Button variant="default" onClick={() => onChange([...hours, WORKING_HOURS])}>
        Add other hours
      </Button>
    </Fieldset>
  );
}
