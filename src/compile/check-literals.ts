// Mistakes in the parts of a child that no CR can change, found when the Katalog is loaded.
import { suggestion } from "../common/suggest.ts";
import { literalText, partOf, type Path, type Value } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { isBuiltinType } from "../kube/builtin-kinds-types.ts";
import { ANY, type FieldType, typeOfKey } from "../kube/field-type.ts";
import { isReservedKey, KEY_PREFIX, NAMESPACE } from "../metadata/marks.ts";
import { nameProblem } from "../metadata/names.ts";
import { coerce, shapedAs, TypeMismatch } from "../schema/coerce.ts";
import { type Form, literalGroupKind } from "./child-declaration.ts";

export const IDENTITY_PATHS: readonly Path[] = [
  ["apiVersion"],
  ["kind"],
  ["metadata", "name"],
  ["metadata", "namespace"],
];

/**
 * Reports what is written with the wrong type or an unknown key. Such a key is an error only if `isStrict`, and never in
 * one of Kubernetes' own types, since the cluster may be newer than our table of them.
 */
export function checkLiterals(
  value: Value | undefined,
  declared: FieldType,
  diagnostics: Diagnostics,
  isStrict = false,
): void {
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
      checkLiterals(item, isSpliced ? type : type.items, diagnostics, isStrict);
    }
  } else if (value.kind === "map") {
    for (const { key, value: item } of value.entries) {
      const itemType = typeOfKey(type, typeof key === "string" ? key : "");
      if (!itemType && typeof key === "string" && type.type === "object") {
        const hint = suggestion(key, type.fields.keys());
        const severity = isStrict && !isBuiltinType(type) ? "error" : "warning";
        diagnostics[severity](item.origin, `Unknown key "${key}" in ${value.field}`, hint);
      }
      checkLiterals(item, itemType ?? ANY, diagnostics, isStrict);
    }
  }
}

/** Reports invalid names, and labels and annotations that are the runtime's to write. */
export function checkWrittenMetadata(child: Form, diagnostics: Diagnostics): void {
  const copies = child.toNamespaces?.kind === "list" ? child.toNamespaces.items : [];
  for (const value of [child.name, child.namespace, child.source?.namespace, ...copies]) {
    const kind = value === child.name ? literalGroupKind(child) : NAMESPACE;
    const name = literalText(value);
    const problem = name && kind && nameProblem(name, kind);
    if (problem) diagnostics.error(value?.origin, `"${name}" is not a valid ${kind.split("/")[1]} name: ${problem}`);
  }
  const metadata = [child.shorthand ? child.body : partOf(child.body, ["metadata"]), partOf(child.patch, ["metadata"])];
  for (const map of metadata.flatMap((owner) => [partOf(owner, ["labels"]), partOf(owner, ["annotations"])])) {
    for (const { key, value } of map?.kind === "map" ? map.entries : []) {
      if (typeof key !== "string" || !isReservedKey(key)) continue;
      diagnostics.error(value.origin, reservedKeyProblem(key), "Use a prefix of your own");
    }
  }
  for (const path of IDENTITY_PATHS) {
    const part = partOf(child.patch, path);
    if (!part || (part.kind === "template" && part.pick)) continue;
    diagnostics.error(part.origin, `A patch can't change "${path.join(".")}"`, "Set it on the child itself");
  }
}

export function reservedKeyProblem(key: string): string {
  return `"${key}" is reserved: keys under "${KEY_PREFIX}" are written by the runtime`;
}
