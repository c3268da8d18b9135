import type { Compiler } from "../expression/compiler.ts";
import type { Place } from "../expression/errors.ts";
import { type Guard, guardReads, type Path, readsOf, type Value } from "../expression/expression.ts";
import { itemsAt, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";

export interface DeclaredStatus {
  readonly fields: readonly StatusField[];
  readonly conditions: readonly StatusCondition[];
}

interface StatusField extends Place {
  /** Below `status`. */
  readonly path: Path;
  readonly value?: Value;
  readonly guard: Guard;
}

export interface StatusCondition extends Place {
  readonly type: string;
  readonly guard: Guard;
  readonly reason?: Value;
  readonly message?: Value;
}

export const LEFT_OVER = "LeftOver";
export const OWN_CONDITIONS = ["Ready", "Reconciling", "Stalled", LEFT_OVER];

/** Only an entry with operations has it. */
export const OPERATION_FAILED = "OperationFailed";

/** A path of the status may be written with `status.` or without. */
export function belowStatus(path: Path): Path {
  return path[0] === "status" && path.length > 1 ? path.slice(1) : path;
}

export function compileStatus(box: SourceNode | undefined, compiler: Compiler): DeclaredStatus {
  const { diagnostics } = compiler;
  const fields = itemsAt(box, "status", "fields").flatMap((node, index) => {
    const pathNode = nodeAt(node, "path");
    const written = pathNode && compiler.path(pathNode);
    if (!written) return [];
    const path = belowStatus(written);
    if (path[0] === "conditions") {
      diagnostics.error(pathNode.origin, "Conditions can't be set as fields", 'Use "status.conditions"');
    }
    if (path[0] === "observedGeneration") {
      diagnostics.warning(pathNode.origin, 'This has no effect: "observedGeneration" is written by the runtime');
    }
    const field = `status.fields[${index}]`;
    const valueNode = nodeAt(node, "value");
    const value = valueNode && compiler.value(valueNode, `status.${path.join(".")}`);
    return [{ field, origin: node.origin, path, value, guard: compiler.guard(node, field) }];
  });
  const conditions = itemsAt(box, "status", "conditions").flatMap((node, index) => {
    const field = `status.conditions[${index}]`;
    const type = textAt(node, "type");
    if (!type) return [];
    if (OWN_CONDITIONS.includes(type)) {
      const hint = 'Pick another type, or use "readyWhen" on a child';
      diagnostics.error(nodeAt(node, "type")?.origin, `The "${type}" condition is written by the runtime`, hint);
    }
    const [reason, message] = ["reason", "message"].map((key) => compiler.valueAt(node, key, field));
    return [{ field, origin: node.origin, type, guard: compiler.guard(node, field), reason, message }];
  });
  return { fields, conditions };
}

export function statusReads({ fields, conditions }: DeclaredStatus): Path[] {
  return [
    ...fields.flatMap(({ value, guard }) => [...readsOf(value), ...guardReads(guard)]),
    ...conditions.flatMap(({ reason, message, guard }) => [...readsOf(reason, message), ...guardReads(guard)]),
  ];
}
