// Counts what 1,000 CRs cost while they wait for their timers, once each has been through a rotation.
import { join } from "node:path";
import { sleep, systemClock } from "../../src/common/clock.ts";
import { getKey } from "../../src/common/json.ts";
import { mapPooled } from "../../src/common/pool.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { hasCondition } from "../../src/metadata/conditions.ts";
import { OPERATE_ANNOTATION } from "../../src/metadata/operate.ts";
import { resource } from "./support/resources.ts";
import { runScript } from "./support/script.ts";
import { describeMachine } from "./support/statistics.ts";
import { until } from "./support/until.ts";
import { type Arena, countRequests, inArena, installCrd, NAMESPACE } from "./versus/arena.ts";
import { buildOrkestra, crdOf, stop } from "./versus/contenders.ts";
import { untilQuiet } from "./versus/fleet.ts";
import { cpuMs, memoryOf } from "./versus/usage.ts";

const CRS = 1000;
const WRITERS = 8;
/** Two resyncs. */
const REST_MS = 60_000;
const KATALOG = join(import.meta.dirname!, "timers.yaml");
const ACCOUNTS = resource("bench.orkestra.io", "Account");

async function untilAll({ client, signal }: Arena, what: string, holds: (cr: KubeObject) => boolean): Promise<void> {
  const isDone = async () => (await client.list(ACCOUNTS)).items.filter(holds).length === CRS;
  await until(what, isDone, { signal, intervalMs: 2000, timeoutMs: 600_000 });
}

async function measure(arena: Arena): Promise<boolean> {
  const { client, signal, plane } = arena;
  await installCrd(arena, await crdOf(KATALOG));
  const orkestra = await buildOrkestra(plane.directory);
  const start = () => orkestra.run(arena, [`--file=${KATALOG}`]);
  const ork = await start();
  const names = Array.from({ length: CRS }, (_, number) => ({ name: `account-${number}`, namespace: NAMESPACE }));
  const account = { apiVersion: "bench.orkestra.io/v1", kind: "Account", spec: {} };
  await mapPooled(names, WRITERS, (metadata) => client.create(ACCOUNTS, { ...account, metadata }, { signal }));
  await untilAll(arena, "every CR to be Ready", (cr) => hasCondition(cr, "Ready"));
  const request = { metadata: { annotations: { [OPERATE_ANNOTATION]: "rotate" } } };
  await mapPooled(names, WRITERS, (name) => client.patch(ACCOUNTS, name, request, { signal }));
  await untilAll(arena, "every rotation", ({ status }) => getKey(status, "rotations") === 1);

  const [before, cpuBefore] = [await untilQuiet(arena), cpuMs(ork)];
  await sleep(systemClock, REST_MS, signal);
  signal.throwIfAborted();
  const requests = (await countRequests(arena)).byContender - before.byContender;
  const [cpuPercent, { now }] = [(cpuMs(ork) - cpuBefore) / REST_MS * 100, memoryOf(ork)];

  await stop(ork);
  const stopped = await countRequests(arena);
  const again = await start();
  const hasSeenAll = async () => JSON.parse(await again.read("/katalog/account")).totalReconciles >= CRS;
  await until("a reconcile of every CR", hasSeenAll, { signal });
  const afterRestart = (await untilQuiet(arena)).byContender - stopped.byContender;

  console.log(`${CRS} CRs; ${describeMachine()}`);
  console.log(`At rest: ${requests} requests, ${cpuPercent.toFixed(2)}% of a core, ${now.toFixed(0)} MB`);
  console.log(`A restart: ${afterRestart} requests`);
  return requests === 0;
}

await runScript((signal) => inArena({ signal }, measure));
