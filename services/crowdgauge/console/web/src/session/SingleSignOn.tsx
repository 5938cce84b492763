import { Button, Divider } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { ApiClient } from "../api/client";
import { formatError, Notice } from "../components/Notice";
import { storeKey } from "./key";
import {
  exchangeCode,
  fetchOidcSettings,
  isProviderResponse,
  OIDC_KEY,
  redirectToProvider,
  removeTokens,
} from "./oidc";

/** Starts and completes a sign-in through the provider. Renders nothing if the site has none. */
export function SingleSignOn({ onSignedIn }: { onSignedIn: (key: string) => void }) {
  const settings = useQuery({ queryKey: ["oidc"], queryFn: fetchOidcSettings });
  const start = useMutation({ mutationFn: redirectToProvider });
  const completion = useMutation({
    mutationFn: async () => {
      await exchangeCode();
      await new ApiClient(OIDC_KEY, () => {}).sendRequest("key");
      storeKey(OIDC_KEY, false);
      onSignedIn(OIDC_KEY);
    },
    onError: removeTokens,
  });
  useEffect(() => {
    if (isProviderResponse()) completion.mutate();
  }, [completion.mutate]);

  const error = start.error ?? completion.error ?? settings.error;
  const { data } = settings;
  return (
    <>
      {error && <Notice variant="danger">{formatError(error)}</Notice>}
      {data && (
        <>
          <Button size="md" loading={completion.isPending} onClick={() => start.mutate(data)}>
            Use single sign-on
          </Button>
          <Divider label="or" />
        </>
      )}
    </>
  );
}
