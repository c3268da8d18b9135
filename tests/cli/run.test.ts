import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { before, describe, it } from "node:test";
import { kubeconfigText } from "../../src/tools/local-cluster/configuration.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { holdPort, inFolder, ork, startOrk, WEBSITE } from "./ork.ts";

const cluster = await useCluster();

// The Website example under a group of its own, so that no other test's operator sees these CRs.
const group = `g${randomBytes(4).toString("hex")}.cli.test`;
const files = Object.fromEntries(
  ["katalog.yaml", "crd.yaml", "cr.yaml"].map((name) => [
    name,
    readFileSync(join(WEBSITE, name), "utf8").replaceAll("demo.orkestra.io", group),
  ]),
);

function applyWebsite(namespace) {
  return cluster.apply(files["cr.yaml"], namespace);
}

/** Runs `test` while `ork run` is up. */
function running(args, env, test) {
  return inFolder(files, async (cwd) => {
    const run = startOrk(["run", ...args], {
      cwd,
      env: { ORK_LISTEN: "127.0.0.1:0", ORK_INSTANCE: group.slice(0, 9), ...env },
    });
    try {
      const [url] = await run.printed("stderr", /(?<=url":"|url=)http:\/\/[\d.:]+(?=[" ])/);
      await test({ ...run, url });
    } finally {
      await run.stop("SIGKILL");
    }
  });
}

/** Runs `test` while the operator's write of a Deployment is held up. */
async function midReconcile(test) {
  const namespace = await cluster.namespace("cli-stop");
  const proxy = await startFaultProxy(cluster);
  const write = { method: "PATCH", path: /deployments/ };
  const release = proxy.hang(write);
  try {
    await applyWebsite(namespace);
    await running(["--kubeconfig", proxy.kubeconfig, "--namespace", namespace], {}, async (run) => {
      await waitFor(() => proxy.matching(write)[0]);
      run.stop();
      await run.printed("stderr", /Stopping once/);
      await test({ ...run, release, namespace });
    });
  } finally {
    await proxy.stop();
  }
}

async function statusOf(url) {
  const response = await fetch(url);
  await response.text();
  return response.status;
}

describe("ork run", () => {
  before(async () => {
    await cluster.apply(files["crd.yaml"]);
    await cluster.untilEstablished(`websites.${group}`);
  });

  it("takes its settings from variables, serves its routes, logs JSON and stops on SIGINT", async () => {
    const namespaces = await Promise.all(["a", "b", "unwatched"].map((name) => cluster.namespace(`cli-${name}`)));
    await Promise.all(namespaces.map(applyWebsite));
    const env = { ORK_KUBECONFIG: cluster.kubeconfig, ORK_NAMESPACE: namespaces.slice(0, 2).join(), ORK_CONTEXT: "" };
    await running([], env, async ({ url, stop }) => {
      for (const namespace of namespaces.slice(0, 2)) {
        await waitFor(() => cluster.get("service", "hello-svc", namespace));
      }
      await eventually(async () => await statusOf(`${url}/katalog/website/health`) === 200);
      assert.equal((await (await fetch(`${url}/katalog/website`)).json()).resourceCount, 2);
      assert.equal(await cluster.get("service", "hello-svc", namespaces[2]), undefined);

      const metrics = await (await fetch(`${url}/metrics`)).text();
      const manual = readFileSync(new URL("../../docs/routes-and-metrics.md", import.meta.url), "utf8");
      for (const [, name] of metrics.matchAll(/^# TYPE ((?:controller|orkestra)_\w+)/gm)) {
        assert.ok(manual.includes(name), name);
      }
      assert.match(metrics, /^orkestra_api_requests_total\{verb="apply",code="20[01]"\} [1-9]/m);

      const { code, stdout, stderr } = await stop("SIGINT");
      assert.deepEqual([code, stdout], [0, ""]);
      const messages = stderr.trimEnd().split("\n").map((line) => JSON.parse(line).message);
      assert.deepEqual([messages[0], messages.at(-1)], ["Listening", "Stopped"]);
    });
  });

  it("finishes the reconcile in flight after SIGTERM, and is not ready meanwhile", () =>
    midReconcile(async ({ url, release, ended, namespace }) => {
      assert.deepEqual([await statusOf(`${url}/readyz`), await statusOf(`${url}/healthz`)], [503, 200]);
      release();
      assert.equal((await ended).code, 0);
      assert.ok(await cluster.get("deployment", "hello-deployment", namespace));
    }));

  it("exits at once on a second signal", () =>
    midReconcile(async ({ stop, ended }) => {
      // A signal right behind the first counts as its echo, so keep sending.
      const timer = setInterval(() => stop(), 100);
      const { code, stderr } = await ended.finally(() => clearInterval(timer));
      assert.equal(code, 1);
      assert.match(stderr, /Stopping at once/);
    }));

  it("says in one line that the port is taken", async () => {
    const holder = await holdPort(0);
    const listen = `127.0.0.1:${holder.address().port}`;
    const args = ["run", "--kubeconfig", cluster.kubeconfig, "--listen", listen];
    const result = await inFolder(files, (cwd) => ork(args, { cwd })).finally(() => holder.close());
    const stderr = `error: Cannot listen on "${listen}": the port is already in use\n`;
    assert.deepEqual(result, { code: 1, stdout: "", stderr });
  });

  it("says in one line that the cluster is unreachable", async () => {
    const holder = await holdPort(0);
    const server = `https://127.0.0.1:${holder.address().port}`;
    await once(holder.close(), "close");
    const kubeconfig = kubeconfigText({ server, caPem: cluster.caPem }, "unused", "default");
    const { code, stderr } = await inFolder(
      { ...files, kubeconfig },
      (cwd) => ork(["run", "--kubeconfig=kubeconfig"], { cwd }),
    );
    assert.equal(code, 1);
    assert.match(stderr, /^error: Cannot reach [^\n]*\n$/);
    assert.ok(stderr.includes(server));
  });

  it("refuses a bad Katalog before it looks for a cluster", async () => {
    const faulty = { ...files, "katalog.yaml": files["katalog.yaml"].replace("workers", "workrs") };
    const { code, stderr } = await inFolder(faulty, (cwd) => ork(["run"], { cwd }));
    assert.equal(code, 1);
    assert.match(stderr, /^katalog\.yaml:\d+:\d+: error: [^]*error: Found 1 error\n$/);
  });
});
