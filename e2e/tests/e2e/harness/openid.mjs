// The certified `oidc-provider` as a server. In place of a form, whoever the file names as `next` is signed in.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [modules, port, callback, secret, life, file] = process.argv.slice(2);
const { Provider } = await import(pathToFileURL(`${modules}/oidc-provider/lib/index.js`));
const read = () => JSON.parse(readFileSync(file, "utf8"));

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "furrow", client_secret: secret, redirect_uris: [callback], grant_types: ["authorization_code", "refresh_token"] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  ttl: { IdToken: Number(life) },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  expiresWithSession: () => false,
  findAccount(_, name) {
    const groups = read().people[name];
    return groups && { accountId: name, claims: () => ({ sub: name, email: `${name}@example.com`, email_verified: true, groups }) };
  },
  async loadExistingGrant({ oidc }) {
    const grant = new provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope("openid email groups");
    await grant.save();
    return grant;
  },
});

const answer = provider.callback();
createServer((request, response) => {
  // It remembers nobody, so one browser can be several people in turn.
  request.headers.cookie = request.headers.cookie?.replace(/_session[^;]*;? ?/g, "");
  if (!request.url.startsWith("/interaction/")) return answer(request, response);
  return provider.interactionFinished(request, response, { login: { accountId: read().next } });
}).listen(Number(port), "127.0.0.1");
