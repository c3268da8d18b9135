// Looks after the keys that the cache no longer has a CR for: it has gone, or has left the selection.
import type { Outcome } from "../engine/workers.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import type { Context } from "./context.ts";
import type { KatalogClaims } from "./katalog-claims.ts";
import { release, sweep } from "./sweep.ts";

/** No watch shows a paused CR that has left the selection, so its resuming has to be polled for. */
const LONGEST_RECHECK_MS = 30_000;

export class Departures {
  readonly #context: Context;
  readonly #claims: KatalogClaims;
  /** CRs that have left the cache with our finalizer on, and may merely have left the selection. */
  readonly #departed = new Set<string>();
  /** CRs that exist outside the selection, so that a change to one of their children costs no request. */
  readonly #unselected = new Set<string>();

  constructor(context: Context, claims: KatalogClaims) {
    this.#context = context;
    this.#claims = claims;
  }

  /** Returns whether the CR has to be released, should it still exist. */
  note(cr: KubeObject): boolean {
    const { manages, entry } = this.#context.revision;
    const needsRelease = this.#isSelective && manages && this.#claims.isHeld(cr, entry.finalizers);
    if (needsRelease) this.#departed.add(keyOf(cr.metadata));
    return needsRelease;
  }

  /** For when the watch has shown the key. */
  forget(key: string): void {
    this.#departed.delete(key);
    this.#unselected.delete(key);
  }

  async reconcile(key: string, signal: AbortSignal, mayWrite: boolean): Promise<Outcome> {
    const context = this.#context;
    const isDeparted = this.#departed.delete(key);
    try {
      if (isDeparted && mayWrite && await release(context, key, this.#claims, signal) === "paused") {
        this.#departed.add(key);
        return {
          result: "requeue",
          afterMs: Math.min(context.revision.entry.resyncMs || Infinity, LONGEST_RECHECK_MS),
        };
      }
      const maySweep = mayWrite && !this.#claims.first;
      const exists = maySweep && await sweep(context, key, this.#unselected.has(key), signal);
      if (exists && this.#isSelective) this.#unselected.add(key);
      else this.#unselected.delete(key);
      return { result: "done" };
    } catch (error) {
      if (isDeparted) this.#departed.add(key);
      throw error;
    }
  }

  get #isSelective(): boolean {
    const { labelSelector, fieldSelector } = this.#context.revision.entry;
    return !!(labelSelector || fieldSelector);
  }
}
