import { messageOf } from "../common/errors.ts";
import type { Revision } from "../compile/revision.ts";
import type { HookRunner } from "../hooks/runner.ts";
import { ApiError, ConnectionError } from "../kube/errors.ts";
import { revisionIn, type RolloutState, type StoredRevision } from "../metadata/rollout.ts";
import type { LiveRevision } from "../reconcile/context.ts";
import { revisionsInUse } from "./history.ts";
import { type Definition, hookDigestOf, revisionIdOf } from "./revision-format.ts";

export interface Serving extends LiveRevision, Definition {
  readonly hookDigest: string;
}

export type StartHooks = (definition: Definition) => HookRunner | undefined;

/** An entry that is given hooks from outside manages its objects too. */
export function serving(definition: Definition, startHooks: StartHooks, id?: string): Serving {
  const { revision, modules } = definition;
  const hooks = startHooks(definition);
  return {
    id: id ?? revisionIdOf(revision, modules),
    revision: hooks ? { ...revision, manages: true } : revision,
    modules,
    hooks,
    hookDigest: hookDigestOf(definition),
  };
}

interface Options {
  own: Serving;
  load(stored: StoredRevision, signal: AbortSignal): Promise<Serving>;
  /** Gets all that are loaded now, and those that have just been dropped, whose hooks it must close. */
  onChange(all: Serving[], dropped: Serving[]): void;
}

/** The revisions that serve one kind's CRs: the Katalog's own, and those that were loaded from the cluster. */
export class LiveRevisions {
  readonly #options: Options;
  readonly #loaded = new Map<string, Serving>();
  readonly #pinned = new WeakMap<Serving, { under: Serving; variant: Serving }>();
  /** Why each can't be loaded, by id. */
  #faults = new Map<string, string>();

  constructor(options: Options) {
    this.#options = options;
  }

  get(id: string): Serving | undefined {
    return id === this.#options.own.id ? this.#options.own : this.#loaded.get(id);
  }

  get all(): Serving[] {
    return [this.#options.own, ...this.#loaded.values()];
  }

  get faults(): ReadonlyMap<string, string> {
    return this.#faults;
  }

  /** The id, if that revision is loaded or may yet be. */
  kept(state: RolloutState, id: string | undefined): string | undefined {
    const isStored = state.revisions.some((revision) => revision.id === id && revision.contents);
    return id && (this.get(id) || (isStored && !this.#faults.has(id))) && revisionIn(state, id) ? id : undefined;
  }

  /** A pin is up to the CR's author, so it must not be a way round the rules and the namespaces of `stable`. */
  pinned(live: Serving, stable: Serving): Serving {
    const known = this.#pinned.get(live);
    if (known?.under === stable) return known.variant;
    const { entry: { allowedNamespaces, restrictedNamespaces, offered }, gates, isGated } = stable.revision;
    const revision: Revision = {
      ...live.revision,
      entry: { ...live.revision.entry, allowedNamespaces, restrictedNamespaces, offered },
      gates: [
        ...live.revision.gates.filter(({ entry }) => !gates.some(({ entry: { name } }) => name === entry.name)),
        ...gates,
      ],
      isGated: live.revision.isGated || isGated,
    };
    this.#pinned.set(live, { under: stable, variant: { ...live, revision } });
    return this.pinned(live, stable);
  }

  /** Loads what `state` needs, and drops the rest. Those that have failed are tried again only with `retries`. */
  async follow(state: RolloutState, signal: AbortSignal, retries = false): Promise<void> {
    const wanted = revisionsInUse(state);
    const faults = new Map([...this.#faults].filter(([id]) => wanted.has(id) && !retries));
    for (const id of wanted) {
      if (this.get(id) || faults.has(id)) continue;
      try {
        this.#loaded.set(id, await this.#options.load(revisionIn(state, id), signal));
        this.#options.onChange(this.all, []);
      } catch (error) {
        if (signal.aborted || isTransient(error)) throw error;
        faults.set(id, messageOf(error));
      }
    }
    this.#faults = faults;
    this.keepOnly(wanted);
  }

  keepOnly(ids: ReadonlySet<string>): void {
    const dropped = [...this.#loaded.values()].filter(({ id }) => !ids.has(id));
    for (const { id } of dropped) this.#loaded.delete(id);
    if (dropped.length > 0) this.#options.onChange(this.all, dropped);
  }
}

export function isTransient(error: unknown): boolean {
  return error instanceof ApiError ? error.code !== 403 : error instanceof ConnectionError;
}
