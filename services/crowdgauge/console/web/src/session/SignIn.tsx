import { Button, Checkbox, PasswordInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { ApiClient, ApiError } from "../api/client";
import { Brand } from "../components/Brand";
import { formatError, Notice } from "../components/Notice";
import { storeKey } from "./key";
import { SingleSignOn } from "./SingleSignOn";

interface Props {
  wasRejected: boolean;
  onSignedIn: (key: string) => void;
}

export function SignIn({ wasRejected, onSignedIn }: Props) {
  const [inputValue, setInputValue] = useState("");
  const [isPersistent, setIsPersistent] = useState(false);
  const signIn = useMutation({
    mutationFn: async (key: string) => {
      // fetch throws on other characters in a header, which would be reported as an outage.
      if (!/^[ -~]+$/.test(key)) throw new ApiError("unauthenticated", "that is not a key");
      await new ApiClient(key, () => {}).sendRequest("key");
      storeKey(key, isPersistent);
      onSignedIn(key);
    },
  });
  return (
    <main className="centered-page">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(inputValue.trim());
        }}
      >
        <Brand />
        <h1>Sign in</h1>
        {wasRejected && signIn.isIdle && (
          <Notice variant="warning">
            Your key is no longer accepted, or your session has ended.
          </Notice>
        )}
        <SingleSignOn onSignedIn={onSignedIn} />
        <PasswordInput
          label="API key"
          size="md"
          autoComplete="current-password"
          autoFocus
          required
          withAsterisk={false}
          value={inputValue}
          onChange={(event) => setInputValue(event.target.value)}
          error={signIn.error && formatError(signIn.error)}
        />
        <Checkbox
          label="Stay signed in on this device"
          checked={isPersistent}
          onChange={(event) => setIsPersistent(event.target.checked)}
        />
        <Button type="submit" size="md" loading={signIn.isPending}>
          Sign in
        </Button>
        <p className="muted small">
          The first run printed a key. To make another, run this on the server:{" "}
          <code>crowdgauge keys create NAME --role admin</code>
        </p>
      </form>
    </main>
  );
}
