// Finds what running a Katalog would do to a cluster, and does none of it.
import { trimOwnership } from "../../cache/trim.ts";
import { WatchPool } from "../../cache/watch-pool.ts";
import type { Clock } from "../../common/clock.ts";
import { asObject } from "../../common/json.ts";
import { silentLogger as log } from "../../common/logger.ts";
import { mapPooled } from "../../common/pool.ts";
import type { Revision } from "../../compile/revision.ts";
import { chooseWriter } from "../../compile/writer.ts";
import { schemasOf } from "../../conversion/schema.ts";
import { KindCatalog } from "../../engine/kind-catalog.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import { type Client, listObjects, type Selection } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { keyOf, type KubeObject, resourceName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { foreignFinalizers, hasOurFinalizer } from "../../metadata/finalizers.ts";
import { groupKindOf, type Marks, marksOf } from "../../metadata/marks.ts";
import { isPaused } from "../../metadata/requests.ts";
import { checkNamespaces, reportsStatus } from "../../reconcile/coverage.ts";
import { KatalogClaims } from "../../reconcile/katalog-claims.ts";
import { previewCrds } from "./crd-changes.ts";
import { DryCache } from "./dry-cache.ts";
import { DryClient } from "./dry-client.ts";
import { dryForecast, dryRun } from "./dry-run.ts";
import { finalizerChanges } from "./explain.ts";
import { type Finding, type Group, groupFindings } from "./findings.ts";
import { previewPolicies } from "./policy-changes.ts";
import { type RolloutPlan, RolloutPlanner } from "./rollout.ts";

export interface PreviewOptions {
  client: Client;
  clock: Clock;
  instance: string;
  namespaces?: readonly string[];
  /** Where the runtime keeps its rollouts. Anywhere unless given. */
  runtimeNamespace?: string;
  /** How many CRs are tried at once. */
  concurrency: number;
  signal?: AbortSignal;
}

export type Preview = {
  /** Whether anything would happen that isn't so already. */
  changes: boolean;
  /** How many CRs were tried. */
  checked: number;
  groups: Group[];
  rollouts: RolloutPlan[];
  notes: string[];
};

interface Served {
  readonly revision: Revision;
  readonly kind: KindInfo;
}

export async function preview(
  katalog: Katalog,
  revisions: readonly Revision[],
  options: PreviewOptions,
): Promise<Preview> {
  checkNamespaces(revisions, options.namespaces);
  return await new Previewer(options).run(katalog, revisions);
}

class Previewer {
  readonly #options: PreviewOptions;
  readonly #signal: AbortSignal;
  readonly #marks: Marks;
  readonly #reader: Client;
  readonly #kinds: KindCatalog;
  readonly #created = new Map<string, KubeObject>();
  readonly #notes = new Set<string>();
  readonly #rollouts: RolloutPlan[] = [];
  #served: Served[] = [];
  #checked = 0;

  constructor(options: PreviewOptions) {
    const { clock } = options;
    this.#options = options;
    this.#signal = options.signal ?? new AbortController().signal;
    this.#marks = marksOf(options.instance);
    const client = this.#reader = new DryClient(options.client, this.#marks);
    this.#kinds = new KindCatalog({ discovery: new Discovery({ client, clock, log }), clock, log });
  }

