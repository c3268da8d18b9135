// Finds what would undo or misreport a write through the scale subresource.
import { jsonEqual } from "../common/json.ts";
import type { Revision } from "../compile/revision.ts";
import { isUnguarded, type Path, templatesIn, type Value } from "../expression/expression.ts";
import { scaleFieldsOf } from "../katalog/schema/scale.ts";
import { ANY } from "../kube/field-type.ts";
import type { CheckContext } from "./context.ts";
import { describeType } from "./shape.ts";
import { checkValue } from "./values.ts";

export function checkScale({ entry, rules, vars, children, status }: Revision, context: CheckContext): void {
  const { diagnostics } = context;
  for (const { role, type, path } of scaleFieldsOf(entry)) {
    const name = path.join(".");
    const isField = (other: Path) => jsonEqual([...other], [...path]);
    for (const { value } of status.fields.filter((field) => isField(["status", ...field.path]))) {
      const shape = checkValue(value, ANY, context);
      // Text that a template builds may well be a number, but a field that holds text is the wrong field.
      const isOtherField = shape.name.startsWith(".") && shape.type.type === (type === "string" ? "integer" : "string");
      if (!isOtherField) continue;
      diagnostics.error(
        value!.origin,
        `${shape.name} is ${describeType(shape.type)}, but "scale.${role}" needs ${name} to be of type ${type}`,
      );
    }
    if (role !== "spec") continue;
    for (const { value, overrides, guard } of rules.mutations.filter((mutation) => isField(mutation.path))) {
      if (!overrides || !isUnguarded(guard) || value.reads.some(isField)) continue;
      diagnostics.warning(value.origin, `This rule undoes every scaling, since it overrides ${name}`, 'Use "default"');
    }
    const values: (Value | undefined)[] = [
      ...vars.map(({ value }) => value),
      ...children.flatMap(({ body, patch }) => [body, patch]),
    ];
    for (const { template: { calls, reads, source }, origin } of values.flatMap(templatesIn)) {
      if (!calls.has("default") || reads.length === 0 || !reads.every(isField) || /default\s+0\b/.test(source)) {
        continue;
      }
      const message = `"default" also replaces 0, so the CR can't be scaled to 0`;
      diagnostics.warning(origin, message, `Give ${name} its default in the schema`);
    }
  }
}
