import { NotLoaded, whenLoaded } from "../../cache/not-loaded.ts";
import { messageOf } from "../../common/errors.ts";
import type { KindQuery } from "../../kube/builtin-kinds.ts";
import { Discovery } from "../../kube/discovery.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import type { World } from "../../render/world.ts";
import { findGuardedKinds, type GuardedKind, type GuardedKinds, guardOf } from "./guarded-kinds.ts";
import type { AdmissionOptions } from "./options.ts";

/** How long one review may spend on looking up its children's kinds. It is within the shortest webhook timeout. */
const LOOKUP_TIME_MS = 2000;

/** What admission knows of kinds. It is separate from the controllers' catalog, since standbys answer reviews too. */
export class Catalog {
  readonly #options: AdmissionOptions;
  #discovery: Discovery;
  #known: GuardedKinds | undefined;
  #loading: Promise<GuardedKinds> | undefined;

  constructor(options: AdmissionOptions) {
    this.#options = options;
    this.#discovery = new Discovery(options);
  }

  /** Reads every kind and schema afresh. */
  async refresh(): Promise<GuardedKinds> {
    await this.#loading;
    this.#discovery = new Discovery(this.#options);
    return await this.load();
  }

  /** Looks again for the kinds that were missing. */
  load(): Promise<GuardedKinds> {
    return this.#loading ??= this.#find().finally(() => this.#loading = undefined);
  }

  async #find(): Promise<GuardedKinds> {
    const found = await findGuardedKinds(this.#options.compiled(), { ...this.#options, discovery: this.#discovery });
    if (!this.#isCurrent(found)) return await this.#find();
    for (const { resource } of found.all) this.#options.registry.addAdmission(resource.kind);
    // After a failed lookup, keep the kinds that were known before rather than stop guarding them.
    const known = this.#known && this.#isCurrent(this.#known) ? this.#known : undefined;
    const hasGap = found.failure !== undefined && known && known.all.length > found.all.length;
    return this.#known = hasGap ? { ...found, all: known.all } : found;
  }

  #isCurrent({ compiled }: GuardedKinds): boolean {
    const { revisions, conversions } = this.#options.compiled();
    return isSameList(compiled.revisions, revisions) && isSameList(compiled.conversions, conversions);
  }

  /** Undefined if the Katalog has nothing for the object's kind. Throws if that can't be told. */
  async guardOf(object: KubeObject): Promise<GuardedKind | undefined> {
    const known = this.#known && this.#isCurrent(this.#known) ? this.#known : undefined;
    const guarded = known && guardOf(known, object);
    if (guarded || (known && !known.isWaiting)) return guarded;
    const loaded = await this.load();
    const found = guardOf(loaded, object);
    if (!found && loaded.failure !== undefined) {
      throw new Error(`Cannot look up the Katalog's kinds: ${messageOf(loaded.failure)}`, { cause: loaded.failure });
    }
    return found;
  }

  /** Runs `compute` until it has had every kind that it asks for. One that can't be looked up in time is missing. */
  async withKinds<T>(compute: (findKind: World["findKind"]) => T): Promise<T> {
    const answers = new Map<string, KindInfo | undefined>();
    const lookups = AbortSignal.timeout(LOOKUP_TIME_MS);
    const discovery = this.#discovery;
    function findKind(query: KindQuery): KindInfo | undefined {
      const key = JSON.stringify(query);
      if (answers.has(key) || lookups.aborted) return answers.get(key);
      throw new NotLoaded(async () => answers.set(key, await discovery.find(query, lookups).catch(() => undefined)));
    }
    return await whenLoaded(() => compute(findKind), new AbortController().signal);
  }
}

function isSameList<T>(a: readonly T[], b: readonly T[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index]);
}