  async run(katalog: Katalog, revisions: readonly Revision[]): Promise<Preview> {
    const groups: Group[] = [];
    for (const revision of revisions) {
      const { name, apiTypes } = revision.entry;
      const kind = await this.#kinds.load(apiTypes, this.#signal);
      if (kind) this.#served.push({ revision: withOwnDefaults(revision, kind), kind });
      else {
        const what = [apiTypes.kind ?? apiTypes.plural, apiTypes.version].filter(Boolean).join(" ");
        const message = `The CRD for ${what} is not installed, so the entry has no objects to plan`;
        groups.push(...groupFindings(name, undefined, [{ action: "wait", reason: "KindMissing", message }]));
      }
    }
    groups.unshift(
      ...await previewCrds(katalog, { ...this.#options, log }, this.#notes),
      ...await previewPolicies(katalog, { ...this.#options, client: this.#reader }, this.#notes),
    );
    for (const writer of this.#writers()) {
      const findings = await this.#previewEntry(writer, katalog.name);
      groups.push(...groupFindings(writer.revision.entry.name, writer.kind.resource.kind, findings));
    }
    const changes = groups.some(({ already }) => !already);
    return { changes, checked: this.#checked, groups, rollouts: this.#rollouts, notes: [...this.#notes] };
  }

  #writers(): Served[] {
    return [...Map.groupBy(this.#served, ({ kind }) => groupKindOf(kind.resource)).values()].flatMap((ofKind) => {
      const writer = chooseWriter(ofKind.map(({ revision }) => revision), ofKind[0]!.kind.storageVersion);
      return ofKind.filter(({ revision }) => revision === writer);
    });
  }

  async #previewEntry(served: Served, katalog: string): Promise<Finding[]> {
    const { name, hooks, labelSelector, fieldSelector } = served.revision.entry;
    const selected = await this.#list(served, { labelSelector, fieldSelector });
    const crs = selected.filter(({ metadata }) => !metadata.deletionTimestamp);
    if (crs.length < selected.length) {
      this.#notes.add(`Objects of "${name}" that are being deleted are left out: ${selected.length - crs.length}`);
    }
    if (hooks) {
      this.#notes.add(
        `The hooks of "${name}" were not run, so what depends on them is not shown: ` +
          "the children that they return or that read .hook, pruning and the status",
      );
    }
    const claims = new KatalogClaims(katalog, this.#marks);
    for (const cr of selected) claims.note(cr);
    const refusals = crs.flatMap((cr): Finding[] => {
      const [rival, key] = [claims.rivalFor(cr), keyOf(cr.metadata)];
      if (rival === undefined) return [];
      const message = claims.explain(rival, served.kind.resource);
      return [{ action: "refuse", kind: cr.kind, name: key, owner: key, reason: "ManagedElsewhere", message }];
    });
    const claimed = crs.filter((cr) => claims.rivalFor(cr) === undefined);
    const findings = [...refusals, ...await this.#dryRunAll(served, claimed, katalog)];
    return labelSelector || fieldSelector
      ? [...findings, ...await this.#departures(served, selected, claims)]
      : findings;
  }

  async #dryRunAll({ revision, kind }: Served, all: readonly KubeObject[], katalog: string): Promise<Finding[]> {
    const { clock, namespaces, concurrency } = this.#options;
    const runtime = { ...this.#options, katalog };
    const planner = await RolloutPlanner.open(this.#reader, revision, resourceName(kind.resource), runtime);
    const crs = all.filter((cr) => !isPaused(cr) && !planner.isPinnedAway(cr));
    for (const note of planner.notesOn(all)) this.#notes.add(note);
    const shared = { revision, clock, log, namespaces, marks: this.#marks, kinds: this.#kinds };
    const watches = new WatchPool({ ...shared, client: this.#reader, onRestart: ignore, onPresence: ignore });
    const listeners = { requeue: ignore, requeueAll: ignore, onChildGone: ignore, onState: ignore };
    const cache = new DryCache({
      ...shared,
      ...listeners,
      revisions: [{ revision }],
      groupKind: groupKindOf(kind.resource),
      isNamespaced: kind.resource.namespaced,
      watches,
    });
    const context = {
      ...shared,
      katalog,
      cache,
      kind: () => kind,
      reportsStatus: (other: KindInfo) => reportsStatus(this.#served, other),
      onDriftRepaired: ignore,
      onUnwrittenStatus: ignore,
    };
    const findings: Finding[] = [];
    const noted = new Map<string, string[]>();
    try {
      // The forecasts come first, since the dry runs leave their children in the cache.
      const forecast = (cr: KubeObject) =>
        dryForecast(context, new DryClient(this.#options.client, this.#marks), cr, this.#signal);
      this.#rollouts.push(await planner.plan(all, (some) => mapPooled(some, concurrency, forecast)));
      await mapPooled(crs, concurrency, async (cr) => {
        const client = new DryClient(this.#options.client, this.#marks, this.#created);
        const result = await dryRun(context, client, cr, this.#signal);
        findings.push(...result.findings);
        for (const text of [...[...result.warnings].map((text) => `would get a warning: ${text}`), ...result.signals]) {
          noted.set(text, [...noted.get(text) ?? [], keyOf(cr.metadata)]);
        }
      });
    } finally {
      cache.stop();
    }
    this.#checked += crs.length;
    for (const [text, keys] of noted) {
      const more = keys.length > 1 ? ` and ${keys.length - 1} more` : "";
      this.#notes.add(`${kind.resource.kind} ${keys.sort()[0]}${more} ${text}`);
    }
    return findings;
  }

  async #departures(served: Served, selected: readonly KubeObject[], claims: KatalogClaims): Promise<Finding[]> {
    const declared = served.revision.entry.finalizers;
    const keys = new Set(selected.map(({ metadata }) => keyOf(metadata)));
    const departed = (await this.#list(served, {}))
      .filter((cr) =>
        !isPaused(cr) && !keys.has(keyOf(cr.metadata)) && hasOurFinalizer(cr, this.#marks, declared) &&
        claims.isHeld(cr, declared)
      );
    return departed.map((cr) => ({
      action: "let-go",
      kind: cr.kind,
      name: keyOf(cr.metadata),
      owner: keyOf(cr.metadata),
      fields: finalizerChanges(cr.metadata.finalizers, foreignFinalizers(cr, this.#marks, declared)),
      message: "It is no longer selected. It keeps its children, but for roles and bindings",
    }));
  }

  #list({ revision: { entry }, kind: { resource } }: Served, selection: Selection): Promise<KubeObject[]> {
    const namespaces = entry.namespace ? [entry.namespace] : this.#options.namespaces;
    const options = { ...selection, namespaces: resource.namespaced ? namespaces : undefined, signal: this.#signal };
    const objects = listObjects(this.#reader, resource, options);
    return Array.fromAsync(objects, (object) => trimOwnership(object, this.#marks.statusManager));
  }
}

/** Once the Katalog's CRD is installed, the API server shows every stored CR with that one's defaults. */
function withOwnDefaults(revision: Revision, { resource }: KindInfo): Revision {
  const { crd } = revision.entry;
  return crd ? { ...revision, extraDefaults: asObject(schemasOf(crd).get(resource.version)) } : revision;
}

/** Nothing changes during a preview, so there is nothing to react to. */
function ignore(): void {}
