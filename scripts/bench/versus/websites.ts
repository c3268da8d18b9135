// Makes Websites, and follows how they stand.
import { sleep, systemClock } from "../../../src/common/clock.ts";
import { UserError } from "../../../src/common/errors.ts";
import { getKey, type JsonObject } from "../../../src/common/json.ts";
import { silentLogger } from "../../../src/common/logger.ts";
import { mapPooled } from "../../../src/common/pool.ts";
import { Informer } from "../../../src/engine/informer.ts";
import { listPages } from "../../../src/kube/client.ts";
import { type ApiResource, apiVersionOf, type KubeObject, type ObjectName } from "../../../src/kube/objects.ts";
import { conditionOf, hasCondition } from "../../../src/metadata/conditions.ts";
import { resource } from "../support/resources.ts";
import { until } from "../support/until.ts";
import { type Arena, NAMESPACE } from "./arena.ts";

export const GROUP = "demo.orkestra.io";
export const WEBSITES: ApiResource = { ...resource(GROUP, "Website"), version: "v1alpha1" };
export const DEPLOYMENTS = resource("apps", "Deployment");
export const SERVICES = resource("", "Service");
export const REPLICAS = 2;
export const SPEC = { image: "nginx:1.27", replicas: REPLICAS, port: 8080 };

export const REQUESTS_AT_ONCE = 8;
const LONGEST_WAIT_MS = 15 * 60_000;

export function namesOf(count: number, prefix = "site"): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
}

export function deploymentOf(name: string): ObjectName {
  return { name: `${name}-deployment`, namespace: NAMESPACE };
}

export async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  await mapPooled(items, REQUESTS_AT_ONCE, work);
}

export function createWebsite(
  { client, signal }: Arena,
  name: string,
  { kind = WEBSITES, spec = SPEC }: { kind?: ApiResource; spec?: JsonObject } = {},
): Promise<KubeObject> {
  const metadata = { name, namespace: NAMESPACE };
  return client.create(kind, { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata, spec }, { signal });
}

/** Writes the status that the Deployment controller would, once the pods are up. */
export function rollOut({ client, signal }: Arena, name: string, observedGeneration = 1): Promise<KubeObject> {
  const at = new Date().toISOString().replace(/\.\d+/, "");
  const condition = (type: string, reason: string, message: string) => (
    { type, status: "True", reason, message, lastUpdateTime: at, lastTransitionTime: at }
  );
  const status = {
    observedGeneration,
    replicas: REPLICAS,
    updatedReplicas: REPLICAS,
    readyReplicas: REPLICAS,
    availableReplicas: REPLICAS,
    conditions: [
      condition("Available", "MinimumReplicasAvailable", "Deployment has minimum availability."),
      condition("Progressing", "NewReplicaSetAvailable", `ReplicaSet "${name}-5d9c7b8f6" has successfully progressed.`),
    ],
  };
  const options = { subresource: "status", fieldManager: "kube-controller-manager", signal };
  return client.patch(DEPLOYMENTS, deploymentOf(name), { status }, options);
}

/** A contender that wrote a status without making the children would otherwise win. */
export async function checkChildren({ client, signal }: Arena, expected: number): Promise<void> {
  for (const kind of [DEPLOYMENTS, SERVICES]) {
    let found = 0;
    for await (const { items } of listPages(client, kind, { namespace: NAMESPACE, signal })) {
      found += items.filter(({ metadata }) => metadata.ownerReferences?.[0]?.controller).length;
    }
    if (found !== expected) throw new UserError(`There are ${found} owned ${kind.plural}, and should be ${expected}`);
  }
}

/** A watch on one kind, for waiting on its objects without polling. */
export class Lookout {
  readonly #signal: AbortSignal;
  readonly #informer: Informer;
  readonly #listeners = new Set<(name: string) => void>();

  private constructor({ client, signal }: Arena, kind: ApiResource, fieldSelector?: string) {
    this.#signal = signal;
    this.#informer = new Informer({
      client,
      resource: kind,
      fieldSelector,
      clock: systemClock,
      log: silentLogger,
      trim: (object) => ({ ...object, metadata: { ...object.metadata, managedFields: undefined } }),
      onChange: (before, after) => this.#listeners.forEach((listener) => listener((after ?? before)!.metadata.name)),
    });
    void this.#informer.run(signal);
  }

  static async on(arena: Arena, kind: ApiResource = WEBSITES, fieldSelector?: string): Promise<Lookout> {
    const lookout = new Lookout(arena, kind, fieldSelector);
    await until(`the ${kind.plural}`, () => lookout.#informer.state.phase === "watching", { signal: arena.signal });
    return lookout;
  }

  /** Resolves once each object has been seen to pass the test. */
  async until(
    names: readonly string[],
    test: (object: KubeObject | undefined) => boolean,
    timeoutMs = LONGEST_WAIT_MS,
  ): Promise<void> {
    const waiting = new Set(names);
    const done = new AbortController();
    const look = (name: string) => {
      if (waiting.has(name) && test(this.#informer.store.get(`${NAMESPACE}/${name}`))) waiting.delete(name);
      if (waiting.size === 0) done.abort();
    };
    this.#listeners.add(look);
    names.forEach(look);
    await sleep(systemClock, timeoutMs, AbortSignal.any([done.signal, this.#signal]));
    this.#listeners.delete(look);
    this.#signal.throwIfAborted();
    if (waiting.size > 0) {
      throw new UserError(`Gave up waiting for ${waiting.size} objects, such as ${[...waiting][0]}`);
    }
  }
}

export function hasStatus(cr: KubeObject | undefined): boolean {
  return !!conditionOf(cr, "Ready") && getKey(cr?.status, "observedGeneration") === cr?.metadata.generation;
}

export function isReady(cr: KubeObject | undefined): boolean {
  return hasCondition(cr, "Ready");
}

export interface Population {
  lookout: Lookout;
  names: readonly string[];
  kind?: ApiResource;
  spec?: JsonObject;
}

/** Creates the CRs, and gives the seconds until each has its status. */
export async function populate(arena: Arena, { lookout, names, ...shape }: Population): Promise<number> {
  const start = performance.now();
  await Promise.all([inParallel(names, (name) => createWebsite(arena, name, shape)), lookout.until(names, hasStatus)]);
  return (performance.now() - start) / 1000;
}

export async function makeReady(arena: Arena, { lookout, names }: Population): Promise<void> {
  await Promise.all([inParallel(names, (name) => rollOut(arena, name)), lookout.until(names, isReady)]);
}
