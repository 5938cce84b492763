import { useWindowEvent } from "@mantine/hooks";
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { ApiClient, ApiClientContext } from "../api/client";
import { Shell } from "../Shell";
import {
  loadStoredKey,
  removeStoredKey,
  SIGN_OUT_STORAGE_KEY,
  signOutAllTabs,
  takeKeyFromLink,
} from "./key";
import { isProviderResponse, OIDC_KEY, removeTokens } from "./oidc";
import { SignIn } from "./SignIn";

// networkMode "always": browsers may report a site network without internet access as offline.
const REQUEST_DEFAULTS = { networkMode: "always", retry: false } as const;

export function Session() {
  const [key, setKey] = useState(() =>
    isProviderResponse() ? null : (takeKeyFromLink() ?? loadStoredKey()),
  );
  const [wasRejected, setWasRejected] = useState(false);
  useWindowEvent("hashchange", () => {
    const linkKey = takeKeyFromLink();
    if (linkKey) setKey(linkKey);
  });
  useWindowEvent("storage", (event) => {
    if (event.key === SIGN_OUT_STORAGE_KEY) setKey(loadStoredKey());
  });
  useEffect(() => {
    if (key !== OIDC_KEY) removeTokens();
  }, [key]);

  // Each key has its own query cache, so that data fetched with one key is not shown to another.
  const { queryClient, client, signOut } = useMemo(() => {
    const signOut = (isRejected: boolean) => {
      if (isRejected) removeStoredKey(key ?? "");
      else signOutAllTabs();
      setWasRejected(isRejected);
      setKey((current) => (current === key ? null : current));
    };
    const queryClient = new QueryClient({
      defaultOptions: { queries: REQUEST_DEFAULTS, mutations: REQUEST_DEFAULTS },
    });
    return { queryClient, signOut, client: key ? new ApiClient(key, () => signOut(true)) : null };
  }, [key]);

  return (
    <QueryClientProvider client={queryClient} key={key}>
      <ApiClientContext value={client}>
        {client ? (
          <Shell onSignOut={() => signOut(false)} />
        ) : (
          <SignIn wasRejected={wasRejected} onSignedIn={setKey} />
        )}
      </ApiClientContext>
    </QueryClientProvider>
  );
}
