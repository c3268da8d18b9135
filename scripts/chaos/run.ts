import { sleep, systemClock } from "../../src/common/clock.ts";
import { formatDuration } from "../../src/common/duration.ts";
import type { Client } from "../../src/kube/client.ts";
import { hasCondition } from "../../src/metadata/conditions.ts";
import { readWrites } from "../bench/support/audit-log.ts";
import { describeMachine } from "../bench/support/statistics.ts";
import { until } from "../bench/support/until.ts";
import { FIRST_EDITION, katalogOf } from "./editions.ts";
import { Faults, LEASE_ARGUMENTS } from "./faults.ts";
import { CR_KINDS, idOf, ONCE_KINDS } from "./model.ts";
import { Random } from "./random.ts";
import { Releases } from "./releases.ts";
import { listObjects, type Rig, withRig } from "./rig.ts";
import { allHold, settle, type Verdicts } from "./settle.ts";
import { fingerprintOf, madeTwice } from "./verify-objects.ts";
import { checkRollouts } from "./verify-rollouts.ts";
import { checkWriters } from "./verify-writers.ts";
import { Workload } from "./workload.ts";

export interface ChaosOptions {
  seed: number;
  /** In milliseconds. */
  duration: number;
  crs: number;
  shard?: boolean;
}

const SIGHTING_INTERVAL_MS = 3000;
const MOST_SHOWN = 20;

/** Whether every invariant held. */
export function runChaos(options: ChaosOptions, signal: AbortSignal): Promise<boolean> {
  const { seed, duration, crs, shard } = options;
  console.log(`Seed ${seed}: ${crs} CRs, 3 replicas, ${shard ? "sharded" : "one leader"}, ${formatDuration(duration)}`);
  const args = [...LEASE_ARGUMENTS, ...shard ? ["--shard"] : []];
  return withRig({ replicas: 3, katalog: katalogOf(FIRST_EDITION), args, signal }, async (rig) => {
    const verdicts = await disturbAndJudge(rig, options, signal);
    for (const [invariant, violations] of Object.entries(verdicts)) {
      console.log(violations.length === 0 ? `ok      ${invariant}` : `FAILED  ${invariant} (${violations.length})`);
      for (const violation of violations.slice(0, MOST_SHOWN)) console.log(`        ${violation}`);
    }
    return allHold(verdicts);
  });
}

async function disturbAndJudge(
  rig: Rig,
  { seed, duration, crs }: ChaosOptions,
  signal: AbortSignal,
): Promise<Verdicts> {
  const workload = new Workload(rig.client, new Random(seed, "workload"), signal);
  const faults = new Faults(rig, new Random(seed, "faults"), signal);
  const releases = new Releases(rig, workload.model, new Random(seed, "releases"), signal);
  const sightings = new Map<string, Set<string>>();
  await workload.populate(crs);
  const areReady = async () =>
    (await listObjects(rig.client, Object.values(CR_KINDS))).every((cr) => hasCondition(cr, "Ready"));
  await until("the CRs to be Ready", areReady, { intervalMs: 1000, timeoutMs: 120_000 + 100 * crs, signal });

  const began = performance.now();
  const calm = new AbortController();
  const released = new AbortController();
  const report = (event: string) => console.log(`${since(began).padStart(8)}  ${event}`);
  await Promise.all([
    releases.run(duration, report).finally(() => released.abort()),
    ...[
      faults.run(released.signal, report),
      workload.churn(calm.signal),
      keepSighting(rig.client, sightings, calm.signal),
    ].map((work) => work.finally(() => calm.abort())),
  ]);
  console.log(`Faults in ${since(began)}: ${listed(faults.counts)}`);
  console.log(`Editions: ${listed(releases.counts)}`);
  console.log(`CRs: ${listed(workload.counts)}`);

  const ended = performance.now();
  const { verdicts, objects } = await settle(rig, workload.model, signal, releases.latest);
  console.log(
    `${allHold(verdicts) ? "Settled" : "Not settled"} after ${since(ended)}, with ${objects} CRs and children`,
  );
  await Promise.all(rig.replicas.map((replica) => replica.stop("SIGTERM")));
  await until("the once children", () => sight(rig.client, sightings), { signal });
  const writes = await readWrites(rig.plane.auditLog!);
  const { violations, ...counts } = checkWriters(writes, faults.outages);
  const { pastWave, wrongEdition, ...stamps } = checkRollouts(writes, releases.history, faults.outages);
  console.log(`Audit log: ${listed({ ...counts, ...stamps })}`);
  console.log(`Machine: ${describeMachine()}`);
  return {
    ...verdicts,
    "No bad edition got past its wave": pastWave,
    "Each CR was served by its own edition": wrongEdition,
    "Each rollout ended, and no CR went unserved": releases.failures,
    "No once child was made twice": madeTwice(writes, sightings),
    "No two replicas wrote for one entry at once": violations,
    "No replica crashed or failed to shut down": rig.replicas.flatMap(({ mishaps }) => mishaps),
  };
}

async function sight(client: Client, sightings: Map<string, Set<string>>): Promise<true> {
  for (const object of await listObjects(client, ONCE_KINDS)) {
    sightings.set(idOf(object), (sightings.get(idOf(object)) ?? new Set<string>()).add(fingerprintOf(object)));
  }
  return true;
}

async function keepSighting(client: Client, sightings: Map<string, Set<string>>, stop: AbortSignal): Promise<void> {
  while (!stop.aborted) {
    await until("the once children", () => stop.aborted || sight(client, sightings), { intervalMs: 1000 });
    await sleep(systemClock, SIGHTING_INTERVAL_MS, stop);
  }
}

function since(start: number): string {
  return `${((performance.now() - start) / 1000).toFixed(1)} s`;
}

function listed(counts: Record<string, number>): string {
  return Object.entries(counts).map(([name, count]) => `${name} ${count}`).join(", ");
}
