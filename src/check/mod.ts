import { checkConversion } from "../conversion/check.ts";
import type { Conversion } from "../conversion/conversion.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceObject } from "../katalog/objects.ts";
import type { Origin } from "../katalog/source.ts";
import type { KindQuery } from "../kube/builtin-kinds.ts";
import { declaredKind } from "../plan/child-plan.ts";
import { knownKind } from "../plan/offline.ts";
import type { Plan } from "../plan/plan.ts";
import { checkConversionPaths, checkPlan } from "./check-plan.ts";
import { checkSample } from "./check-samples.ts";
import type { FindKind } from "./kinds.ts";

interface Compiled {
  readonly plans: readonly Plan[];
  readonly conversions: readonly Conversion[];
}

/** Every kind whose schema the checks would use. */
export function kindsNamed({ plans }: Compiled): { query: KindQuery; origin: Origin; isOptional?: boolean }[] {
  return plans.flatMap(({ entry, children, onDelete, cross }) => [
    { query: entry.apiTypes, origin: entry.node.origin },
    ...[...children, ...onDelete.jobs].flatMap((child) => {
      const query = declaredKind(child);
      return query ? [{ query, origin: child.origin, isOptional: child.optional }] : [];
    }),
    ...cross.map(({ kind, origin }) => ({ query: kind, origin })),
  ]);
}

/** Finds what loading can't: mistakes that show only against schemas. `liveKind` gives a cluster's. */
export function checkKatalog(
  { plans, conversions }: Compiled,
  samples: readonly SourceObject[],
  diagnostics: Diagnostics,
  liveKind?: FindKind,
): void {
  const entries = plans.map(({ entry }) => entry);
  function findKind(query: KindQuery): ReturnType<FindKind> {
    // Discovery's built-in types let any field through, in case the cluster is newer, so they would hide misspellings.
    return query.kind ?? query.plural ? knownKind(query, entries) ?? liveKind?.(query) : undefined;
  }
  for (const plan of plans) checkPlan(plan, findKind, diagnostics);
  for (const conversion of conversions) checkConversionPaths(conversion, findKind, diagnostics);
  // Running a Katalog that has errors would only repeat them in other words.
  if (diagnostics.failed) return;
  for (const sample of samples) checkSample(sample, plans, diagnostics);
  for (const conversion of conversions) checkConversion(conversion, samples.map(({ object }) => object), diagnostics);
}
