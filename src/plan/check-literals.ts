// Mistakes in the parts of a child that no CR can change, found when the Katalog is loaded.
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { ANY, type FieldType, typeOfKey } from "../kube/field-type.ts";
import type { ChildPlan } from "./child-plan.ts";
import { coerce, shapedAs, TypeMismatch } from "./coerce.ts";
import { literalText, partOf, type Value } from "./expression.ts";
import { KEY_PREFIX, NAMESPACE } from "./marks.ts";
import { nameProblem } from "./names.ts";

/** Reports what is written with the wrong type. */
export function checkLiterals(value: Value | undefined, declared: FieldType, diagnostics: Diagnostics): void {
  if (!value || declared.type === "any" || value.kind === "template" || value.kind === "path") return;
  try {
    coerce(value.kind === "literal" ? value.value : value.kind === "list" ? [] : {}, declared);
  } catch (error) {
    if (!(error instanceof TypeMismatch)) throw error;
    return diagnostics.error(value.origin, `${value.field}: ${error.explain(true).replace(/ \(pipe .*/, "")}`);
  }
  if (value.kind === "literal") return;
  const type = shapedAs(declared, value.kind);
  if (value.kind === "list" && type.type === "list") {
    for (const item of value.items) {
      const isSpliced = item.kind === "list" && type.items.type !== "list";
      checkLiterals(item, isSpliced ? type : type.items, diagnostics);
    }
  } else if (value.kind === "map") {
    for (const { key, value: item } of value.entries) {
      checkLiterals(item, typeOfKey(type, typeof key === "string" ? key : "") ?? ANY, diagnostics);
    }
  }
}

/** Reports invalid names, and labels and annotations that are the runtime's to write. */
export function checkWrittenMetadata(
  child: Pick<ChildPlan, "name" | "namespace" | "body" | "patch" | "shorthand">,
  groupKind: string | undefined,
  diagnostics: Diagnostics,
): void {
  for (const [value, kind] of [[child.name, groupKind], [child.namespace, NAMESPACE]] as const) {
    const name = literalText(value);
    const problem = name && kind && nameProblem(name, kind);
    if (problem) diagnostics.error(value?.origin, `"${name}" is not a valid ${kind.split("/")[1]} name: ${problem}`);
  }
  const metadata = [child.shorthand ? child.body : partOf(child.body, ["metadata"]), partOf(child.patch, ["metadata"])];
  for (const map of metadata.flatMap((owner) => [partOf(owner, ["labels"]), partOf(owner, ["annotations"])])) {
    for (const { key, value } of map?.kind === "map" ? map.entries : []) {
      if (typeof key !== "string" || !key.startsWith(KEY_PREFIX)) continue;
      diagnostics.error(value.origin, reservedKeyProblem(key), "Use a prefix of your own");
    }
  }
  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]]) {
    const part = partOf(child.patch, path);
    if (!part || (part.kind === "template" && part.pick)) continue;
    diagnostics.error(part.origin, `A patch can't change "${path.join(".")}"`, "Set it on the child itself");
  }
}

export function reservedKeyProblem(key: string): string {
  return `"${key}" is reserved: keys under "${KEY_PREFIX}" are written by the runtime`;
}
