import { checkServed, crdMismatchOf } from "../check/served.ts";
import { getPath, jsonEqual } from "../common/json.ts";
import type { Revision } from "../compile/revision.ts";
import type { ClusterStatus } from "../controller/services.ts";
import type { ConversionReport } from "../controller/view.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { crdsOf, withOnlyCrds } from "../crds/crds.ts";
import { checkCrds, installCrds, type InstallOptions } from "../crds/install-crds.ts";
import type { Rivals } from "../election/rivals.ts";
import { type Diagnostic, Diagnostics } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KatalogSnapshot } from "../load/katalog-reader.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { PolicyKeeper } from "../protection/keeper.ts";
import type { PermissionMonitor } from "../rbac/monitor.ts";
import type { Webhooks } from "../webhooks/webhooks.ts";
import { diffEntries, isUnchanged } from "./diff.ts";

export interface ClusterSetupOptions extends Pick<InstallOptions, "client" | "clock" | "log" | "instance"> {
  rivals: Rivals;
  webhooks: Webhooks;
  policies: PolicyKeeper;
  permissions: PermissionMonitor;
  /** Whether to install the CRDs at the start, and those that change at each reload. */
  installCrds?: boolean;
  /** Whether that takes over the CRDs that neither a Katalog nor Helm has claimed. */
  adoptCrds?: boolean;
  /** Runs before the CRDs are installed: at the start, and at each reload that changes something. */
  beforeInstall?(snapshot: KatalogSnapshot, context: InstallOptions): Promise<void>;
}

/** Keeps what controllers need in the cluster in step with the Katalog: its CRDs, webhooks and admission policies. */
export class ClusterSetup implements ClusterStatus {
  readonly webhooks: Webhooks;
  readonly permissions: PermissionMonitor;
  readonly schemaProblemOf = crdMismatchOf;
  readonly #options: ClusterSetupOptions;
  /** Those that are served. One that the Katalog drops stays, since its CRD's objects can't be read without it. */
  #conversions: readonly Conversion[] = [];
  /** The CRDs that are known to have been installed, by name. */
  readonly #installed = new Map<string, KubeObject>();

  constructor(options: ClusterSetupOptions) {
    this.#options = options;
    this.webhooks = options.webhooks;
    this.permissions = options.permissions;
  }

  /** Checks the entries against the cluster's schemas. Those that are the same in `running` can't fail a reload. */
  async errorsOf(next: KatalogSnapshot, signal: AbortSignal, running?: KatalogSnapshot): Promise<Diagnostic[]> {
    const { client, clock } = this.#options;
    const isNew = ({ entry }: Revision) => !running || !isUnchanged(entry.name, running, next);
    const diagnostics = new Diagnostics();
    await checkServed(next, { client, clock, signal }, diagnostics, isNew);
    return [...diagnostics.errors];
  }

  /** Opens the webhooks, and installs the CRDs and the admission policies. */
  async install(first: KatalogSnapshot, signal: AbortSignal): Promise<void> {
    const { policies, beforeInstall } = this.#options;
    const context = this.#contextFor(signal);
    await this.#serve(first, first.conversions, signal);
    if (!signal.aborted) await beforeInstall?.(first, context);
    if (!signal.aborted && this.#options.installCrds) {
      await installCrds(first.katalog, { ...context, isStarting: true });
      for (const crd of crdsOf(first.katalog)) this.#installed.set(crd.metadata.name, crd);
    }
    if (!signal.aborted) await policies.update(first.katalog.entries, signal);
    // A controller that wrote while its CRD converts by "None" would lose the other version's fields.
    await this.webhooks.untilPublished(signal);
  }

  /** Does the same for a reload. If it rejects, the webhooks still answer for `running`. */
  async update(running: KatalogSnapshot, next: KatalogSnapshot, signal: AbortSignal): Promise<void> {
    const { rivals, policies, beforeInstall } = this.#options;
    const crds = (this.#options.installCrds ? crdsOf(next.katalog) : [])
      .filter((crd) => !jsonEqual(crd, this.#installed.get(crd.metadata.name)));
    if (crds.length === 0 && next.katalog.admission === running.katalog.admission && !diffEntries(running, next)) {
      return;
    }
    const katalog = withOnlyCrds(next.katalog, crds.map(({ metadata }) => metadata.name));
    const context = this.#contextFor(signal);
    // The webhooks must learn a CRD's new versions before it is written. Checking first keeps a refused Katalog from them.
    await checkCrds(katalog, context);
    const before = this.#conversions;
    const leftOver = without(before, next.conversions).filter((conversion) => !setsOwnConversion(crds, conversion));
    try {
      rivals.requireNone(next.revisions);
      this.permissions.check(next);
      await beforeInstall?.(next, context);
      await this.#serve(next, [...next.conversions, ...leftOver], signal);
      for (const { metadata } of crds) this.#installed.delete(metadata.name);
      await installCrds(katalog, context);
      for (const crd of crds) this.#installed.set(crd.metadata.name, crd);
    } catch (error) {
      // A CRD that was written before the failure may already call a new conversion.
      const added = this.webhooks.isOpen ? without(this.#conversions, before) : [];
      await this.#serve(running, [...before, ...added], signal);
      throw error;
    }
    await policies.update(next.katalog.entries, signal);
    await this.webhooks.untilPublished(signal);
  }

  /** Names the conversions that are served, though `running` no longer declares them. */
  warningsFor(running: KatalogSnapshot): string[] {
    return without(this.#conversions, running.conversions).map((conversion) =>
      `The Katalog no longer converts ${groupKindOf(conversion)}, but its CRD may still call this runtime, ` +
      "so the last conversion is served until the CRD has one version"
    );
  }

  problemOf({ name }: Entry): string | undefined {
    return this.#options.policies.problemOf(name);
  }

  conversionOf(entry: Entry): ConversionReport | undefined {
    return this.webhooks.report(entry);
  }

  async close(): Promise<void> {
    this.permissions.stop();
    await Promise.all([this.webhooks.close(), this.#options.policies.close()]);
  }

  #contextFor(signal: AbortSignal): InstallOptions {
    const { client, clock, log, instance, webhooks, adoptCrds } = this.#options;
    return { client, clock, log, instance, signal, webhooks, adopts: adoptCrds };
  }

  async #serve(snapshot: KatalogSnapshot, conversions: Conversion[], signal: AbortSignal): Promise<void> {
    this.#conversions = conversions;
    const { revisions, katalog: { admission } } = snapshot;
    const leftOver = without(conversions, snapshot.conversions);
    await this.webhooks.update({ revisions, conversions, admission, leftOver }, signal);
  }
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
