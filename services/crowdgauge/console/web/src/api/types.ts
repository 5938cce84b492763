// schema.d.ts is generated from the API's OpenAPI description each time the types are checked.
import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Alert = Schemas["Alert"];
export type AlertRule = Schemas["AlertRule"];
export type Camera = Schemas["Camera"];
export type CameraState = Schemas["CameraState"];
export type Floor = Schemas["Floor"];
export type HistoryPoint = Schemas["HistoryPoint"];
export type Line = Schemas["Line"];
export type SiteFloor = Schemas["SiteFloor"];
export type Space = Schemas["Space"];
export type SpaceState = Schemas["SpaceState"];
export type Zone = Schemas["Zone"];
export type ZoneState = Schemas["ZoneState"];

/** [x, y] normalized to the frame size, origin top left, unless the name gives another unit. */
export type Point = [number, number];
