// A certified OpenID provider on loopback: node provider.mjs PORT CALLBACK
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, callback] = process.argv.slice(2);
const roles = { developer: ["payments"], newcomer: ["interns"] };

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "automat", client_secret: "a secret/with+signs", redirect_uris: [callback] }],
  pkce: { required: () => true },
  claims: { profile: ["name"], email: ["email"], access: ["access"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, name: `The ${id}`, access: { groups: roles[id] } }) }),
});
const protocol = provider.callback();

createServer(async (request, response) => {
  const url = new URL(request.url, provider.issuer);
  if (!url.pathname.startsWith("/interaction/")) return protocol(request, response);
  const accountId = url.searchParams.get("as");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end(Object.keys(roles).map((role) => `<a id="${role}" href="?as=${role}">${role}</a>`).join(" "));
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}).listen(Number(port), "127.0.0.1");
