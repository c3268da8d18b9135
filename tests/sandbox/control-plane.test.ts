import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { after, describe, it } from "node:test";
import { startControlPlane } from "../../src/tools/local-cluster/control-plane.ts";
import { ETCD } from "../../src/tools/local-cluster/packages.ts";
import { findPrograms } from "../../src/tools/local-cluster/programs.ts";
import { ownCluster, useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { runArguments, scratchFolders, writeScripts } from "./scratch.ts";

const cluster = await useCluster();

describe("the local control plane", () => {
  const folders = scratchFolders();
  after(folders.remove);

  /** Starts one in another process, with `script` in place of etcd. */
  function startWithEtcd(script) {
    const TMPDIR = folders.create();
    const etcd = `[ "$1" = --version ] && echo 3.5.0 && exit\n${script}`;
    const assets = writeScripts(folders.create(), { etcd });
    const env = { ...process.env, TMPDIR, ORK_ASSETS: `${assets}:${process.env.ORK_ASSETS ?? ""}` };
    const args = runArguments(join(import.meta.dirname, "control-plane-owner.ts"));
    const owner = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
    const state = { output: "", closed: once(owner, "close"), leftovers: () => readdirSync(TMPDIR) };
    owner.stdout.on("data", (chunk) => state.output += chunk);
    return state;
  }

  it("keeps its credentials private", () => {
    assert.equal(statSync(cluster.directory).mode & 0o777, 0o700);
    for (const name of ["kubeconfig", "tokens.csv", "tls.key", "service-accounts.key", "etcd.log"]) {
      assert.equal(statSync(join(cluster.directory, name)).mode & 0o777, 0o600, name);
    }
  });

  it("enforces RBAC and the permission to block an owner's deletion, and audits writes", async () => {
    const namespace = await cluster.namespace("rbac");
    const metadata = { name: "writer", namespace };
    const apiVersion = "rbac.authorization.k8s.io/v1";
    await cluster.apply([
      { apiVersion: "v1", kind: "ServiceAccount", metadata },
      { apiVersion, kind: "Role", metadata, rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }] },
      {
        apiVersion,
        kind: "RoleBinding",
        metadata,
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "writer" },
        subjects: [{ kind: "ServiceAccount", ...metadata }],
      },
    ]);
    const as = `--kubeconfig=${await cluster.serviceAccountKubeconfig(namespace, "writer")}`;
    await eventually(() => cluster.kubectl([as, "create", "configmap", "allowed"]));
    await assert.rejects(cluster.kubectl([as, "get", "secrets"]), /forbidden/);
    const ownerReferences = [{ apiVersion: "v1", kind: "Secret", name: "s", uid: "1", blockOwnerDeletion: true }];
    const input = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", ownerReferences } });
    await assert.rejects(cluster.kubectl([as, "create", "-f", "-"], { input }), /cannot set blockOwnerDeletion/);
    const verbs = readFileSync(cluster.auditLog, "utf8").split("\n").slice(0, -1)
      .filter((line) => line.includes(`"username":"system:serviceaccount:${namespace}:writer"`))
      .map((line) => JSON.parse(line).verb);
    assert.deepEqual([...new Set(verbs)], ["create"]);
  });

  it("keeps its data when the API server restarts, and leaves nothing when stopped", async () => {
    const own = await ownCluster({ controllers: false });
    try {
      const namespace = await own.namespace("kept");
      await own.restartApiServer();
      assert.equal((await own.get("namespace", namespace)).metadata.name, namespace);
    } finally {
      await own.stop();
    }
    assert.equal(existsSync(own.directory), false);
    assert.equal(await Promise.race([own.exited, "no unasked exit"]), "no unasked exit");
  });

  it("fails with the log of a program that cannot start", async () => {
    const run = startWithEtcd("echo disk is full; exit 2");
    await run.closed;
    assert.match(run.output, /failed: etcd exited with code 2. Its log ends:\n {2}disk is full\n$/);
    assert.deepEqual(run.leftovers(), []);
  });

  it("tries other ports if one is taken, and reports a program that dies later", async () => {
    const { etcd } = await findPrograms([ETCD]);
    const pidFile = join(folders.create(), "pid");
    const run = startWithEtcd(`
      if [ ! -e '${pidFile}' ]; then : > '${pidFile}'; echo 'bind: address already in use'; exit 1; fi
      echo $$ > '${pidFile}'; exec '${etcd}' "$@"`);
    await eventually(() => assert.match(run.output, /A port was taken[^]*Started/), { timeoutMs: 120_000 });
    process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL");
    await run.closed;
    assert.match(run.output, /etcd was ended by SIGKILL. Its log ends:\n/);
    assert.deepEqual(run.leftovers(), []);
  });

  it("can be cancelled while it starts", async () => {
    const cancel = new AbortController();
    const progress = (message) => message.startsWith("Starting") && cancel.abort(new Error("Cancelled"));
    await assert.rejects(startControlPlane({ signal: cancel.signal, progress }), /Cancelled/);
  });
});
