// Loading must refuse a written value only if the runtime can't render it, or the API server refuses it.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { parse } from "yaml";
import { checkKatalog } from "../../src/check/mod.ts";
import { compileRevisions } from "../../src/compile/revision.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { OfflineCluster } from "../../src/render/offline.ts";
import { runPipeline } from "../../src/render/pipeline.ts";
import { useCluster } from "../support/cluster.ts";
import { loadKatalog } from "../support/loading.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { CHILDREN, MANIFESTS, SPEC, WIDGET, WIDGET_SPEC } from "./written-cases.ts";

const cluster = await useCluster();

/** Why the children can't be written for a CR, if they can't. */
async function refusalOf(op, compiled) {
  const cr = { apiVersion: "a.io/v1", kind: "App", metadata: { name: "web", namespace: op.namespace }, spec: SPEC };
  const { revision, world } = new OfflineCluster(compiled).prepare(cr, []);
  const { rendering, stall } = runPipeline(revision, cr, world).render({ is: "not run" });
  if (stall) return stall.message;
  for (const { kind, desired } of rendering.children) {
    try {
      await op.client.apply(kind.resource, desired.manifest, { fieldManager: "test", dryRun: true });
    } catch (error) {
      if (![400, 422, 500].includes(error.code)) throw error;
      return error.message;
    }
  }
}

async function disagreementOn(op, { children, isSound, label }, others) {
  const entry =
    `name: app\napiTypes: { group: a.io, version: v1, kind: App }\noperatorBox: { onReconcile: { ${children} } }`;
  const diagnostics = new Diagnostics();
  const katalog = await loadKatalog(
    [{ name: "k.yaml", directory: ".", text: katalogOf(entry, ...others) }],
    diagnostics,
  );
  assert.deepEqual(diagnostics.all.map(({ message }) => message), [], label);
  const compiled = { revisions: compileRevisions(katalog, diagnostics), conversions: [] };
  checkKatalog(compiled, diagnostics);
  const refusal = await refusalOf(op, compiled);
  const said = diagnostics.all.map(({ message }) => message).join("; ");
  if (isSound ? !refusal && !said : refusal && diagnostics.failed) return [];
  return [`${label}: loading says ${said || "nothing"}, and the server ${refusal ?? "takes it"}`];
}

async function assertAgreement(op, cases, others = []) {
  const found = await Promise.all(cases.map((one) => disagreementOn(op, one, others)));
  assert.deepEqual(found.flat(), []);
}

function casesOf([subject, refused, accepted], childrenWith) {
  return [refused, accepted].flatMap((values, isSound) =>
    values.split("|").filter(Boolean).map((value) => ({
      children: childrenWith(value),
      isSound,
      label: `${subject} = ${value}`,
    }))
  );
}

/** The sound manifest, and one for each value of each row. */
function manifestCases(title, [body, rows]) {
  const [apiVersion, kind, prefix] = title.split(" ");
  function childrenWith(path, value) {
    const manifest = { apiVersion, kind, metadata: { name: "x" }, ...parse(`{ ${body} }`) };
    const keys = [prefix, path].filter(Boolean).join(".").split(".");
    const parent = keys.slice(0, -1).reduce(
      (owner, key, at) => owner[key] ??= keys[at + 1] === "0" ? [] : {},
      manifest,
    );
    parent[keys.at(-1)] = value && "VALUE";
    return `resources: [{ manifest: ${JSON.stringify(manifest).replace('"VALUE"', ` ${blockFree(value)} `)} }]`;
  }
  const sound = { children: childrenWith("unset"), isSound: true, label: title };
  return [sound, ...rows.flatMap((row) => casesOf(row, (value) => childrenWith(row[0], value)))];
}

/** Plain text with a comma needs quotes inside braces. */
function blockFree(value = "") {
  return /^[^[{"].*,/.test(value) ? JSON.stringify(value) : value;
}

describe("loading and the API server agree", () => {
  for (const [title, table] of Object.entries(MANIFESTS)) {
    it(`on ${title}`, async () => {
      const op = await useOperator(cluster);
      // A Pod is refused until its account exists.
      await op.apply({ kind: "ServiceAccount", metadata: { name: "default" } });
      await assertAgreement(op, manifestCases(title, table));
    });
  }

  it("on a custom kind", async () => {
    const op = await useOperator(cluster);
    await op.crd("Widget", { spec: WIDGET_SPEC });
    const entry = op.entry(`schema: { spec: ${JSON.stringify(WIDGET_SPEC)} }`, "Widget");
    await assertAgreement(op, manifestCases(`${op.group}/v1 Widget`, WIDGET), [entry]);
  });

  it("on shorthands, patches and templates", async () => {
    const cases = CHILDREN.flatMap((row) => casesOf(row, (value) => row[0].replace("X", () => value)));
    await assertAgreement(await useOperator(cluster), cases);
  });
});
