import assert from "node:assert/strict";
import { compileConversions } from "../../src/conversion/conversion.ts";
import { Converter } from "../../src/conversion/converter.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { compile, dedent, katalogOf } from "../support/operator.ts";

/** A Katalog for the kind Site. `schemas` has each version's `schema` as YAML, and `paths` is the list of paths. */
export function siteKatalog(schemas, paths) {
  return katalogOf(
    ...Object.entries(schemas).map(([version, schema], index) => {
      const conversion = index === 0 ? `\nconversion:\n  paths:\n${dedent(paths).replace(/^/gm, "    ")}` : "";
      return `name: ${version}\napiTypes: { group: a.io, version: ${version}, kind: Site }\nschema: ${schema}${conversion}`;
    }),
  );
}

export async function converterOf(schemas, paths) {
  const diagnostics = new Diagnostics();
  const [conversion] = compileConversions((await compile(siteKatalog(schemas, paths))).katalog, diagnostics);
  assert.deepEqual(diagnostics.all, []);
  const converter = new Converter(conversion);
  return Object.assign((object, version) => converter.convert(object, version).object, { converter });
}

export function site(version, spec, rest = {}) {
  return { apiVersion: `a.io/${version}`, kind: "Site", metadata: { name: "s" }, ...spec && { spec }, ...rest };
}

export function edited(object, changes) {
  const spec = Object.entries({ ...object.spec, ...changes }).filter(([, value]) => value !== undefined);
  return { ...object, spec: Object.fromEntries(spec) };
}
