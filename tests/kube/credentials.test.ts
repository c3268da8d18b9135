import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { mkdir, readFile, rm, stat } from "node:fs/promises";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import process from "node:process";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { parse } from "yaml";
import { UserError } from "../../src/common/errors.ts";
import { eventually } from "../support/eventually.ts";
import { base64, STUB_CA, stubCertificate, withStubs } from "../support/stub-server.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const EXEC_VERSION = "client.authentication.k8s.io/v1";

/** Tells callers who they are, and refuses the token "revoked". */
function whoAmI(request, response) {
  const { authorization } = request.headers;
  if (authorization === "Bearer revoked") response.statusCode = 401;
  response.end(JSON.stringify(authorization ?? request.socket.getPeerCertificate().subject?.CN ?? null));
}

function refusesWith(promise, pattern) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof UserError, error.stack);
    assert.match(error.message, pattern);
    assert.doesNotMatch(error.message, /\n|hunter2/);
    return true;
  });
}

describe("finding a cluster", () => {
  it(
    "prefers the flag, then KUBECONFIG merged in order, then ~/.kube/config",
    withStubs(async (stubs) => {
      const { serve, file, open, directory } = stubs;
      const { url } = await serve(whoAmI);
      const context = (name, namespace) => ({ name, context: { cluster: "c", user: "u", namespace } });
      await mkdir(join(directory, ".kube"));
      await file(".kube/ca.pem", STUB_CA);
      const home = await file(".kube/config", {
        "current-context": "a",
        "contexts": [context("a"), context("b", "second")],
        "clusters": [{ name: "c", cluster: { "server": url, "certificate-authority": "ca.pem" } }],
        "users": [{ name: "u", user: { token: "home" } }],
      });
      const first = await file("first", { "current-context": "b", "users": [{ name: "u", user: { token: "first" } }] });
      const env = { KUBECONFIG: [join(directory, "absent"), first, home].join(delimiter) };
      async function outcome(target, env) {
        const { client, namespace, inPod } = await open(target, { env });
        return [await client.read("/who"), namespace, inPod];
      }
      assert.deepEqual(await outcome({}, { KUBERNETES_SERVICE_HOST: "127.0.0.1" }), ["Bearer home", "default", false]);
      assert.deepEqual(await outcome({}, env), ["Bearer first", "second", false]);
      assert.deepEqual(await outcome({ context: "a" }, env), ["Bearer first", "default", false]);
      assert.deepEqual(await outcome({ kubeconfig: home }, env), ["Bearer home", "default", false]);
    }),
  );

  it(
    "says in one line what is wrong with a kubeconfig",
    withStubs(async ({ file, open, clientFor, directory }) => {
      await refusesWith(open({}), /^There is no kubeconfig at ".*\.kube.config"/);
      await refusesWith(open({ kubeconfig: join(directory, "absent") }), /absent": no such file$/);
      await refusesWith(open({ kubeconfig: await file("bad", "token: hunter2: [\n") }), /bad": .* at line 1/);
      const kubeconfig = await file("config", { contexts: [{ name: "staging", context: { cluster: "c" } }] });
      await refusesWith(open({ kubeconfig }), /^No current context/);
      await refusesWith(open({ kubeconfig, context: "stagign" }), /no context "stagign" .* Did you mean "staging"\?$/);
      await refusesWith(open({ kubeconfig, context: "staging" }), /^There is no cluster "c"/);
      await refusesWith(clientFor({}), /server must be an http\(s\) URL/);
    }),
  );

  it(
    "says in one line why a server can't be used",
    withStubs(async ({ serve, listen, clientFor }) => {
      const { cluster, url } = await serve(whoAmI);
      await refusesWith(clientFor({ server: url }), /its certificate is not trusted/);
      await refusesWith(clientFor({ ...cluster, "certificate-authority-data": "AAAA" }), /is not PEM/);
      await refusesWith(clientFor(cluster, { token: "hunter2\nx" }), /has a line break/);
      const website = await serve((_request, response) => response.end("{}"), { checked: true });
      await refusesWith(clientFor(website.cluster), /is not a Kubernetes API server$/);
      const clock = new VirtualClock();
      const mute = createServer(() => clock.advance(8000));
      const server = `https://127.0.0.1:${(await listen(mute)).port}`;
      await refusesWith(clientFor({ server }, {}, { clock }), /^Cannot reach .*: no answer in 8s$/);
      mute.close();
      await refusesWith(clientFor({ server }), /^Cannot reach the API server at \S+: connection refused$/);
    }),
  );

  it(
    "checks the server's name, unless told not to",
    withStubs(async ({ serve, clientFor }) => {
      const { cluster, url } = await serve(whoAmI, { hosts: ["kubernetes.test"] });
      await refusesWith(clientFor(cluster), /its certificate is not trusted/);
      await refusesWith(clientFor({ ...cluster, "tls-server-name": "other.test" }), /its certificate is not trusted/);
      await clientFor({ ...cluster, "tls-server-name": "kubernetes.test" });
      await clientFor({ "server": url, "insecure-skip-tls-verify": true });
    }),
  );

  it(
    "reads booleans as kubectl does, and all else as text",
    withStubs(async ({ serve, file, open, directory }) => {
      const { url } = await serve(whoAmI);
      const reply = `{"apiVersion":"${EXEC_VERSION}","kind":"ExecCredential","status":{"token":"%s"}}`;
      await file(
        "plugin",
        `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > ${directory}/info\nprintf '${reply}' "$*"\n`,
        0o700,
      );
      const openWith = async (skip) =>
        open({
          kubeconfig: await file(
            "config",
            `
current-context: y
contexts: [{ name: y, context: { cluster: c, user: u, namespace: no } }]
base: &base { server: "${url}", proxy-url: ~ }
clusters:
- name: c
  cluster:
    <<: *base
    insecure-skip-tls-verify: ${skip}
    extensions: [{ name: client.authentication.k8s.io/exec, extension: { a: off, b: "off", c: 010 } }]
users:
- name: u
  user: { exec: { apiVersion: ${EXEC_VERSION}, command: ./plugin, args: [on, 1.10], provideClusterInfo: On } }
`,
          ),
        });
      for (const skip of ["yes", "Y", "ON", "!!bool true"]) {
        const { client, namespace } = await openWith(skip);
        assert.deepEqual([namespace, await client.read("/who")], ["no", "Bearer on 1.10"]);
      }
      const { spec } = JSON.parse(await readFile(join(directory, "info"), "utf8"));
      assert.deepEqual(spec.cluster.config, { a: false, b: "off", c: 8 });
      for (const skip of ["no", "off", ""]) await refusesWith(openWith(skip), /its certificate is not trusted/);
      for (const skip of ['"true"', "yEs", "1"]) await refusesWith(openWith(skip), /must be true or false/);
    }),
  );
});

describe("credentials", () => {
  it(
    "presents a client certificate, and a rotated one",
    withStubs(async ({ serve, file, clientFor }) => {
      const clock = new VirtualClock();
      const { cluster } = await serve(whoAmI, { requestCert: true });
      async function rotate(name) {
        const { certificatePem, keyPem } = await stubCertificate(name);
        await Promise.all([file("tls.crt", certificatePem), file("tls.key", keyPem)]);
      }
      await rotate("old");
      const user = { "client-certificate": "tls.crt", "client-key": "tls.key" };
      const client = await clientFor(cluster, user, { clock });
      assert.equal(await client.read("/who"), "old");
      await rotate("new");
      await clock.advance(60_000);
      assert.equal(await client.read("/who"), "new");
      const otherKey = base64((await stubCertificate("other")).keyPem);
      await refusesWith(
        clientFor(cluster, { ...user, "client-key-data": otherKey }),
        /the client certificate or its key is not usable/,
      );
    }),
  );

  it(
    "rereads a pod's token every minute and on a 401",
    withStubs(async ({ serve, file, open, directory }) => {
      const clock = new VirtualClock();
      const { port, requests } = await serve(whoAmI);
      await Promise.all([file("ca.crt", STUB_CA), file("namespace", "operators\n"), file("token", "revoked")]);
      const env = {
        KUBERNETES_SERVICE_HOST: "127.0.0.1",
        KUBERNETES_SERVICE_PORT: `${port}`,
        ORK_SERVICE_ACCOUNT_DIR: directory,
      };
      const { client, namespace, inPod } = await open({}, { env, clock });
      assert.deepEqual([namespace, inPod], ["operators", true]);
      assert.equal((await open({}, { env: { ...env, POD_NAMESPACE: "named" } })).namespace, "named");
      await rm(join(directory, "namespace"));
      assert.equal((await open({}, { env })).namespace, "default");
      await assert.rejects(client.read("/who"), { code: 401 });
      assert.equal(requests.length, 1);
      await file("token", "second\n");
      assert.deepEqual(await Promise.all([client.read("/who"), client.read("/who")]), Array(2).fill("Bearer second"));
      await file("token", "third");
      assert.equal(await client.read("/who"), "Bearer second");
      await clock.advance(60_000);
      assert.equal(await client.read("/who"), "Bearer third");
      await rm(join(directory, "token"));
      await clock.advance(60_000);
      assert.equal(await client.read("/who"), "Bearer third");
    }),
  );

  it(
    "runs an exec plugin once per expiry",
    withStubs(async ({ serve, file, clientFor, directory }) => {
      const clock = new VirtualClock();
      const { cluster, url } = await serve(whoAmI);
      const status = `{"token":"%s","expirationTimestamp":"2030-01-01T00:05:00Z"}`;
      const reply = `{"apiVersion":"${EXEC_VERSION}","kind":"ExecCredential","status":${status}}`;
      await file("plugin", `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$RUNS"\nprintf '${reply}' "$1"\n`, 0o700);
      const env = [{ name: "RUNS", value: join(directory, "runs") }];
      const exec = { apiVersion: EXEC_VERSION, command: "./plugin", args: ["$a;b"], env, provideClusterInfo: true };
      const runs = async () =>
        (await readFile(env[0].value, "utf8")).trim().split("\n").map((line) => JSON.parse(line));
      const client = await clientFor(cluster, { exec }, { clock });
      assert.equal(await client.read("/who"), "Bearer $a;b");
      assert.deepEqual((await runs()).map(({ spec }) => spec.cluster.server), [url]);
      await clock.advance(300_000);
      await Promise.all([client.read("/who"), client.read("/who")]);
      assert.equal((await runs()).length, 2);
      assert.equal(await (await clientFor(cluster, { exec, token: "static" })).read("/who"), "Bearer static");
    }),
  );

  it(
    "does not wait for what an exec plugin leaves running, unless that prints the credential",
    withStubs(async ({ serve, clientFor, directory }) => {
      const { cluster } = await serve(whoAmI);
      const print = `echo '{"apiVersion":"${EXEC_VERSION}","kind":"ExecCredential","status":{"token":"t"}}'`;
      const shell = (script) =>
        clientFor(cluster, { exec: { apiVersion: EXEC_VERSION, command: "/bin/sh", args: ["-c", script] } });
      const pidFile = join(directory, "pid");
      for (const redirection of [">&2", ""]) {
        await shell(`/bin/sleep 60 ${redirection} & echo $! > ${pidFile}; ${print}`);
        // This throws if the process has ended.
        process.kill(Number(await readFile(pidFile, "utf8")));
      }
      await shell(`(while kill -0 $$ 2>/dev/null; do :; done; ${print}) &`);
    }),
  );

  it(
    "says in one line how an exec plugin failed",
    withStubs(async ({ serve, clientFor }) => {
      const { cluster } = await serve(whoAmI);
      const run = (exec, services) => clientFor(cluster, { exec: { apiVersion: EXEC_VERSION, ...exec } }, services);
      const shell = (script, services) => run({ command: "/bin/sh", args: ["-c", script] }, services);
      await refusesWith(run({ command: "./absent", installHint: "Install\nit" }), /absent" was not found: Install it$/);
      await refusesWith(shell("echo Sign >&2; echo in >&2; exit 3"), /failed with exit code 3: Sign in$/);
      await refusesWith(shell("echo hunter2"), /did not print JSON$/);
      await refusesWith(shell("echo {}"), /did not print an ExecCredential/);
      const clock = new VirtualClock();
      const hung = refusesWith(shell("exec /bin/sleep 20", { clock }), /did not finish in 3m$/);
      await eventually(() => clock.timers === 1);
      await clock.advance(180_000);
      await hung;
    }),
  );

  it(
    "refreshes an expired OIDC token, and saves it for kubectl",
    withStubs(async ({ serve, clientFor, directory }) => {
      const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.x`;
      const fresh = jwt(Math.floor(Date.now() / 1000) + 3600);
      const issuer = await serve(async (request, response) => {
        if (request.method === "GET") return response.end(JSON.stringify({ token_endpoint: `${issuer.url}/token` }));
        const valid = new URLSearchParams(await text(request)).get("refresh_token") === "first" &&
          request.headers.authorization === `Basic ${base64("ork:hunter2")}`;
        response.statusCode = valid ? 200 : 400;
        response.end(JSON.stringify(valid ? { id_token: fresh, refresh_token: "second" } : { error: "invalid_grant" }));
      }, { protocol: "https" });
      const { cluster } = await serve(whoAmI);
      const config = {
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority-data": base64(STUB_CA),
        "client-id": "ork",
        "client-secret": "hunter2",
        "id-token": jwt(1),
        "refresh-token": "first",
      };
      const signIn = (config) => clientFor(cluster, { "auth-provider": { name: "oidc", config } });
      assert.equal(await (await signIn(config)).read("/who"), `Bearer ${fresh}`);
      const path = join(directory, "kubeconfig");
      const saved = parse(await readFile(path, "utf8")).users[0].user["auth-provider"].config;
      assert.deepEqual(saved, { ...config, "id-token": fresh, "refresh-token": "second" });
      assert.equal((await stat(path)).mode & 0o777, 0o600);
      await signIn(saved);
      assert.equal(issuer.requests.length, 2);
      await refusesWith(signIn({ ...config, "refresh-token": "spent" }), /it answered 400 invalid_grant$/);
    }),
  );
});
