import { useLocation } from "wouter";

/**
 * Returns the encoded path and the parameters of a location such as `#/path?name=value`, which a
 * reload or a copied link keeps. wouter would put the parameters before the `#`, for every page.
 */
export function useHashRoute() {
  useLocation(); // Re-renders on each change of the hash.
  const [path = "", search] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(search);
  /** Navigates with `changes` applied to the parameters. An empty value removes one. */
  const navigate = (nextPath: string, changes: Record<string, string> = {}) => {
    const entries = Object.entries({ ...Object.fromEntries(parameters), ...changes });
    const nextSearch = new URLSearchParams(entries.filter(([, value]) => value)).toString();
    const hash = `#${nextPath}${nextSearch && `?${nextSearch}`}`;
    if (nextPath === path) location.replace(hash);
    else location.assign(hash);
  };
  return { path, parameters, navigate };
}
