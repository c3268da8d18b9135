import type { Revision } from "../compile/revision.ts";
import { conditionsOf, countStates, pageOf, settingsOf, sourcesOf, summaryOf } from "./describe.ts";
import type { CrPage, CrQuery, CrReport, CrSummary, OperatorInsight } from "./insight.ts";
import type { Journal } from "./journal.ts";
import type { Stack } from "./stack.ts";

export interface Inspected {
  readonly revision: Revision;
  readonly journal: Journal;
  stack(): Stack | undefined;
  /** Whether the runtime writes the conditions of the entry's kind. */
  hasOurStatus(): boolean;
  /** The entry that shows a kind's objects, by `group/Kind`. */
  entryOf(groupKind: string): string | undefined;
}

/** Answers questions about one operator's CRs, from its caches. */
export class Inspector {
  readonly #of: Inspected;
  #fixed: Pick<OperatorInsight, "settings" | "sources"> | undefined;

  constructor(of: Inspected) {
    this.#of = of;
  }

  insight(): OperatorInsight {
    const { revision: { entry }, journal } = this.#of;
    this.#fixed ??= { settings: settingsOf(entry), sources: sourcesOf(entry.node) };
    return {
      counts: countStates(this.#summaries()),
      activity: journal.activity.report(),
      ...this.#fixed,
      recentErrors: journal.recentErrors(),
    };
  }

  crs(query: CrQuery): CrPage {
    return pageOf(this.#summaries(), query);
  }

  async cr(key: string): Promise<CrReport | undefined> {
    const { journal, hasOurStatus, entryOf } = this.#of;
    const stack = this.#of.stack();
    const cr = stack?.informer.store.get(key);
    if (!stack || !cr) return undefined;
    const children = (await stack.inspect(cr)).map(({ groupKind, ...child }) => ({
      ...child,
      crd: groupKind && entryOf(groupKind),
    }));
    return {
      ...summaryOf(cr, journal, hasOurStatus()),
      generation: cr.metadata.generation,
      conditions: conditionsOf(cr),
      children,
      history: journal.historyOf(cr),
    };
  }

  *#summaries(): Generator<CrSummary> {
    const { journal, stack } = this.#of;
    const hasOurStatus = this.#of.hasOurStatus();
    for (const cr of stack()?.informer.store.values() ?? []) yield summaryOf(cr, journal, hasOurStatus);
  }
}
