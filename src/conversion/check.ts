// Tries every conversion on made-up objects, and reports what a user would otherwise find in production.
import { entriesOf, isObject } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import type { Value } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import { type FieldType, typeOfKey } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Conversion } from "./conversion.ts";
import { Converter } from "./converter.ts";
import { findLosses, keptAnnotations, parseKept } from "./kept.ts";
import { pathsBetween, routeBetween } from "./routes.ts";
import { samplesOf } from "./samples.ts";
import { schemaOfKey, violations } from "./schema.ts";
import { IDENTITY_KEYS, isPlainMap, type Version } from "./step.ts";

/** `given` are the Katalog's sample CRs, of any kind. */
export function checkConversion(conversion: Conversion, given: readonly KubeObject[], diagnostics: Diagnostics): void {
  const converter = new Converter(conversion);
  const { kind, paths, origin } = conversion;
  if (!conversion.crd) {
    diagnostics.note(origin, `Round trips of ${kind} are not checked: it has no "schema" or "crdFile"`);
  }
  for (const path of paths) {
    const target = converter.versions.get(path.to);
    for (const key of ["spec", "status"] as const) {
      const type = target && typeOfKey(target.type, key);
      if (type) checkFields(path[key], type, path.to, diagnostics);
    }
  }
  for (const from of converter.versions.values()) {
    const samples = [
      ...given.filter((object) => object.kind === kind && object.apiVersion === from.apiVersion),
      ...samplesOf(from, kind),
    ];
    for (const to of converter.versions.values()) {
      const route = routeBetween(from.name, to.name, paths);
      if (from === to || (route && route.length > 2)) continue;
      const declared = pathsBetween(from.name, to.name, paths)[0]?.node.origin;
      if (!declared) {
        const message = `No path leads from ${from.name} to ${to.name}, so only the fields that both have are copied`;
        const hint = `Add {from: ${from.name}, to: ${to.name}}, with "copy: true" if that is enough`;
        diagnostics.warning(origin, message, hint);
      }
      checkRoundTrips(converter, samples, from, to, declared ?? origin, diagnostics);
    }
  }
}

function checkFields(value: Value | undefined, type: FieldType, version: string, diagnostics: Diagnostics): void {
  if (!value || !isPlainMap(value) || (type.type !== "object" && type.type !== "map")) return;
  for (const { key, value: field } of value.entries) {
    const fieldType = typeOfKey(type, key as string);
    if (fieldType) checkFields(field, fieldType, version, diagnostics);
    else if (field.kind !== "literal" || field.value !== null) {
      const hint = type.type === "object" ? suggestion(key as string, type.fields.keys()) : undefined;
      diagnostics.warning(field.origin, `${version} has no field ${field.field}, so the value is dropped`, hint);
    }
  }
}

function checkRoundTrips(
  converter: Converter,
  samples: readonly KubeObject[],
  from: Version,
  to: Version,
  origin: Origin,
  diagnostics: Diagnostics,
): void {
  const lead = `From ${from.name} to ${to.name}`;
  const onlyKept = new Set<string>();
  for (const sample of samples) {
    const { object, problems } = converter.convert(sample, to.name);
    for (const problem of problems) {
      const hint = 'If that is only because of a made-up value, give the field an "example" in its schema';
      diagnostics.warning(origin, `${lead}, a field is left out. ${problem}`, hint);
    }
    for (const [key, value] of entriesOf(object).filter(([key]) => !IDENTITY_KEYS.includes(key))) {
      for (const violation of violations(value, schemaOfKey(to.schema, key) ?? {}, key)) {
        diagnostics.warning(origin, `${lead}, the result can be invalid: ${violation}`);
      }
    }
    for (const kept of keptAnnotations(object).map((entry) => parseKept(...entry))) {
      if (kept?.value !== undefined && !(isObject(kept.value) && entriesOf(kept.value).length === 0)) {
        onlyKept.add(kept.path.join("."));
      }
    }
    for (const { path } of findLosses(sample, converter.convert(object, from.name).object)) {
      // A given sample may lack defaults, or have fields that its own schema refuses.
      if (sample.metadata.name === "sample") {
        diagnostics.warning(origin, `${lead} and back, ${path.join(".")} is not restored`);
      }
    }
  }
  if (onlyKept.size > 0) {
    diagnostics.note(origin, `${lead}, only an annotation preserves ${[...onlyKept].sort().join(", ")}`);
  }
}
