import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { createServer } from "node:https";
import { connect } from "node:net";
import { delimiter, join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import { request } from "../../src/komposer/sources/request.ts";
import { afterTest } from "../support/cleanup.ts";
import { certify } from "../support/pki.ts";
import { base64, withStubs } from "../support/stub-server.ts";

const hosts = ["127.0.0.1", "charts.invalid"];
const root = await certify("root", { isAuthority: true });
const middle = await certify("middle", { issuer: root, isAuthority: true });
const lapsed = await certify("lapsed", { issuer: root, isAuthority: true, isExpired: true });
const stranger = await certify("root", { isAuthority: true });
const leafOf = (issuer, options) => certify("server", { issuer, hosts, usage: "serverAuth", ...options });
const [leaf, sibling, alone] = [await leafOf(middle), await leafOf(middle), await leafOf(undefined)];
const [expired, elsewhere] = [await leafOf(middle, { isExpired: true }), await leafOf(middle, { hosts: ["a.test"] })];
const [forClients, expiredAlone] = [
  await leafOf(middle, { usage: "clientAuth" }),
  await leafOf(undefined, { isExpired: true }),
];
const DAMAGED = { pem: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" };

/** What the server presents, and what the client is told to trust. */
const ACCEPTED = {
  "a root": [leaf, [root]],
  "an intermediate": [leaf, [middle]],
  "an intermediate that the server doesn't send": [{ ...leaf, chain: leaf.pem }, [middle]],
  "the server's own certificate": [leaf, [leaf]],
  "its own self-signed one": [alone, [alone]],
  "an authority beside another server's certificate": [leaf, [sibling, middle]],
  "an authority after a damaged and an expired one": [leaf, [DAMAGED, lapsed, middle]],
};
const REFUSED = {
  "an unrelated root of the same name": [leaf, [stranger]],
  "another server's certificate": [leaf, [sibling]],
  "another server's certificate and an unrelated root": [leaf, [sibling, stranger]],
  "an expired server under an intermediate": [expired, [middle, sibling]],
  "an expired pin": [expired, [expired]],
  "an expired self-signed pin": [expiredAlone, [expiredAlone]],
  "another host under an intermediate": [elsewhere, [middle, sibling]],
  "a pin for another host": [elsewhere, [elsewhere]],
  "a pin that is only for clients": [forClients, [forClients]],
  "an expired intermediate": [await leafOf(lapsed), [lapsed]],
  "a certificate that a pinned server has signed": [await certify("forged", { issuer: leaf, hosts }), [leaf]],
  "nothing readable": [leaf, [DAMAGED]],
};

const pemOf = (trusted) => trusted.map(({ pem }) => pem).join("");
const presenting = ({ chain: cert, key }) => ({ cert, key, checked: true, allowHTTP1: true });
const answerApi = (_request, response) => response.end('{"versions":["v1"]}');
const download = (url, options) =>
  request(url, { signal: AbortSignal.timeout(30_000), limit: 1000, env: {}, ...options });

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    afterTest(() => before === undefined ? delete process.env[name] : process.env[name] = before, { first: true });
    process.env[name] = value;
  }
}

describe("a server's certificate", () => {
  for (const [cases, isAccepted] of [[ACCEPTED, true], [REFUSED, false]]) {
    for (const [what, [presented, trusted]] of Object.entries(cases)) {
      it(
        `is ${isAccepted ? "accepted" : "refused"} for ${what}, as by kubectl`,
        withStubs(async ({ serve, clientFor, directory }) => {
          const { url, requests } = await serve(answerApi, presenting(presented));
          const cluster = { "server": url, "certificate-authority-data": base64(pemOf(trusted)) };
          // Twice, since a second handshake may resume the first.
          for (let round = 0; round < 2; round++) {
            const connecting = clientFor(cluster, { token: "secret" });
            await (isAccepted ? connecting : assert.rejects(connecting, /its certificate is not trusted/));
          }
          assert.equal(requests.length, isAccepted ? 2 : 0);
          // What kubectl does is the same under both runtimes.
          if (!process.versions.deno) return;
          const args = [`--kubeconfig=${join(directory, "kubeconfig")}`, "get", "--raw=/api"];
          const error = await new Promise((resolve) => execFile("kubectl", args, resolve));
          assert.match(error?.message ?? "accepted", isAccepted ? /^accepted$/ : /x509|root certificates/);
        }),
      );
    }
  }

  it(
    "is matched with its pin before the client's own is shown",
    withStubs(async ({ listen, clientFor }) => {
      const shown = [];
      const options = { cert: leaf.chain, key: leaf.key, requestCert: true, rejectUnauthorized: false };
      const server = createServer(options, answerApi)
        .on("secureConnection", (socket) => shown.push(socket.getPeerCertificate()?.subject?.CN));
      const { port } = await listen(server);
      const signIn = async (pin, name) => {
        const { pem, key } = await certify(name, { issuer: middle, usage: "clientAuth" });
        const cluster = { "server": `https://127.0.0.1:${port}`, "certificate-authority-data": base64(pin.pem) };
        return await clientFor(cluster, { "client-certificate-data": base64(pem), "client-key-data": base64(key) });
      };
      await assert.rejects(signIn(sibling, "misled"), /its certificate is not trusted/);
      await signIn(leaf, "known");
      assert.deepEqual(shown.filter(Boolean), ["known"]);
    }),
  );

  it(
    "is not taken on the word of an earlier connection that checked nothing",
    withStubs(async ({ serve, clientFor }) => {
      const { url } = await serve(answerApi, presenting(leaf));
      await clientFor({ "server": url, "insecure-skip-tls-verify": true });
      const cluster = { "server": url, "certificate-authority-data": base64(pemOf([sibling, stranger])) };
      await assert.rejects(clientFor(cluster), /its certificate is not trusted/);
    }),
  );
});

