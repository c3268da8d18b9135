// Works out a CR's series.
import { asObject, entriesOf } from "../common/json.ts";
import { withCommas } from "../common/numbers.ts";
import type { DeclaredMetric } from "../compile/signals.ts";
import { AwaitsHook, recover, RenderError } from "../expression/errors.ts";
import { evaluate, leniently, type Scope } from "../expression/evaluate.ts";
import type { Value } from "../expression/expression.ts";
import { clockOf } from "../expression/time.ts";
import { Timeline } from "../expression/timeline.ts";
import { ANY, mapOf, STRING } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Mask } from "../metadata/mask.ts";
import { toNumber } from "../schema/coerce.ts";
import { TemplateError } from "../template/mod.ts";

export interface Series {
  readonly metric: DeclaredMetric;
  readonly labels: Readonly<Record<string, string>>;
  /** At a time in milliseconds since 1970. Only an age depends on it. */
  valueAt(now: number): number | undefined;
}

const LONGEST_LABEL = 128;
/** An age is worked out at every scrape, for every CR, where no slow lane can take it. */
const MOST_AGE_STEPS = 1000;

/** A metric that fails has no series, and costs the others nothing. */
export function measure(
  declared: readonly DeclaredMetric[],
  scope: Scope,
  mask?: Mask,
): { series: Series[]; faults: RenderError[] } {
  const series: Series[] = [];
  const faults: RenderError[] = [];
  const lenient = leniently(scope);
  for (const metric of declared) {
    try {
      const valueAt = valueOf(metric.value, lenient, mask);
      if (valueAt) series.push({ metric, labels: labelsOf(metric, lenient, mask), valueAt });
    } catch (error) {
      if (error instanceof RenderError) faults.push(error);
      else if (!(error instanceof AwaitsHook)) throw error;
    }
  }
  return { series, faults };
}

function valueOf(value: Value, scope: Scope, mask: Mask | undefined): Series["valueAt"] | undefined {
  const number = numberOf(value, scope, mask);
  if (value.kind !== "template" || !value.template.calls.has("secondsSince")) {
    return number === undefined ? undefined : () => number;
  }
  // A copy, since the render's own budget would keep its whole reconcile in memory.
  const [{ data }, own] = [scope, clockOf(scope.budget)];
  const budget = own.on(new Timeline(own.timeline.now));
  const ageAt = (now: number) =>
    numberOf(value, { data, budget: budget.on(new Timeline(now), limitedMeter()), lenient: true });
  // A fault is told now, since a scrape has nobody to tell.
  if (ageAt(budget.timeline.now) === undefined) return undefined;
  return (now) => recover(() => ageAt(now), RenderError, () => undefined);
}

function limitedMeter(): (steps: number) => void {
  let spent = 0;
  return (steps) => {
    if ((spent += steps) <= MOST_AGE_STEPS) return;
    throw new TemplateError(
      `With "secondsSince", it may take at most ${withCommas(MOST_AGE_STEPS)} steps: work out the time in a variable`,
    );
  };
}

function numberOf(value: Value, scope: Scope, mask?: Mask): number | undefined {
  const result = evaluate(value, ANY, scope) ?? "";
  if (typeof result === "boolean") return Number(result);
  const text = typeof result === "string" ? result.trim() : undefined;
  if (text === "") return undefined;
  // Loading refuses what reads a Secret, but can't see into a hook.
  if (text && mask && mask.text(text) !== text) throw new RenderError(value, "It is the value of a Secret");
  const number = toNumber(text ?? result);
  if (number !== undefined) return Number(number);
  const found = Array.isArray(result) ? "a list" : text ? "text that is not one" : "a map";
  throw new RenderError(value, `Expected a number, got ${found}`);
}

function labelsOf({ labels }: DeclaredMetric, scope: Scope, mask: Mask | undefined): Series["labels"] {
  const { name, namespace } = (scope.data as KubeObject).metadata;
  // Cut and not refused, so that a long value can't take a CR out of an alert.
  const own = entriesOf(asObject(evaluate(labels, mapOf(STRING), scope))).filter(([, text]) => text !== "")
    .map(([key, text]) => [key, (mask?.text(`${text}`) ?? `${text}`).slice(0, LONGEST_LABEL).toWellFormed()]);
  return { ...namespace && { namespace }, name, ...Object.fromEntries(own) };
}

export function describeSeries({ metric, labels, valueAt }: Series, now: number): string {
  const pairs = Object.entries(labels).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
  return `${metric.name}{${pairs.join(",")}} ${valueAt(now)}`;
}
