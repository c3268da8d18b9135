// The gauges that entries declare. They are made anew for each scrape, since what it may see depends on who asks.
import { Gauge, type Registry } from "prom-client";
import type { Revision } from "../compile/revision.ts";
import type { Series } from "../render/metrics.ts";
import type { MaySee, OperatorView } from "./view.ts";

/** For each entry. */
export const MOST_SERIES = 20_000;

/** The series of one CR. */
export interface Measured {
  readonly createdAt: string;
  readonly series: readonly Series[];
}

interface Source extends Pick<OperatorView, "name" | "endpoints"> {
  readonly gvk: string;
  readonly revision: Revision;
  measured(): Measured[];
}

export async function addCrMetrics(
  registry: Registry,
  controllers: readonly Source[],
  { maySee, now }: { maySee?: MaySee; now: number },
): Promise<void> {
  const counts = new Gauge({
    name: "orkestra_declared_series",
    help: "Series of the entry's own metrics: shown, withheld from this caller, or dropped past the limit",
    labelNames: ["crd", "state"],
    registers: [registry],
  });
  const shown = await Promise.all(controllers.map(async (controller) => {
    const { kept, dropped } = withinLimit(controller.measured());
    if (kept.length === 0 && controller.revision.signals.metrics.length === 0) return [];
    const isShown = kept.length > 0 && await isVisible(controller, maySee);
    const states = { shown: isShown ? kept.length : 0, withheld: isShown ? 0 : kept.length, dropped };
    for (const [state, count] of Object.entries(states)) counts.inc({ crd: controller.gvk, state }, count);
    return isShown ? kept : [];
  }));
  // During a rollout, one name may be declared by several revisions, each with other labels.
  for (const [name, all] of Map.groupBy(shown.flat(), ({ metric }) => metric.name)) {
    const labelNames = [...new Set(all.flatMap(({ labels }) => Object.keys(labels)))];
    const gauge = new Gauge({ name, help: all[0]!.metric.help, labelNames, registers: [registry] });
    for (const { labels, valueAt } of all) {
      const value = valueAt(now);
      if (value !== undefined) gauge.set(labels, value);
    }
  }
}

/** Every series names a CR. */
async function isVisible({ name, endpoints }: Source, maySee: MaySee | undefined): Promise<boolean> {
  return endpoints.publicMetrics || (endpoints.enabled && endpoints.info && !!await maySee?.(name));
}

/** The oldest CRs come first, so that nobody can push out another's series by making CRs. */
function withinLimit(crs: readonly Measured[]): { kept: Series[]; dropped: number } {
  const total = crs.reduce((sum, { series }) => sum + series.length, 0);
  const ordered = total <= MOST_SERIES
    ? crs
    : crs.toSorted((a, b) => Number(a.createdAt > b.createdAt) - Number(a.createdAt < b.createdAt));
  const kept = ordered.flatMap(({ series }) => series).slice(0, MOST_SERIES);
  return { kept, dropped: total - kept.length };
}
