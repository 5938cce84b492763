import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { createContext, useContext } from "react";
import { type ApiClient, useApiClient } from "./client";
import type { AlertRule, Camera, Schemas, SiteFloor, Space } from "./types";

const SITE_POLL_MS = 3000;

/** The configuration visible to the current API key. Lists are sorted by display name. */
export type Site = Schemas["GetSiteResponse"] & {
  cameras: Camera[];
  spaces: Space[];
  floors: SiteFloor[];
  /** A key that is limited to cameras or spaces has no access to floors. */
  canViewFloors: boolean;
  rules: AlertRule[];
  /** Removed cameras, zones, lines and spaces that have history. */
  removedSeries: Schemas["SeriesInfo"][];
  key: Schemas["GetOwnKeyResponse"];
  canOperate: boolean;
  canAdminister: boolean;
};

export const getDisplayName = (resource: { id: string; name: string }) =>
  resource.name || resource.id;

/** Returns the name of the resource `id`, or `id` itself if the resource was deleted. */
export function findDisplayName(
  resources: readonly { id: string; name: string }[] | undefined,
  id: string,
) {
  return resources?.find((resource) => resource.id === id)?.name || id;
}

/** Lists the ids that a new camera or space must avoid, or it would inherit totals and history. */
export const listUsedIds = (site: Site, kind: "camera" | "space") => [
  ...site[`${kind}s`],
  ...site.removedSeries.filter(({ subject }) => subject === kind),
];

export const SiteContext = createContext<Site | null>(null);
export const useSite = () => useContext(SiteContext) as Site;

export function useSiteQuery() {
  const client = useApiClient();
  const queryClient = useQueryClient();
  return useQuery({
    queryKey: ["site"],
    queryFn: (): Promise<Site> => fetchSite(client, queryClient.getQueryData(["site"])),
    refetchInterval: SITE_POLL_MS,
  });
}

async function fetchSite(client: ApiClient, cachedSite: Site | undefined): Promise<Site> {
  const info = await client.fetchJson<Schemas["GetSiteResponse"]>("site");
  if (info.revision === cachedSite?.revision) return cachedSite;
  const [cameras, spaces, rules, removedSeries, key] = await Promise.all([
    client.fetchAllPages<Camera>("cameras", "cameras").then(sortByName),
    client.fetchAllPages<Space>("spaces", "spaces").then(sortByName),
    client.fetchAllPages<AlertRule>("alert-rules", "rules").then(sortByName),
    client.fetchAllPages<Schemas["SeriesInfo"]>("history/series", "series", { removed: true }),
    client.fetchJson<Site["key"]>("key"),
  ]);
  const canViewFloors = !key.cameras.length && !key.spaces.length;
  const floors = canViewFloors
    ? sortByName(await client.fetchAllPages<SiteFloor>("floors", "floors"))
    : [];
  const roles = { canOperate: key.role !== "viewer", canAdminister: key.role === "admin" };
  return { ...info, cameras, spaces, rules, removedSeries, key, floors, canViewFloors, ...roles };
}

function sortByName<Resource extends { id: string; name: string }>(resources: Resource[]) {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  return resources.sort((first, second) => compare(getDisplayName(first), getDisplayName(second)));
}

/** A mutation that stays pending until the query `invalidatedKey` has been refetched. */
export function useApiMutation<Variables = void, ResponseBody = unknown>(
  sendMutation: (client: ApiClient, variables: Variables) => Promise<ResponseBody>,
  invalidatedKey: "site" | "alerts" | "corrections" | "recordings" = "site",
) {
  const client = useApiClient();
  const queryClient = useQueryClient();
  return useMutation({
    mutationFn: (variables: Variables) => sendMutation(client, variables),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: [invalidatedKey] }),
  });
}
