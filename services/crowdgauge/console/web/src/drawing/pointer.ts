import type { KeyboardEvent, PointerEvent } from "react";
import type { Point } from "../api/types";

const ARROW_DIRECTIONS: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Returns the pointer position, normalized to the viewport that contains `element`. */
export function getPointerPosition(
  element: Element,
  event: { clientX: number; clientY: number },
): Point {
  const viewport = (element.closest(".viewport") ?? element).getBoundingClientRect();
  return [
    (event.clientX - viewport.x) / viewport.width,
    (event.clientY - viewport.y) / viewport.height,
  ];
}

/** Calls `onMove` with the offset from `downEvent` until the pointer is released. */
export function trackDrag(downEvent: PointerEvent, onMove: (offset: Point) => void) {
  if (downEvent.button !== 0) return;
  const viewport = downEvent.currentTarget.closest(".viewport") as Element;
  const origin = getPointerPosition(viewport, downEvent);
  const controller = new AbortController();
  const { signal } = controller;
  const handleMove = (event: globalThis.PointerEvent) => {
    const [x, y] = getPointerPosition(viewport, event);
    if (event.pointerId === downEvent.pointerId) onMove([x - origin[0], y - origin[1]]);
  };
  window.addEventListener("pointermove", handleMove, { signal });
  window.addEventListener("pointerup", () => controller.abort(), { signal });
  window.addEventListener("pointercancel", () => controller.abort(), { signal });
}

/** Returns the offset for an arrow key (10 times larger with Shift), or null for other keys. */
export function getArrowKeyStep(event: KeyboardEvent): Point | null {
  const direction = ARROW_DIRECTIONS[event.key];
  if (!direction) return null;
  event.preventDefault();
  const step = event.shiftKey ? 0.05 : 0.005;
  return [direction[0] * step, direction[1] * step];
}
