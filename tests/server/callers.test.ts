import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { callerOf } from "../../src/http/callers/caller.ts";
import { TokenReviewer } from "../../src/http/callers/token-reviewer.ts";
import { ork } from "../cli/ork.ts";
import { useAccount } from "../generate/rbac-support.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { compileAll } from "../support/webhooks.ts";

const cluster = await useCluster();

describe("a caller", () => {
  function kindOf(remoteAddress, localAddress, headers, options) {
    return callerOf(
      { socket: { remoteAddress, localAddress }, headers: { host: "localhost:8080", ...headers } },
      options,
    ).kind;
  }

  it("is local only if it comes from loopback, to loopback, by a loopback name and through no proxy", () => {
    for (const address of ["127.0.0.1", "::1", "::ffff:127.0.0.1"]) {
      for (const host of ["localhost", "127.0.0.1:1", "[::1]:1"]) {
        assert.equal(kindOf(address, address, { host }), "local");
      }
    }
    const others = [
      ["192.0.2.7", "192.0.2.1", { "x-forwarded-for": "127.0.0.1" }],
      ["192.0.2.7", "127.0.0.1"],
      ["127.0.0.6", "192.0.2.1"],
      [undefined, undefined],
      ...["rebound.example:8080", "127.0.0.1.example", "localhost.example", undefined]
        .map((host) => ["127.0.0.1", "127.0.0.1", { host }]),
      ...["x-forwarded-proto", "forwarded", "l5d-client-id"].map((name) => ["127.0.0.1", "127.0.0.1", { [name]: "a" }]),
      ["127.0.0.1", "127.0.0.1", {}, { requireToken: true }],
    ];
    for (const other of others) assert.equal(kindOf(...other), "anonymous", JSON.stringify(other));
  });
});

describe("the reviews of tokens", () => {
  it("are shared, forgotten after 10 s, and rationed without shutting out a known caller", async () => {
    const clock = new VirtualClock();
    const sent = [];
    let allowed = true;
    function create(_, { kind, spec }) {
      sent.push(kind);
      return Promise.resolve({ status: { authenticated: spec.token === "good", user: { username: "a" }, allowed } });
    }
    const reviewer = new TokenReviewer({ client: { create }, clock, log: silentLogger });
    const ask = (token) => reviewer.mayList(token, { group: "a", plural: "b" });
    const flood = (prefix) => Promise.all(Array.from({ length: 500 }, (_, at) => ask(prefix ? prefix + at : "good")));
    assert.deepEqual(new Set(await flood()), new Set(["allowed"]));
    assert.deepEqual(sent.splice(0), ["TokenReview", "SubjectAccessReview"]);

    allowed = false;
    await clock.advance(10_000);
    assert.deepEqual(new Set(await flood("made-up")), new Set(["unauthenticated", "busy"]));
    assert.equal(sent.length, 20);
    assert.equal(await ask("good"), "forbidden");
  });
});

