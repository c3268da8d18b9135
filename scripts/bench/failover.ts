// Times a standby's takeover with the default Lease timings, and counts what it lists and writes meanwhile.
import { Command } from "commander";
import { sleep, systemClock } from "../../src/common/clock.ts";
import { UserError } from "../../src/common/errors.ts";
import { firstLeader } from "../chaos/faults.ts";
import { HOME } from "../chaos/model.ts";
import { Random } from "../chaos/random.ts";
import { type Rig, untilHealthy, withRig } from "../chaos/rig.ts";
import { allHold, settle } from "../chaos/settle.ts";
import { isForEntry } from "../chaos/verify-writers.ts";
import { Workload } from "../chaos/workload.ts";
import { readWrites } from "./support/audit-log.ts";
import { requestsServed } from "./support/metrics.ts";
import { resource } from "./support/resources.ts";
import { runScript, wholeNumber } from "./support/script.ts";
import type { ServerProcess } from "./support/server-process.ts";
import { describeMachine, percentile, sum } from "./support/statistics.ts";
import { until } from "./support/until.ts";

const CASES = [
  { label: "Clean exit", stop: "SIGTERM", targetMs: 1000 },
  { label: "Kill", stop: "SIGKILL", targetMs: 16_000 },
] as const;
const QUIET_MS = 2000;

interface Takeover {
  ms: number;
  lists: number;
  leaseLists: number;
  writes: number;
}

const { crs, rounds } = new Command("deno task bench:failover")
  .option("--crs <number>", "how many converged CRs there are", wholeNumber(2, 10_000), 300)
  .option("--rounds <number>", "takeovers of each sort", wholeNumber(1, 100), 5)
  .parse().opts<{ crs: number; rounds: number }>();

async function reconcilesOf(ork: ServerProcess): Promise<number> {
  const report: { crds: { totalReconciles: number }[] } = JSON.parse(await ork.read("/katalog"));
  return sum(report.crds.map(({ totalReconciles }) => totalReconciles));
}

function listsOf(ork: ServerProcess): Promise<number> {
  return ork.metric("orkestra_api_requests_total", { verb: "list" });
}

/** A new leader lists the Leases to rule out an overlapping one. Only the server counts lists by resource. */
function leaseListsOf({ plane }: Rig): Promise<number> {
  return requestsServed(plane, { verb: "LIST", resource: "leases" });
}

/** A kill just after a renewal leaves the standby the longest wait. */
async function nextRenewal({ client }: Rig, signal: AbortSignal): Promise<void> {
  async function version(): Promise<string | undefined> {
    const lease = await client.get(resource("coordination.k8s.io", "Lease"), {
      name: "orkestra-chaos",
      namespace: HOME,
    });
    return lease?.metadata.resourceVersion;
  }
  const last = await version();
  await until("a renewal", async () => await version() !== last, { intervalMs: 20, signal });
}

async function takeOver(rig: Rig, stop: "SIGTERM" | "SIGKILL", signal: AbortSignal): Promise<Takeover> {
  const leader = await until("a leader", () => firstLeader(rig.replicas), { signal });
  const standby = rig.replicas.find((replica) => replica !== leader)!;
  const ork = standby.process!;
  const listsBefore = await listsOf(ork);
  const leaseListsBefore = await leaseListsOf(rig);
  if (listsBefore === 0) throw new UserError("Cannot count lists: the standby reports none for filling its caches");
  if (await reconcilesOf(ork) > 0) throw new UserError("The standby reconciled before the leader was stopped");
  await nextRenewal(rig, signal);

  const stoppedAt = Date.now();
  const stopping = leader.stop(stop);
  await until("the first reconcile", () => reconcilesOf(ork), { intervalMs: 20, signal });
  const ms = Date.now() - stoppedAt;
  await until("a reconcile of every CR", async () => await reconcilesOf(ork) >= crs, { signal });
  await Promise.all([stopping, sleep(systemClock, QUIET_MS, signal)]);
  const lists = await listsOf(ork) - listsBefore;
  const leaseLists = await leaseListsOf(rig) - leaseListsBefore;
  const writes = (await readWrites(rig.plane.auditLog!))
    .filter(({ user, resource, start }) => user === standby.name && resource !== "leases" && start >= stoppedAt);

  await leader.start();
  await untilHealthy(leader, signal);
  return { ms, lists, leaseLists, writes: writes.length };
}

async function converge(rig: Rig, signal: AbortSignal): Promise<void> {
  const workload = new Workload(rig.client, new Random(1, "workload"), signal);
  // No Jobs, whose expiry would be news to write about.
  await workload.populate(crs, ["site", "vault"]);
  const { verdicts, objects } = await settle(rig, workload.model, signal);
  if (!allHold(verdicts)) throw new UserError(`The CRs did not converge: ${Object.values(verdicts).flat()[0]}`);
  await until("the writes to end", async () => {
    const writes = await readWrites(rig.plane.auditLog!);
    const last = writes.findLast((write) => isForEntry(write) || write.resource === "deployments");
    return Date.now() - last!.end > QUIET_MS;
  }, { intervalMs: 1000, signal });
  console.log(`${crs} CRs with ${objects - crs} children`);
}

await runScript((signal) =>
  withRig({ replicas: 2, args: [], signal }, async (rig) => {
    await converge(rig, signal);
    let passed = true;
    for (const { label, stop, targetMs } of CASES) {
      const takeovers: Takeover[] = [];
      while (takeovers.length < rounds) takeovers.push(await takeOver(rig, stop, signal));
      const times = takeovers.map(({ ms }) => ms);
      const lists = sum(takeovers.map(({ lists }) => lists));
      const leaseLists = sum(takeovers.map(({ leaseLists }) => leaseLists));
      const writes = sum(takeovers.map(({ writes }) => writes));
      console.log(
        `${label}, ${rounds} rounds: median ${percentile(times, 50)} ms, slowest ${percentile(times, 100)} ms ` +
          `(target ${targetMs} ms), ${lists} lists (${leaseLists} of Leases), ${writes} writes`,
      );
      passed &&= percentile(times, 100) <= targetMs && lists === leaseLists && writes === 0;
    }
    console.log(describeMachine());
    return passed;
  })
);
