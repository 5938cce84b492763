import { ActionIcon, Button } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { Volume2, VolumeOff } from "lucide-react";
import { useEffect, useState } from "react";
import { useActiveAlerts } from "./queries";

const STORAGE_KEY = `crowdgauge.sound:${location.pathname}`;
const REPEAT_INTERVAL_MS = 5000;
const TONE_FREQUENCIES_HZ = [880, 660];
const TONE_SECONDS = 0.25;
const TONE_GAIN = 0.25;

function playChime(context: AudioContext) {
  for (const [index, frequency] of TONE_FREQUENCIES_HZ.entries()) {
    const startTime = context.currentTime + index * TONE_SECONDS;
    const oscillator = new OscillatorNode(context, { frequency });
    const amplifier = new GainNode(context);
    amplifier.gain.setValueAtTime(TONE_GAIN, startTime);
    amplifier.gain.linearRampToValueAtTime(0, startTime + TONE_SECONDS);
    oscillator.connect(amplifier).connect(context.destination);
    oscillator.start(startTime);
    oscillator.stop(startTime + TONE_SECONDS);
  }
}

/** Repeats a chime while a warning or critical alert is open and unacknowledged. */
export function SoundToggle() {
  const [isEnabled, setIsEnabled] = useState(() => localStorage.getItem(STORAGE_KEY) !== null);
  const [context, setContext] = useState<AudioContext | null>(null);
  const [isRunning, setIsRunning] = useState(false);
  const isAlarmed = !!useActiveAlerts().data?.some(
    (alert) => !alert.acknowledged_at && !alert.cleared_at && alert.severity !== "info",
  );

  useEffect(() => {
    if (!isEnabled) return;
    const newContext = new AudioContext();
    newContext.onstatechange = () => setIsRunning(newContext.state === "running");
    setContext(newContext);
    return () => {
      newContext.onstatechange = null;
      newContext.close();
      setContext(null);
      setIsRunning(false);
    };
  }, [isEnabled]);
  // After a page load, browsers keep audio suspended until the first user gesture.
  useWindowEvent("click", () => context?.state === "suspended" && context.resume());
  useEffect(() => {
    if (!(context && isRunning && isAlarmed)) return;
    playChime(context);
    const timer = setInterval(() => playChime(context), REPEAT_INTERVAL_MS);
    return () => clearInterval(timer);
  }, [context, isRunning, isAlarmed]);

  const toggleSound = () => {
    if (isEnabled) localStorage.removeItem(STORAGE_KEY);
    else localStorage.setItem(STORAGE_KEY, "on");
    setIsEnabled(!isEnabled);
  };
  if (isEnabled && !isRunning && !navigator.userActivation.hasBeenActive) {
    return (
      <Button size="xs" color="red" leftSection={<VolumeOff size={14} />}>
        Allow sound
      </Button>
    );
  }
  return (
    <ActionIcon
      variant={isEnabled ? "filled" : "default"}
      size={30}
      aria-label="Sound for alerts"
      title={isEnabled ? "Alerts sound on this device" : "Alerts are silent on this device"}
      aria-pressed={isEnabled}
      onClick={toggleSound}
    >
      {isEnabled ? <Volume2 size={16} /> : <VolumeOff size={16} />}
    </ActionIcon>
  );
}
