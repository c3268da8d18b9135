// An entry's metrics and Events.
import type { Compiler } from "../expression/compiler.ts";
import type { Place } from "../expression/errors.ts";
import { type Guard, guardReads, type Path, readsOf, type Value } from "../expression/expression.ts";
import { itemsAt, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import { toNumber } from "../schema/coerce.ts";

export interface Signals {
  readonly metrics: readonly DeclaredMetric[];
  readonly events: readonly DeclaredEvent[];
}

export interface DeclaredMetric extends Place {
  readonly name: string;
  readonly help: string;
  readonly value: Value;
  readonly labels?: Value;
}

export interface DeclaredEvent extends Place {
  /** What the CR's record knows it by. It outlasts a change to the message, the conditions or other Events. */
  readonly id: string;
  readonly reason: string;
  readonly type: "Normal" | "Warning";
  readonly message?: Value;
  readonly guard: Guard;
}

const MOST = { metrics: 20, events: 50 };

export const NO_SIGNALS: Signals = { metrics: [], events: [] };

export function compileSignals(box: SourceNode | undefined, compiler: Compiler): Signals {
  for (const [key, most] of Object.entries(MOST)) {
    const { length, [most]: surplus } = itemsAt(box, key);
    if (surplus) compiler.diagnostics.error(surplus.origin, `An entry takes at most ${most} ${key}, got ${length}`);
  }
  return { metrics: compileMetrics(box, compiler), events: compileEvents(box, compiler) };
}

function compileMetrics(box: SourceNode | undefined, compiler: Compiler): DeclaredMetric[] {
  return itemsAt(box, "metrics").flatMap((node, index) => {
    const field = `metrics[${index}]`;
    const [name, value] = [textAt(node, "name"), compiler.withAges().valueAt(node, "value", field)];
    if (!name || !value) return [];
    if (value.kind === "literal" && typeof value.value === "string" && toNumber(value.value) === undefined) {
      const hint = `To read a field, write "{{ .${value.value.replace(/^\./, "")} }}"`;
      compiler.diagnostics.error(value.origin, `A metric's value must be a number, got "${value.value}"`, hint);
    }
    const help = textAt(node, "help") ?? name;
    if (help.includes("{{")) {
      compiler.diagnostics.error(
        nodeAt(node, "help")?.origin,
        "A metric's help is for all CRs, so it takes no template",
      );
    }
    const { origin } = nodeAt(node, "name")!;
    return [{ field, origin, name, help, value, labels: compiler.valueAt(node, "labels", field) }];
  });
}

function compileEvents(box: SourceNode | undefined, compiler: Compiler): DeclaredEvent[] {
  const counts = new Map<string, number>();
  return itemsAt(box, "events").flatMap((node, index): DeclaredEvent[] => {
    const field = `events[${index}]`;
    const reason = textAt(node, "reason");
    if (!reason) return [];
    const count = (counts.get(reason) ?? 0) + 1;
    counts.set(reason, count);
    return [{
      field,
      origin: node.origin,
      id: count === 1 ? reason : `${reason} ${count}`,
      reason,
      type: textAt(node, "type") === "Warning" ? "Warning" : "Normal",
      message: compiler.valueAt(node, "message", field),
      guard: compiler.guard(node, field),
    }];
  });
}

export function signalReads({ metrics, events }: Signals): Path[] {
  return [
    ...metrics.flatMap(({ value, labels }) => readsOf(value, labels)),
    ...events.flatMap(({ message, guard }) => [...readsOf(message), ...guardReads(guard)]),
  ];
}