it("the routes name a CR only to loopback, or to a token that may list its kind", async () => {
  const op = await useOperator(cluster);
  await Promise.all([op.crd(), op.crd("Base")]);
  const hook = { reconcile: ({ cr }) => Promise.reject(new Error(`said-by-${cr.metadata.name}`)) };
  const settings =
    `namespace: ${op.namespace}\nqueue: { failureThreshold: 1 }\noperatorBox: { status: { fields: [{ path: a, value: b }] } }`;
  const katalog = katalogOf(op.entry(settings), op.entry(settings.replace(/^namespace.*/, "labelSelector: a"), "Base"));
  const account = await useAccount(cluster, op, await compileAll(katalog));
  const folder = useFolder({ "katalog.yaml": katalog });
  const runtime = await start({
    katalog: folder.path("katalog.yaml"),
    kubeconfig: account.proxy.kubeconfig,
    instance: op.instance,
    log: op.log,
    hooks: { app: hook, base: hook },
  });
  afterTest(() => runtime.stop(), { first: true });
  await Promise.all([op.put("private-app"), op.put("private-base", {}, { kind: "Base", labels: { a: "b" } })]);
  // An entry that is starting answers 503 too, and is then healthy until its hook has failed.
  await eventually(async () => {
    const { crds } = await (await fetch(`${runtime.url}/katalog`)).json();
    assert.deepEqual(crds.map(({ state }) => state), ["degraded", "degraded"]);
  });
  folder.save("katalog.yaml", `${katalog}private-key: 1`);
  await assert.rejects(runtime.reload());

  // The tenant may list both kinds in one namespace, which is all of "app" but only a part of "base".
  const rbac = "rbac.authorization.k8s.io";
  const metadata = { name: "tenant" };
  await op.apply({ kind: "ServiceAccount", metadata });
  await op.apply({ kind: "Role", metadata, rules: [{ apiGroups: [op.group], resources: ["*"], verbs: ["list"] }] });
  const subjects = [{ kind: "ServiceAccount", name: "tenant", namespace: op.namespace }];
  await op.apply({
    kind: "RoleBinding",
    metadata,
    subjects,
    roleRef: { apiGroup: rbac, kind: "Role", name: "tenant" },
  });
  const tenant = (await cluster.kubectl(["create", "token", "tenant", `--namespace=${op.namespace}`])).stdout.trim();

  const paths = ["", "/health", "/cr", `/cr/${op.namespace}/private-NAME`];
  /** The statuses of the routes, and the private words in them. A name that isn't loopback's makes a caller remote. */
  async function seenBy(token, host = "orkestra.example") {
    const headers = { host, ...token && { authorization: `Bearer ${token}` } };
    const ofEntry = (
      name,
    ) => [...paths.map((path) => `/katalog/${name}${path.replace("NAME", name)}`), `/?crd=${name}`];
    const groups = [["/", "/katalog", "/metrics"], ofEntry("app"), ofEntry("base")];
    let all = "";
    const statuses = await Promise.all(groups.map(async (group) =>
      (await Promise.all(group.map(async (path) => {
        const [response] = await once(get(runtime.url + path, { headers, agent: false }), "response");
        const body = await text(response);
        all += body;
        return response.statusCode;
      }))).join()
    ));
    return [...statuses, [...new Set(all.match(/private-\w+/g))].sort().join()];
  }
  const everything = [
    "200,200,200",
    "200,503,200,200,200",
    "200,503,200,200,200",
    "private-app,private-base,private-key",
  ];
  await eventually(async () => assert.deepEqual(await seenBy(undefined, "localhost"), everything));
  assert.deepEqual(await seenBy(cluster.adminToken), everything);
  for (const token of [undefined, "made-up"]) {
    assert.deepEqual(await seenBy(token), ["401,200,200", "200,503,401,401,401", "200,503,401,401,401", ""]);
  }
  assert.deepEqual(await seenBy(tenant), ["200,200,200", "200,503,200,200,200", "200,503,403,403,404", "private-app"]);

  account.proxy.answer({ resource: "tokenreviews" }, 403);
  assert.deepEqual(await seenBy("unchecked"), ["503,200,200", "200,503,503,503,503", "200,503,503,503,503", ""]);
});

it("ork status shows figures without a token, CRs with one, and sends none in clear", async () => {
  const op = await useOperator(cluster);
  await op.crd();
  const katalog = { text: katalogOf(op.entry("validation: { rules: [{ field: spec.a, exists: true }] }")) };
  const { instance, log, proxy: { kubeconfig } } = op;
  const runtime = await start({ katalog, kubeconfig, instance, log, requireToken: true });
  afterTest(() => runtime.stop(), { first: true });
  await op.put("private");
  await eventually(async () => (await (await fetch(`${runtime.url}/katalog/app`)).json()).counts.stalled === 1);
  const status = (url, ORK_TOKEN) => ork(["status", "--url", url], { env: { ORK_TOKEN } });
  const [open, cleared, plain] = await Promise.all([
    status(runtime.url, ""),
    status(runtime.url, cluster.adminToken),
    status("http://orkestra.invalid", "a"),
  ]);
  assert.match(open.stdout, /1 stalled[^]*Some CRs need attention.*port-forward/);
  assert.doesNotMatch(open.stdout, /private/);
  assert.match(cleared.stdout, /private +stalled/);
  assert.match(plain.stderr, /plain HTTP carries credentials only to loopback/);
});
