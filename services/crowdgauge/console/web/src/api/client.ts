import { createContext, useContext } from "react";
import { getBearerToken, OIDC_KEY } from "../session/oidc";
import type { Schemas } from "./types";

const REQUEST_TIMEOUT_MS = 30_000;

type QueryValue = string | number | boolean | null | undefined;
export type Query = Record<string, QueryValue | readonly string[]>;

interface RequestOptions {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
  timeoutMs?: number;
}

/** An API error response. `reason` is `unreachable` if no valid response arrived. */
export class ApiError extends Error {
  constructor(
    readonly reason: string,
    message: string,
    readonly fields: Schemas["FieldError"][] = [],
  ) {
    super(message);
  }
}

/** Template tag that URL-encodes each interpolated value as one path segment. */
export const encodePath = (segments: TemplateStringsArray, ...values: string[]) =>
  String.raw(segments, ...values.map(encodeURIComponent));

export class ApiClient {
  constructor(
    private readonly key: string,
    private readonly onKeyRejected: () => void,
  ) {}

  /** Sends a request without a timeout, so that the response can be a stream. */
  async openStream(route: string, { method, query = {}, body, signal }: RequestOptions = {}) {
    // The URL is relative, so that the console also works under a reverse proxy's path prefix.
    const url = new URL(`v1/${route}`, document.baseURI);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    }
    const token = this.key === OIDC_KEY ? await getBearerToken() : this.key;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(url, {
      method,
      headers,
      signal,
      body: body instanceof Blob ? body : JSON.stringify(body),
    }).catch(() => Promise.reject(new ApiError("unreachable", "the server cannot be reached")));
    if (response.ok) return response;
    if (response.status === 401) this.onKeyRejected();
    const problem: Partial<Schemas["Problem"]> = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `the server answered with status ${response.status}`;
    throw new ApiError(problem.reason ?? "unreachable", detail, problem.errors);
  }

  sendRequest(route: string, options: RequestOptions = {}) {
    const signals = [
      AbortSignal.timeout(options.timeoutMs ?? REQUEST_TIMEOUT_MS),
      options.signal ?? [],
    ].flat();
    return this.openStream(route, { ...options, signal: AbortSignal.any(signals) });
  }

  async fetchJson<ResponseBody>(route: string, options?: RequestOptions): Promise<ResponseBody> {
    return (await this.sendRequest(route, options)).json();
  }

  /** Follows `next_cursor` and concatenates the `field` array of every page. */
  async fetchAllPages<Entry>(
    route: string,
    field: string,
    query: Query = {},
    signal?: AbortSignal,
  ) {
    const entries: Entry[] = [];
    let cursor: string | null = null;
    do {
      const page: Record<string, unknown> = await this.fetchJson(route, {
        query: { limit: 1000, ...query, cursor },
        signal,
      });
      entries.push(...(page[field] as Entry[]));
      cursor = page.next_cursor as string | null;
    } while (cursor);
    return entries;
  }

  /** Saves a response as `fileName` or, if that is null, under the name that the server gives. */
  async downloadFile(fileName: string | null, route: string, options?: RequestOptions) {
    const response = await this.sendRequest(route, options);
    const encodedName = response.headers.get("content-disposition")?.match(/UTF-8''([^;]+)/)?.[1];
    const download = fileName ?? decodeURIComponent(encodedName ?? route);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), REQUEST_TIMEOUT_MS);
  }
}

export const ApiClientContext = createContext<ApiClient | null>(null);
export const useApiClient = () => useContext(ApiClientContext) as ApiClient;
