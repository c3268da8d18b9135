import type { Clock } from "../common/clock.ts";
import { asObject, jsonEqual } from "../common/json.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import { type Client, type ClusterServices, listObjects } from "../kube/client.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { Informer } from "./informer.ts";

export const LEASES = builtinResource("Lease");

/** A Lease as we last saw it. */
export interface ObservedLease {
  /** Undefined once it has been deleted. */
  readonly lease: KubeObject | undefined;
  /** Empty if it has been released. */
  readonly holder: string;
  readonly annotations: Readonly<Record<string, string>>;
  /** On our own clock: another machine's `renewTime` is never compared with it. */
  readonly expiresAt: number;
}

/** The Leases of one namespace, watched. */
export class Leases {
  readonly client: Client;
  readonly namespace: string;
  readonly #clock: Clock;
  readonly #informer: Informer;
  readonly #observed = new Map<string, ObservedLease>();

  constructor(options: ClusterServices & { namespace: string; onChange(): void }) {
    this.client = options.client;
    this.namespace = options.namespace;
    this.#clock = options.clock;
    this.#informer = new Informer({
      ...options,
      resource: LEASES,
      namespaces: [options.namespace],
      trim: (lease) => ({ ...lease, metadata: { ...lease.metadata, managedFields: undefined } }),
      onChange: (before, after) => {
        this.#note((after ?? before)!.metadata.name, after);
        options.onChange();
      },
      onState: options.onChange,
    });
  }

  get synced(): boolean {
    return this.#informer.synced;
  }

  get problem(): string | undefined {
    const { state } = this.#informer;
    return state.phase === "broken" ? `Cannot watch leases: ${state.error.message}` : undefined;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#informer.run(signal);
  }

  get(name: string): ObservedLease | undefined {
    return this.#observed.get(name);
  }

  all(): [name: string, ObservedLease][] {
    for (const [name, observed] of this.#observed) {
      if (!observed.lease && !this.isHeld(observed)) this.#observed.delete(name);
    }
    return [...this.#observed];
  }

  isHeld(observed: ObservedLease | undefined): boolean {
    return !!observed?.holder && this.#clock.now() < observed.expiresAt;
  }

  /** Takes the answer to a request, which may be ahead of the watch. */
  remember(lease: KubeObject): void {
    this.#note(lease.metadata.name, this.#informer.store.remember(lease));
  }

  /** Asks the server, for when the watch may be behind or broken. */
  async refresh(name: string, signal: AbortSignal): Promise<void> {
    const lease = await this.client.get(LEASES, { name, namespace: this.namespace }, { signal });
    if (lease) return this.remember(lease);
    const cached = this.#informer.store.get(keyOf({ name, namespace: this.namespace }));
    if (cached) this.#informer.store.forget(cached);
    this.#note(name, undefined);
  }

  async refreshAll(signal: AbortSignal): Promise<void> {
    const leases = listObjects(this.client, LEASES, { namespaces: [this.namespace], signal });
    for await (const lease of leases) this.remember(lease);
  }

  #note(name: string, lease: KubeObject | undefined): void {
    const known = this.#observed.get(name);
    if (!lease) {
      // A deleted Lease is held for one more duration: its holder may have just renewed it, and not know.
      if (known?.lease) this.#observed.set(name, { ...known, lease, expiresAt: this.#expiryOf(known.lease) });
      return;
    }
    const isUnchanged = known?.lease && jsonEqual(known.lease.spec, lease.spec);
    this.#observed.set(name, {
      lease,
      holder: String(asObject(lease.spec).holderIdentity ?? ""),
      annotations: lease.metadata.annotations ?? {},
      expiresAt: isUnchanged ? known.expiresAt : this.#expiryOf(lease),
    });
  }

  #expiryOf(lease: KubeObject): number {
    return this.#clock.now() + Number(asObject(lease.spec).leaseDurationSeconds ?? 0) * 1000;
  }
}
