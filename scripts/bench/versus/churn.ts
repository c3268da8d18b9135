// Replaces, edits and disturbs Websites without end, and looks for a heap that grows.
import { once } from "node:events";
import { sleep, systemClock } from "../../../src/common/clock.ts";
import { asList, getKey, getPath, type Json, parseJson } from "../../../src/common/json.ts";
import { freeAddress } from "../support/server-process.ts";
import { percentile } from "../support/statistics.ts";
import { type Arena, NAMESPACE } from "./arena.ts";
import { type Orkestra, WEBSITE_KATALOG } from "./contenders.ts";
import { raiseFleet } from "./fleet.ts";
import type { Figures } from "./table.ts";
import { memoryOf } from "./usage.ts";
import {
  checkChildren,
  deploymentOf,
  DEPLOYMENTS,
  makeReady,
  populate,
  type Population,
  REPLICAS,
  WEBSITES,
} from "./websites.ts";

const CRS = 200;
const STEP_MS = 200;
const SAMPLES = 30;

/** The first third is warm-up. The figures compare the medians of the other two. */
export async function measureChurn(arena: Arena, orkestra: Orkestra, minutes: number): Promise<Figures> {
  const inspector = await freeAddress();
  const start = () => orkestra.run(arena, [`--file=${WEBSITE_KATALOG}`], [`--inspect=${inspector}`]);
  const fleet = await raiseFleet(arena, start, CRS);
  const names = [...fleet.names];
  const heaps: number[] = [];
  const began = performance.now();
  let steps = 0;
  while (heaps.length < SAMPLES) {
    names.push(`churn-${steps++}`);
    await Promise.all([step(arena, { ...fleet, names }, names.shift()!), sleep(systemClock, STEP_MS, arena.signal)]);
    if (performance.now() - began < (heaps.length + 1) * minutes * 60_000 / SAMPLES) continue;
    for (const path of ["/metrics", "/", "/katalog/website/cr"]) await fleet.operator.read(path);
    const resident = memoryOf(fleet.operator).now.toFixed(0);
    heaps.push(await liveHeapMb(inspector));
    console.error(`  ${steps} CRs replaced: heap ${heaps.at(-1)!.toFixed(2)} MB, resident ${resident} MB`);
  }
  await checkChildren(arena, CRS + 1);
  const medianOf = (third: number) => percentile(heaps.slice(third * SAMPLES / 3, (third + 1) * SAMPLES / 3), 50);
  return { churnCrs: steps, churnHeapMb: medianOf(2), churnHeapGrowthPercent: (medianOf(2) / medianOf(1) - 1) * 100 };
}

/** One CR goes, the last of `names` comes and is made ready, one is edited, and one's child is changed. */
async function step(arena: Arena, { lookout, names }: Population, oldest: string): Promise<void> {
  const { client, signal } = arena;
  const newest = { lookout, names: names.slice(-1) };
  const edited = { name: names[Math.floor(CRS / 2)]!, namespace: NAMESPACE };
  await Promise.all([
    client.delete(WEBSITES, { name: oldest, namespace: NAMESPACE }, { signal }),
    lookout.until([oldest], (cr) => !cr),
    populate(arena, newest).then(() => makeReady(arena, newest)),
    client.patch(WEBSITES, edited, { spec: { image: `nginx:${edited.name}` } }, { signal }),
    client.patch(DEPLOYMENTS, deploymentOf(names[Math.floor(CRS / 4)]!), { spec: { replicas: REPLICAS + 1 } }, {
      signal,
    }),
  ]);
}

/** What is left after a full collection, which the inspector asks for. */
async function liveHeapMb(address: string): Promise<number> {
  const [target] = asList(await readJson(`http://${address}/json/list`));
  const socket = new WebSocket(String(getKey(target, "webSocketDebuggerUrl")));
  await once(socket, "open");
  async function call(method: string): Promise<Json> {
    socket.send(JSON.stringify({ id: 1, method }));
    const [{ data }] = await once(socket, "message");
    return parseJson(data);
  }
  try {
    await call("HeapProfiler.collectGarbage");
    return Number(getPath(await call("Runtime.getHeapUsage"), ["result", "usedSize"])) / 1e6;
  } finally {
    socket.close();
  }
}

async function readJson(url: string): Promise<Json> {
  return parseJson(await (await fetch(url)).text());
}
