// One operator with many Websites: making them, resting, repairing and restarting.
import { sleep, systemClock } from "../../../src/common/clock.ts";
import { getKey, getPath } from "../../../src/common/json.ts";
import type { ServerProcess } from "../support/server-process.ts";
import { percentile } from "../support/statistics.ts";
import { until } from "../support/until.ts";
import { type Arena, countRequests, installCrd, NAMESPACE } from "./arena.ts";
import { type Contender, crdOf, stop, WEBSITE_KATALOG } from "./contenders.ts";
import type { Figures } from "./table.ts";
import { cpuMs, memoryOf } from "./usage.ts";
import {
  checkChildren,
  createWebsite,
  deploymentOf,
  DEPLOYMENTS,
  hasStatus,
  Lookout,
  makeReady,
  namesOf,
  populate,
  type Population,
  REPLICAS,
} from "./websites.ts";

/** The Katalog's resync period. */
const RESYNC_MS = 30_000;
/** Long enough for either runtime to give back what a burst of work took. */
const SETTLE_MS = 30_000;
const QUIET_MS = 2000;
const DRIFTS = 200;
const BETWEEN_DRIFTS_MS = 20;

interface Fleet extends Population {
  operator: ServerProcess;
  seconds: number;
  /** The time, and the operator's CPU time, just before the CRs were created. */
  beganAt: number;
  cpuBefore: number;
}

/** Starts the operator and gives it `count` CRs, once a first has shown that it is at work. */
export async function raiseFleet(arena: Arena, start: Contender["start"], count: number): Promise<Fleet> {
  await installCrd(arena, await crdOf(WEBSITE_KATALOG));
  const operator = await start(arena);
  await operator.untilReady();
  const lookout = await Lookout.on(arena);
  await populate(arena, { lookout, names: ["first"] });
  const names = namesOf(count);
  const [beganAt, cpuBefore] = [performance.now(), cpuMs(operator)];
  return { operator, lookout, names, beganAt, cpuBefore, seconds: await populate(arena, { lookout, names }) };
}

export async function measureRate(arena: Arena, contender: Contender, count: number): Promise<Figures> {
  const { operator, seconds, beganAt, cpuBefore } = await raiseFleet(arena, contender.start, count);
  const hasAllEvents = async () => {
    const page = await arena.client.read(`/api/v1/namespaces/${NAMESPACE}/events?limit=1`);
    return Number(getPath(page, ["metadata", "remainingItemCount"])) >= count;
  };
  await until("an Event for each CR", hasAllEvents, { signal: arena.signal });
  const rateWithEvents = count / (performance.now() - beganAt) * 1000;
  const cpuMsPerCr = (cpuMs(operator) - cpuBefore) / count;
  await checkChildren(arena, count + 1);
  return { rate: count / seconds, rateWithEvents, cpuMsPerCr };
}

export async function measureFleet(arena: Arena, contender: Contender, count: number): Promise<Figures> {
  const fleet = await raiseFleet(arena, contender.start, count);
  await makeReady(arena, fleet);
  await checkChildren(arena, count + 1);
  await untilQuiet(arena);
  const resting = await rest(arena, fleet);
  const { now, peak } = memoryOf(fleet.operator);
  return {
    fleetSeconds: fleet.seconds,
    fleetMb: now,
    fleetPeakMb: peak,
    ...resting,
    driftMs: percentile(await timeRepairs(arena, fleet), 95),
    ...await restart(arena, contender, fleet),
  };
}

/** Waits until the contender has sent all that it has queued, and gives the counts. */
export async function untilQuiet(arena: Arena): ReturnType<typeof countRequests> {
  for (let before = await countRequests(arena);;) {
    await sleep(systemClock, QUIET_MS, arena.signal);
    arena.signal.throwIfAborted();
    const after = await countRequests(arena);
    if (after.byContender === before.byContender) return after;
    before = after;
  }
}

export async function settledMemory(arena: Arena, operator: ServerProcess): Promise<ReturnType<typeof memoryOf>> {
  memoryOf(operator);
  await untilQuiet(arena);
  await sleep(systemClock, SETTLE_MS, arena.signal);
  arena.signal.throwIfAborted();
  return memoryOf(operator);
}

async function rest(arena: Arena, { operator }: Fleet): Promise<Figures> {
  const before = await countRequests(arena);
  await settledMemory(arena, operator);
  const cpuBefore = cpuMs(operator);
  await sleep(systemClock, RESYNC_MS, arena.signal);
  const idleCpuPercent = (cpuMs(operator) - cpuBefore) / RESYNC_MS * 100;
  return { idleCpuPercent, restRequests: (await countRequests(arena)).byContender - before.byContender };
}

/** From sending a change to a Deployment's replicas until a watch shows them put back. */
async function timeRepairs(arena: Arena, { names }: Fleet): Promise<number[]> {
  const { client, signal } = arena;
  const deployments = await Lookout.on(arena, DEPLOYMENTS);
  const times: number[] = [];
  for (const name of names.slice(0, DRIFTS).map(deploymentOf)) {
    const start = performance.now();
    const { metadata } = await client.patch(DEPLOYMENTS, name, { spec: { replicas: REPLICAS + 3 } }, { signal });
    await deployments.until(
      [name.name],
      (live) => live!.metadata.generation! > metadata.generation! && getKey(live!.spec, "replicas") === REPLICAS,
    );
    times.push(performance.now() - start);
    await sleep(systemClock, BETWEEN_DRIFTS_MS, signal);
  }
  return times;
}

/** Twice: with nothing to do, to count its writes, and then with a CR that came while it was down. */
async function restart(arena: Arena, contender: Contender, { operator, lookout }: Fleet): Promise<Figures> {
  await untilQuiet(arena);
  await stop(operator);
  const before = await countRequests(arena);
  const idle = await contender.start(arena);
  await idle.untilReady();
  const restartWrites = (await untilQuiet(arena)).writes - before.writes;
  await stop(idle);

  // It is the last in any list.
  const name = "the-newest";
  await createWebsite(arena, name);
  const start = performance.now();
  await contender.start(arena);
  await lookout.until([name], hasStatus);
  return { restartWrites, restartMs: performance.now() - start };
}
