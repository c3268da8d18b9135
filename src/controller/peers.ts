// How the controllers of one manager depend on each other.
import type { Revision } from "../compile/revision.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Measured } from "./cr-metrics.ts";
import type { Health, OperatorView } from "./view.ts";

/** A controller, as the other controllers and the shared services see it. */
export interface Peer extends OperatorView {
  /** The newest. */
  readonly revision: Revision;
  /** As it was last served. It outlasts the CRD, so that metrics keep their labels. */
  readonly kind: KindInfo | undefined;
  /** The kind as it is served now: undefined if it isn't, and "unknown" until discovery has answered. */
  readonly served: KindInfo | "unknown" | undefined;
  readonly gvk: string;
  readonly isWorking: boolean;
  readonly holdsLease: boolean;
  health(): Health;
  measured(): Measured[];
  revisionFor(cr: KubeObject): Revision | undefined;
  /** Whether `revisionFor` can't answer yet. */
  isLoading(cr: KubeObject): boolean;
  /** Reconciles every CR again in full, whether or not it has changed. */
  requeueAll(priority?: "resync"): void;
  /** Resolves when the reconciles in flight have finished. */
  stop(): Promise<void>;
}

/** Why a controller must not start its workers yet. `peers` includes it. */
export function blockerOf(controller: Peer, peers: readonly Peer[]): string | undefined {
  const twins = peers.filter((other) => other.kind && other.gvk === controller.gvk);
  const twin = twins.find(({ isWorking }) => isWorking) ?? twins[0];
  if (twin && twin !== controller) return `The entry "${twin.name}" is for the same kind and version`;
  for (const { name, condition } of controller.revision.entry.dependsOn) {
    const dependency = peers.find((other) => other.name === name);
    const isMet = condition === "started" ? dependency?.isWorking : dependency?.health().state === "healthy";
    if (!isMet) return `It depends on "${name}", which is not ${condition} yet`;
  }
  return undefined;
}

/** A controller that writes for the objects of a `group/Kind`. */
export function writerOf(groupKind: string, peers: readonly Peer[]): Peer | undefined {
  return peers.find(({ revision, kind }) => revision.manages && kind && groupKindOf(kind.resource) === groupKind);
}

/** Stops each after those that depend on it, so a slow one delays only its own dependencies. */
export async function stopInOrder(peers: readonly Peer[]): Promise<void> {
  const stopped = new Map<Peer, Promise<void>>();
  for (const peer of peers.toReversed()) {
    const dependents = peers.filter(({ revision }) => revision.entry.dependsOn.some(({ name }) => name === peer.name));
    stopped.set(peer, Promise.all(dependents.map((other) => stopped.get(other))).then(() => peer.stop()));
  }
  await Promise.all(stopped.values());
}
