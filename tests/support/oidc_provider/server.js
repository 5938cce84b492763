// An OpenID provider (the certified oidc-provider library) with the accounts in settings.json.

import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const settings = JSON.parse(readFileSync("settings.json", "utf8"));
const getClaims = (id) => ({ sub: id, email: `${id}@example.com`, groups: settings.groups[id] });
const getLifetime = (ctx) => Number(ctx.get("x-lifetime-seconds") || settings.lifetime_seconds);

const provider = new Provider(`http://127.0.0.1:${settings.port}`, {
  clients: [
    {
      client_id: "console",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: settings.redirect_uris,
    },
    // Each account is also a service, so that a test can get its token in one request.
    ...Object.keys(settings.groups).map((id) => ({
      client_id: id,
      client_secret: "example-secret",
      grant_types: ["client_credentials"],
      response_types: [],
    })),
  ],
  jwks: { keys: settings.keys },
  claims: { openid: ["sub"], profile: ["name"], email: ["email"], groups: ["groups"] },
  conformIdTokenClaims: false,
  findAccount: (_, id) => ({ accountId: id, claims: () => getClaims(id) }),
  extraTokenClaims: (_, token) => getClaims(token.accountId ?? token.clientId),
  issueRefreshToken: () => true,
  clientBasedCORS: () => true,
  ttl: { AccessToken: getLifetime, ClientCredentials: getLifetime, IdToken: getLifetime },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    resourceIndicators: {
      defaultResource: () => settings.audience,
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ scope: "", accessTokenFormat: "jwt" }),
    },
  },
});

// The library's own login page loads a font from the internet.
provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith("/interaction/")) return next();
  const { params } = await provider.interactionDetails(ctx.req, ctx.res);
  const accountId = ctx.query.account;
  if (!accountId) {
    ctx.body = '<link rel=icon href="data:,"><form><input name=account aria-label=Account></form>';
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(settings.audience, "");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
});

provider.listen(settings.port, "127.0.0.1");
