// Takes the CRDs, the webhooks, the admission policies and the operators from one version of a Katalog to the next.
import { getPath, jsonEqual } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { crdsOf, withOnlyCrds } from "../crds/crds.ts";
import { checkCrds, installCrds } from "../crds/install-crds.ts";
import type { Katalog } from "../katalog/katalog.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Runtime } from "./runtime.ts";
import type { Hosting } from "./host.ts";
import type { Version } from "../load/katalog-reader.ts";

export interface RolloutOptions {
  runtime: Runtime;
  log: Logger;
  instance: string;
  installsCrds: boolean;
  adoptsCrds?: boolean;
  /** Runs once a version is known to be good, and before its operators start. */
  beforeSwitch?(version: Version, hosting: Hosting): Promise<void>;
}

/** Entries' names. */
export type Difference = Record<"added" | "restarted" | "removed", string[]>;

export class Rollout {
  readonly #options: RolloutOptions;
  #running: Version;
  #conversions: readonly Conversion[];
  /** The CRDs that are known to have been installed, by name. */
  readonly #installed: Map<string, KubeObject>;

  constructor(first: Version, options: RolloutOptions) {
    this.#options = options;
    this.#running = first;
    this.#conversions = first.conversions;
    this.#installed = new Map(crdsOf(first.katalog).map((crd) => [crd.metadata.name, crd]));
  }

  get running(): Version {
    return this.#running;
  }

  /** Readies the cluster and the webhooks. If it rejects, the running version is still served. */
  async prepare(next: Version, hosting: Hosting): Promise<void> {
    const { webhooks, connection: { client }, clock, signal } = hosting;
    const { log, instance, adoptsCrds, beforeSwitch } = this.#options;
    const katalog = this.#withChangedCrds(next.katalog);
    const crds = crdsOf(katalog);
    const keepsAdmission = next.katalog.admission === this.#running.katalog.admission;
    if (crds.length === 0 && keepsAdmission && isEmpty(this.#differenceTo(next))) return;
    const install = { client, clock, log, instance, signal, webhooks, adopts: adoptsCrds };
    // The webhooks must know a CRD's new versions before it has them, yet never answer for a Katalog that is refused.
    await checkCrds(katalog, install);
    const before = this.#conversions;
    const leftOver = without(before, next.conversions).filter((conversion) => !setsOwnConversion(crds, conversion));
    try {
      await beforeSwitch?.(next, hosting);
      await this.#serve(next, [...next.conversions, ...leftOver], hosting);
      for (const { metadata } of crds) this.#installed.delete(metadata.name);
      await installCrds(katalog, install);
      for (const crd of crds) this.#installed.set(crd.metadata.name, crd);
    } catch (error) {
      // A CRD may point here by now.
      const added = webhooks.isOpen ? without(this.#conversions, before) : [];
      await this.#serve(this.#running, [...before, ...added], hosting);
      throw error;
    }
    await hosting.policies.update(next.katalog.entries, signal);
    await webhooks.untilPublished(signal);
  }

  /** Restarts the operators that differ, and says which. Undefined if none does. */
  async switchTo(next: Version): Promise<Difference | undefined> {
    const difference = this.#differenceTo(next);
    const { fingerprints } = this.#running;
    this.#running = next;
    if (isEmpty(difference)) return undefined;
    await this.#options.runtime.update(
      next.revisions,
      (name) => fingerprints.get(name) === next.fingerprints.get(name),
    );
    return difference;
  }

  /** The conversions that the running version no longer declares. Without them, their CRDs' objects can't be read. */
  get leftOver(): Conversion[] {
    return without(this.#conversions, this.#running.conversions);
  }

  async #serve(version: Version, conversions: Conversion[], { webhooks, signal }: Hosting): Promise<void> {
    this.#conversions = conversions;
    const { revisions, katalog: { admission } } = version;
    await webhooks.update(
      { revisions, conversions, admission, leftOver: without(conversions, version.conversions) },
      signal,
    );
  }

  #withChangedCrds(katalog: Katalog): Katalog {
    const changed = (this.#options.installsCrds ? crdsOf(katalog) : [])
      .filter((crd) => !jsonEqual(crd, this.#installed.get(crd.metadata.name))).map(({ metadata }) => metadata.name);
    return withOnlyCrds(katalog, changed);
  }

  #differenceTo({ fingerprints: after }: Version): Difference {
    const before = this.#running.fingerprints;
    return {
      added: [...after.keys()].filter((name) => !before.has(name)),
      restarted: [...after.keys()].filter((name) => before.has(name) && before.get(name) !== after.get(name)),
      removed: [...before.keys()].filter((name) => !after.has(name)),
    };
  }
}

function isEmpty(difference: Difference): boolean {
  return Object.values(difference).every((names) => names.length === 0);
}

function without(conversions: readonly Conversion[], others: readonly Conversion[]): Conversion[] {
  return conversions.filter((conversion) => !others.some((other) => groupKindOf(other) === groupKindOf(conversion)));
}

/** Whether one of the CRDs is of this kind, and says itself how it is to be converted. */
function setsOwnConversion(crds: readonly KubeObject[], { group, kind }: Conversion): boolean {
  return crds.some(({ spec }) =>
    getPath(spec, ["group"]) === group && getPath(spec, ["names", "kind"]) === kind && getPath(spec, ["conversion"])
  );
}