describe("the machine's authorities", () => {
  it(
    "come from SSL_CERT_FILE or each folder of SSL_CERT_DIR, for clusters and downloads, and yield to a named one",
    withStubs(async ({ serve, clientFor, file, directory }) => {
      await mkdir(join(directory, "certs"));
      await file("certs/company.crt", middle.pem);
      const absent = join(directory, "absent");
      for (
        const variables of [
          { SSL_CERT_FILE: await file("root.pem", root.pem), SSL_CERT_DIR: absent },
          { SSL_CERT_FILE: await file("pin.pem", leaf.pem), SSL_CERT_DIR: absent },
          { SSL_CERT_FILE: absent, SSL_CERT_DIR: [absent, join(directory, "certs")].join(delimiter) },
          { SSL_CERT_FILE: absent, SSL_CERT_DIR: absent, DENO_CERT: join(directory, "root.pem") },
        ]
      ) {
        setVariables(variables);
        const { url } = await serve(answerApi, presenting(leaf));
        await clientFor({ server: url });
        assert.equal((await download(url)).status, 200);
        await assert.rejects(
          clientFor({ "server": url, "certificate-authority-data": base64(stranger.pem) }),
          /not trusted/,
        );
      }
      for (const presented of [expired, elsewhere, alone]) {
        const { url, requests } = await serve(answerApi, presenting(presented));
        const credentials = { type: "bearer", token: "secret" };
        await assert.rejects(download(url, { credentials }), {
          message: /certificate is not trusted/,
          transient: false,
        });
        assert.deepEqual(requests, []);
      }
    }),
  );

  it(
    "vouch for an OIDC issuer",
    withStubs(async ({ serve, clientFor, file }) => {
      const token = `e30.${Buffer.from('{"exp":4000000000}').toString("base64url")}.x`;
      const issuer = await serve(
        (_request, response) => response.end(JSON.stringify({ token_endpoint: issuer.url, id_token: token })),
        presenting(leaf),
      );
      const { cluster, requests } = await serve(answerApi, { checked: true });
      const config = { "idp-issuer-url": issuer.url, "client-id": "ork", "refresh-token": "first" };
      const signIn = () => clientFor(cluster, { "auth-provider": { name: "oidc", config } });
      await assert.rejects(signIn(), /certificate is not trusted/);
      setVariables({ SSL_CERT_FILE: await file("middle.pem", middle.pem) });
      await signIn();
      assert.equal(requests[0].headers.authorization, `Bearer ${token}`);
    }),
  );

  it(
    "vouch for an HTTPS proxy, as the cluster's does, before it is told its password",
    withStubs(async ({ serve, listen, clientFor, file }) => {
      const server = await serve(answerApi, presenting(leaf));
      const logins = [];
      const { port } = await listen(
        createServer({ cert: alone.pem, key: alone.key }).on("connect", ({ url, headers }, socket) => {
          logins.push(`${url} ${atob(headers["proxy-authorization"].slice("Basic ".length))}`);
          socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
          socket.pipe(connect(server.port, "127.0.0.1").on("error", () => {})).pipe(socket);
        }),
      );
      const proxy = `https://me:word@127.0.0.1:${port}`;
      const trusting = (...trusted) =>
        clientFor({ "server": server.url, "proxy-url": proxy, "certificate-authority-data": base64(pemOf(trusted)) });
      const downloading = () => download("https://charts.invalid/", { env: { HTTPS_PROXY: proxy } });
      await assert.rejects(trusting(middle), /not trusted/);
      await assert.rejects(downloading(), /not trusted/);
      assert.deepEqual(logins, []);
      await trusting(middle, alone);
      setVariables({ SSL_CERT_FILE: await file("both.pem", pemOf([middle, alone])) });
      await trusting(middle);
      assert.equal((await downloading()).status, 200);
      assert.deepEqual(logins, [...Array(2).fill(`127.0.0.1:${server.port} me:word`), "charts.invalid:443 me:word"]);
    }),
  );
});
