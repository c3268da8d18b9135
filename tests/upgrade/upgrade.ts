// One test's copy of what an earlier release left in a cluster, and today's runtime to start on it.
import assert from "node:assert/strict";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { useWebhooks } from "../support/webhooks.ts";
import { loadRecords } from "./load.ts";
import { PREFIX, Restatement } from "./v1-format.ts";

export const FIXTURES = new URL("../fixtures/upgrade/v1/", import.meta.url);

const QUIET_PASSES = 2;

/** `names` are more pairs of a recorded text and what stands for it here. `op` is from `useWebhooks`. */
export async function useRecording(cluster, scenario, names = [], op = undefined) {
  const fixture = JSON.parse(await readFile(new URL(`${scenario}.json`, FIXTURES), "utf8"));
  op ??= await useWebhooks(cluster);
  const restatement = new Restatement(fixture.objects, op.instance, [...ownNames(fixture, op), ...names]);
  const [, ...others] = fixture.namespaces.map((name) => restatement.text(name));
  await Promise.all(others.map((name) => op.apply({ kind: "Namespace", metadata: { name } })));
  const { objects, children } = await loadRecords(op, fixture.objects, restatement);
  const namespaces = [...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))];

  const directory = await mkdtemp(join(tmpdir(), "ork-upgrade-"));
  afterTest(() => rm(directory, { recursive: true }));
  for (const [path, text] of fixture.files) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(join(directory, path), withShortResyncs(restatement.text(text)));
  }

  const up = Object.assign(op, {
    objects,
    children,
    namespaces,
    renamed: (text) => restatement.text(text),
    /** Of the runtime's requests. */
    traffic: op.proxy,

    /** Has the runtime act with the permissions that the release printed. */
    async useRecordedPermissions() {
      for (const object of fixture.rbac) await op.apply(restatement.value(object));
      const { stdout } = await cluster.kubectl(["create", "token", "operator", `--namespace=${op.namespace}`]);
      const proxy = up.traffic = await startFaultProxy(cluster, { token: stdout.trim(), namespace: op.namespace });
      afterTest(() => proxy.stop());
    },

    /** Runs as `ork run --install-crds`, in place of the runtime before, and waits until it has settled. */
    async run(edit = (text) => text) {
      const path = join(directory, fixture.katalog);
      const passes = new Map();
      const replica = await op.host(edit(await readFile(path, "utf8")), {
        directory: dirname(path),
        install: false,
        installCrds: true,
        cluster: { kubeconfig: up.traffic.kubeconfig },
        // A built-in kind has objects all over the shared cluster.
        flags: { instance: op.instance, namespace: scenario === "governance" ? namespaces : [] },
        async intercept({ crd, key, object }, next) {
          const startedAt = performance.now();
          const outcome = await next();
          const id = `${crd} ${key}`;
          if (object) passes.set(id, [startedAt, ...passes.get(id) ?? []]);
          else passes.delete(id);
          return outcome;
        },
      });
      await eventually(async () => {
        for (const { kind, name, namespace } of ownersAmong(children)) {
          const key = [namespace, name].filter(Boolean).join("/");
          const isSeen = [...passes.keys()].some((id) => id.endsWith(` ${key}`));
          assert.ok(isSeen || !await op.get(kind, name, namespace), `${key} is unseen`);
        }
        const since = Math.max(0, ...up.writes().map(({ at }) => at));
        const last = up.writes().at(-1)?.path;
        for (const [id, times] of passes) assert.ok(times[QUIET_PASSES - 1] > since, `${id} is busy, after ${last}`);
        return passes.size > 0;
      });
      return replica;
    },

    /** Reviews and dry runs store nothing. */
    writes: (match) =>
      up.traffic.writes(match).filter(({ resource, query }) =>
        !query.dryRun && !/^(events$|selfsubject)/.test(resource)
      ),
  });
  return up;
}

/** Groups, namespaces and so the names at cluster scope would be shared between tests. */
function ownNames({ namespaces: [home, ...others], objects }, op) {
  const ofKind = (wanted) => objects.map(({ object }) => object).filter(({ kind }) => kind === wanted);
  const namespaces = [...others, ...ofKind("Namespace").map(({ metadata }) => metadata.name)];
  const groups = ofKind("CustomResourceDefinition").map(({ spec }) => spec.group);
  return [
    [home, op.namespace],
    ...namespaces.map((name) => [name, `${name}-${op.id}`]),
    ...groups.map((group) => [group, `${group.split(".")[0]}.${op.group}`]),
  ];
}

function withShortResyncs(text) {
  if (!/^kind: Katalog$/m.test(text)) return text;
  return text.replace(/^ {6}resync: .*\n/gm, "").replace(/^ {4}- name: .*$/gm, "$&\n      resync: 100ms");
}

function ownersAmong(children) {
  return children.map(({ metadata }) => {
    const [, kind, namespace, name] = metadata.annotations[`${PREFIX}owner`].split("/");
    return { kind, name, namespace: namespace || undefined };
  });
}
