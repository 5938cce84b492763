// Sign-in through an OpenID provider, with an authorization code and PKCE. Tokens stay in this tab.

import * as oauth from "oauth4webapi";
import { SIGN_OUT_STORAGE_KEY } from "./key";

/** Stored in place of an API key. Unlike the token, it does not change at each refresh. */
export const OIDC_KEY = "(oidc)";

const ATTEMPT_STORAGE_KEY = `crowdgauge.oidcAttempt:${location.pathname}`;
const TOKENS_STORAGE_KEY = `crowdgauge.oidcTokens:${location.pathname}`;
/** The value of `SIGN_OUT_STORAGE_KEY` at the last sign-in through the provider. */
const SEEN_SIGN_OUT_STORAGE_KEY = `crowdgauge.oidcSeenSignOutTime:${location.pathname}`;
const REDIRECT_URI = location.origin + location.pathname;
const REQUEST_TIMEOUT_MS = 15_000;

export interface OidcSettings {
  provider: oauth.AuthorizationServer;
  client_id: string;
  scope: string;
  token_field: "access_token" | "id_token";
}

interface Attempt {
  settings: OidcSettings;
  state: string;
  nonce: string;
  verifier: string;
  hash: string;
}

interface Tokens {
  settings: OidcSettings;
  bearerToken: string;
  refreshToken?: string;
  refreshTime: number;
}

const readStored = <Value>(key: string): Value | null =>
  JSON.parse(sessionStorage.getItem(key) ?? "null");
const getSignOutTime = () => localStorage.getItem(SIGN_OUT_STORAGE_KEY) ?? "";
const createRequestOptions = () => ({
  // The server accepts an http:// provider only on loopback.
  [oauth.allowInsecureRequests]: true,
  signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
});

/** Returns null if the site has no provider. */
export async function fetchOidcSettings(): Promise<OidcSettings | null> {
  const response = await fetch(new URL("console/oidc.json", document.baseURI));
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

export async function redirectToProvider(settings: OidcSettings) {
  if (!isSecureContext) throw new Error("single sign-on requires this page to use https");
  const attempt: Attempt = {
    settings,
    state: oauth.generateRandomState(),
    nonce: oauth.generateRandomNonce(),
    verifier: oauth.generateRandomCodeVerifier(),
    hash: location.hash,
  };
  const parameters = {
    response_type: "code",
    client_id: settings.client_id,
    redirect_uri: REDIRECT_URI,
    scope: settings.scope,
    state: attempt.state,
    nonce: attempt.nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(attempt.verifier),
    code_challenge_method: "S256",
  };
  const url = new URL(settings.provider.authorization_endpoint as string);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  // After a sign-out, the next person at this browser must not inherit the provider's session.
  if (getSignOutTime() !== (localStorage.getItem(SEEN_SIGN_OUT_STORAGE_KEY) ?? "")) {
    url.searchParams.set("prompt", "login");
  }
  sessionStorage.setItem(ATTEMPT_STORAGE_KEY, JSON.stringify(attempt));
  location.assign(url);
}

export const isProviderResponse = () => new URLSearchParams(location.search).has("state");

/** Exchanges the code in the address bar for tokens, and restores the page from before sign-in. */
export async function exchangeCode() {
  const [url, attempt] = [new URL(location.href), readStored<Attempt>(ATTEMPT_STORAGE_KEY)];
  sessionStorage.removeItem(ATTEMPT_STORAGE_KEY);
  history.replaceState(null, "", REDIRECT_URI + (attempt?.hash ?? ""));
  if (!attempt) throw new Error("this sign-in was not started in this tab; try again");
  const { provider, client_id } = attempt.settings;
  try {
    const response = await oauth.authorizationCodeGrantRequest(
      provider,
      { client_id },
      oauth.None(),
      oauth.validateAuthResponse(provider, { client_id }, url, attempt.state),
      REDIRECT_URI,
      attempt.verifier,
      createRequestOptions(),
    );
    const options = { expectedNonce: attempt.nonce, requireIdToken: true };
    storeTokens(
      attempt.settings,
      await oauth.processAuthorizationCodeResponse(provider, { client_id }, response, options),
    );
  } catch (error) {
    const { error_description, error: code, message } = error as oauth.ResponseBodyError;
    throw new Error(`the provider did not sign you in: ${error_description ?? code ?? message}`);
  }
  localStorage.setItem(SEEN_SIGN_OUT_STORAGE_KEY, getSignOutTime());
}

let pendingRefresh: Promise<void> | null = null;

/** Returns the bearer token. If it cannot be refreshed, the server rejects it once it expires. */
export async function getBearerToken() {
  const tokens = readStored<Tokens>(TOKENS_STORAGE_KEY);
  if (tokens?.refreshToken && Date.now() > tokens.refreshTime) {
    // A refresh token may be valid only once, so concurrent requests share one refresh.
    pendingRefresh ??= refreshTokens(tokens.settings, tokens.refreshToken).finally(() => {
      pendingRefresh = null;
    });
    await pendingRefresh;
  }
  return readStored<Tokens>(TOKENS_STORAGE_KEY)?.bearerToken ?? "";
}

export const removeTokens = () => sessionStorage.removeItem(TOKENS_STORAGE_KEY);

async function refreshTokens(settings: OidcSettings, refreshToken: string) {
  const { provider, client_id } = settings;
  const result = await oauth
    .refreshTokenGrantRequest(
      provider,
      { client_id },
      oauth.None(),
      refreshToken,
      createRequestOptions(),
    )
    .then((response) => oauth.processRefreshTokenResponse(provider, { client_id }, response))
    .catch(() => null);
  const tokens = readStored<Tokens>(TOKENS_STORAGE_KEY);
  if (!tokens) return; // The user signed out during the request.
  if (result?.[settings.token_field]) return storeTokens(settings, result, refreshToken);
  const retriedTokens: Tokens = { ...tokens, refreshTime: Date.now() + REQUEST_TIMEOUT_MS };
  sessionStorage.setItem(TOKENS_STORAGE_KEY, JSON.stringify(retriedTokens));
}

function storeTokens(
  settings: OidcSettings,
  result: oauth.TokenEndpointResponse,
  previousRefreshToken?: string,
) {
  const idClaims = settings.token_field === "id_token" && oauth.getValidatedIdTokenClaims(result);
  const lifetimeSeconds = idClaims ? idClaims.exp - idClaims.iat : (result.expires_in ?? 60);
  const tokens: Tokens = {
    settings,
    bearerToken: result[settings.token_field] ?? "",
    refreshToken: result.refresh_token ?? previousRefreshToken,
    refreshTime: Date.now() + (1000 * lifetimeSeconds) / 2,
  };
  sessionStorage.setItem(TOKENS_STORAGE_KEY, JSON.stringify(tokens));
}
