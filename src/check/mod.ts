import type { Conversion } from "../conversion/conversion.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Plan } from "../plan/plan.ts";
import { checkConversionPaths, checkPlan } from "./check-plan.ts";
import { type FindKind, kindFinder, kindsNamed, reportUnknownKind } from "./kinds.ts";

export interface Compiled {
  readonly plans: readonly Plan[];
  readonly conversions: readonly Conversion[];
}

/** Finds the mistakes that show only against schemas: the Katalog's own, and those of the built-in kinds. */
export function checkKatalog(compiled: Compiled, diagnostics: Diagnostics): void {
  const findKind = kindFinder(compiled.plans);
  for (const { query, origin } of compiled.plans.flatMap(kindsNamed)) {
    if (!findKind(query)) reportUnknownKind(query, origin, diagnostics);
  }
  checkTypes(compiled, findKind, diagnostics);
}

export function checkTypes({ plans, conversions }: Compiled, findKind: FindKind, diagnostics: Diagnostics): void {
  for (const plan of plans) checkPlan(plan, { findKind }, diagnostics);
  for (const conversion of conversions) checkConversionPaths(conversion, findKind, diagnostics);
}
