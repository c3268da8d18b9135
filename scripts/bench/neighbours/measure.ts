// Times healthy CRs before and during one case of trouble, under default settings and with leader election.
import { fileURLToPath } from "node:url";
import { sleep, systemClock } from "../../../src/common/clock.ts";
import { getKey } from "../../../src/common/json.ts";
import type { ApiResource, KubeObject } from "../../../src/kube/objects.ts";
import { conditionOf } from "../../../src/metadata/conditions.ts";
import { readWrites } from "../support/audit-log.ts";
import { resource } from "../support/resources.ts";
import type { ServerProcess } from "../support/server-process.ts";
import { ACCOUNT, type Arena, installCrd, NAMESPACE } from "../versus/arena.ts";
import type { Orkestra } from "../versus/contenders.ts";
import { familyCpuMs, familyMb, memoryOf } from "../versus/usage.ts";
import { createWebsite as createCr, hasStatus, inParallel, isReady, Lookout, namesOf } from "../versus/websites.ts";
import { type Case, PLAIN_SPEC } from "./cases.ts";
import { type Result, withMissedSamples } from "./report.ts";

const KATALOG = fileURLToPath(new URL("katalog.yaml", import.meta.url));
const GROUP = "bench.orkestra.io";
const HEALTHY = "healthy";
const TROUBLE = "trouble";

const SAMPLE_EVERY_MS = 100;
const MEMORY_EVERY_MS = 50;
const WARM_UP_MS = 2000;
const USUAL_MS = 5000;
const REST_MS = 4000;
/** Past every target. A sample that is given up counts as this long. */
const LONGEST_SAMPLE_MS = 65_000;

export async function measureCase(arena: Arena, orkestra: Orkestra, trouble: Case): Promise<Result> {
  await Promise.all(["Bystander", "Template", "Hook"].map((kind) => installCrd(arena, crdOf(resource(GROUP, kind)))));
  const operator = await orkestra.run(arena, [`--file=${KATALOG}`, "--leader-elect"]);
  await operator.untilReady();
  const kind = resource(GROUP, trouble.kind);
  const edits = await Promise.all([healthyCr(arena, resource(GROUP, "Bystander")), healthyCr(arena, kind)]);
  const sampleEdits = (ms: number) => Promise.all(edits.map((edit) => sample(arena, ms, edit)));
  await sampleEdits(WARM_UP_MS);
  const usual = await sampleEdits(USUAL_MS);

  const names = namesOf(trouble.specs.length, TROUBLE);
  const [beganAt, ms] = [Date.now(), trouble.seconds * 1000];
  const ending = new AbortController();
  const during = { ...arena, signal: AbortSignal.any([arena.signal, ending.signal]) };
  const [troubled, healthzMs, sampledMb] = await Promise.all([
    sampleEdits(ms).finally(() => ending.abort()),
    sample(arena, ms, () => operator.read("/healthz")),
    peakMemory(operator, during.signal),
    makeTrouble(arena, { kind, names, trouble }, during.signal),
  ]);
  return {
    otherEntry: { usual: usual[0]!, troubled: troubled[0]! },
    sameEntry: { usual: usual[1]!, troubled: troubled[1]! },
    healthzMs,
    messages: await messagesOn(arena, kind, names),
    writesPerMinute: await countWrites(arena, beganAt, ms) / ms * 60_000,
    restCpuPercent: trouble.rests ? await cpuAtRest(arena, operator, kind, names) : undefined,
    peakMb: Math.max(sampledMb, familyMb(operator), memoryOf(operator).peak),
    leasesLost: await operator.metric("orkestra_leadership_changes_total", { change: "lost" }),
  };
}

function crdOf({ group, version, kind, plural }: ApiResource): KubeObject {
  const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: anything, status: anything } } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
  };
}

/** Creates it, and gives a function that edits it and waits until it is Ready again, with its child updated. */
async function healthyCr(arena: Arena, kind: ApiResource): Promise<() => Promise<void>> {
  const { client, signal } = arena;
  const lookout = await Lookout.on(arena, kind, `metadata.name=${HEALTHY}`);
  await createCr(arena, HEALTHY, { kind, spec: PLAIN_SPEC });
  await lookout.until([HEALTHY], isReady);
  let edit = 0;
  return async () => {
    const name = { name: HEALTHY, namespace: NAMESPACE };
    const { metadata: { generation } } = await client.patch(kind, name, { spec: { edit: ++edit } }, { signal });
    const isServed = (cr: KubeObject | undefined) =>
      cr?.metadata.generation === generation && hasStatus(cr) && isReady(cr);
    await lookout.until([HEALTHY], isServed, LONGEST_SAMPLE_MS);
  };
}

/** Times `action` over and over for `ms`. One that fails counts as the longest. */
async function sample({ signal }: Arena, ms: number, action: () => Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  for (const end = performance.now() + ms; performance.now() < end;) {
    const start = performance.now();
    const isDone = await action().then(() => true, () => false);
    signal.throwIfAborted();
    const took = performance.now() - start;
    times.push(isDone ? took : LONGEST_SAMPLE_MS);
    // Uneven gaps, so that the samples can't fall into step with each other or with the trouble.
    await sleep(systemClock, SAMPLE_EVERY_MS * (0.5 + systemClock.random()) - took, signal);
  }
  return withMissedSamples(times, SAMPLE_EVERY_MS);
}

async function makeTrouble(
  arena: Arena,
  { kind, names, trouble }: { kind: ApiResource; names: readonly string[]; trouble: Case },
  ending: AbortSignal,
): Promise<void> {
  await inParallel(
    [...names.entries()],
    ([index, name]) => createCr(arena, name, { kind, spec: { ...PLAIN_SPEC, ...trouble.specs[index] } }),
  );
  for (let edit = 1; trouble.editEveryMs; edit++) {
    await sleep(systemClock, trouble.editEveryMs, ending);
    if (ending.aborted) return;
    await arena.client.patch(kind, { name: names[edit % names.length]!, namespace: NAMESPACE }, { spec: { edit } });
  }
}

async function peakMemory(operator: ServerProcess, ending: AbortSignal): Promise<number> {
  let peak = 0;
  while (!ending.aborted) {
    peak = Math.max(peak, familyMb(operator));
    await sleep(systemClock, MEMORY_EVERY_MS, ending);
  }
  return peak;
}

async function messagesOn({ client, signal }: Arena, kind: ApiResource, names: readonly string[]): Promise<string[]> {
  const { items } = await client.list(kind, { namespace: NAMESPACE, signal });
  return items.filter(({ metadata }) => names.includes(metadata.name)).flatMap((cr) => conditionOf(cr, "Ready") ?? [])
    .map((condition) => String(getKey(condition, "message")));
}

async function countWrites({ plane }: Arena, from: number, ms: number): Promise<number> {
  return (await readWrites(plane.auditLog!)).filter(({ user, name, resource, subresource, start }) =>
    user === ACCOUNT && name.startsWith(TROUBLE) && (resource === "events" || subresource === "status") &&
    start < from + ms
  ).length;
}

async function cpuAtRest(
  { client, signal }: Arena,
  operator: ServerProcess,
  kind: ApiResource,
  names: readonly string[],
): Promise<number> {
  const mended = [{ op: "replace", path: "/spec", value: PLAIN_SPEC }];
  await inParallel(names, (name) => client.patch(kind, { name, namespace: NAMESPACE }, mended, { type: "json" }));
  await sleep(systemClock, REST_MS, signal);
  const before = familyCpuMs(operator);
  await sleep(systemClock, REST_MS, signal);
  return (familyCpuMs(operator) - before) / REST_MS * 100;
}
