import { typeAt } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOf } from "../metadata/marks.ts";
import { isPaused } from "../metadata/requests.ts";
import { PAUSED_REASON, pausedMessage } from "../render/paused.ts";
import { takesStatus } from "../render/status.ts";
import { conditionsOf, countStates, pageOf, settingsOf, sourcesOf, summaryOf } from "./describe.ts";
import type { CrPage, CrQuery, CrReport, CrSummary, OperatorDetails } from "./details.ts";
import type { Journal } from "./journal.ts";
import { type Peer, writerOf } from "./peers.ts";
import type { Running } from "./running.ts";

interface InspectorOptions {
  controller: Peer;
  journal: Journal;
  peers(): readonly Peer[];
  running(): Running | undefined;
}

/** Answers questions about one controller's CRs, from its caches. */
export class Inspector {
  readonly #options: InspectorOptions;
  #fixed: Pick<OperatorDetails, "settings" | "sources"> | undefined;

  constructor(options: InspectorOptions) {
    this.#options = options;
  }

  details(): OperatorDetails {
    const { controller: { revision: { entry } }, journal } = this.#options;
    this.#fixed ??= { settings: settingsOf(entry), sources: sourcesOf(entry.node) };
    const counts = countStates(this.#summaries());
    return { counts, activity: journal.activity.report(), ...this.#fixed, recentErrors: journal.recentErrors() };
  }

  crs(query: CrQuery): CrPage {
    return pageOf(this.#summaries(), query);
  }

  async cr(key: string): Promise<CrReport | undefined> {
    const { journal } = this.#options;
    const running = this.#options.running();
    const cr = running?.watches.informer.store.get(key);
    if (!running || !cr) return undefined;
    const { children: standings, operations } = await running.reconciler.inspect(cr);
    const children = standings
      .map(({ groupKind, ...child }) => ({ ...child, crd: groupKind && this.#entryShowing(groupKind) }));
    const summary = this.#pausedSummary(cr) ?? summaryOf(cr, journal, this.#hasOurStatus);
    const { generation } = cr.metadata;
    const revision = running.rollout.numberOf(cr);
    return {
      ...summary,
      generation,
      revision,
      conditions: conditionsOf(cr),
      children,
      operations,
      history: journal.historyOf(cr),
    };
  }

  /** Whether some controller writes the conditions of these CRs. */
  get #hasOurStatus(): boolean {
    const { controller: { kind }, peers } = this.#options;
    return !!kind && takesStatus(kind) && !!typeAt(kind.type, ["status", "conditions"]) &&
      !!writerOf(groupKindOf(kind.resource), peers());
  }

  /** The annotation means nothing to an entry that only observes. */
  #pausedSummary(cr: KubeObject): CrSummary | undefined {
    const { controller: { kind }, peers } = this.#options;
    if (!kind || !isPaused(cr) || !writerOf(groupKindOf(kind.resource), peers())) return undefined;
    const { name, namespace, creationTimestamp: createdAt, deletionTimestamp } = cr.metadata;
    const message = pausedMessage(cr, kind.resource, !!deletionTimestamp);
    return { name, namespace, createdAt, state: "paused", reason: PAUSED_REASON, message };
  }

  /** The entry whose routes show the objects of a `group/Kind`. */
  #entryShowing(groupKind: string): string | undefined {
    const writer = writerOf(groupKind, this.#options.peers());
    return writer?.endpoints.enabled && writer.endpoints.info && takesStatus(writer.kind!) ? writer.name : undefined;
  }

  *#summaries(): Generator<CrSummary> {
    const { journal, running } = this.#options;
    const hasOurStatus = this.#hasOurStatus;
    for (const cr of running()?.watches.informer.store.values() ?? []) {
      yield this.#pausedSummary(cr) ?? summaryOf(cr, journal, hasOurStatus);
    }
  }
}
