import { Diagnostics, locate } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "../support/loading.ts";
import { OfflineCluster } from "../../src/render/offline.ts";
import { compileRevisions } from "../../src/compile/revision.ts";
import { runPipeline } from "../../src/render/pipeline.ts";
import { compile, dedent, katalogOf } from "../support/operator.ts";

/** A Katalog for the kind App: `box` is its operatorBox, and `entry` any other fields. */
export function appKatalog(box, entry = "") {
  const head = "name: app\napiTypes: { group: test.io, version: v1, kind: App }";
  return katalogOf(`${head}\n${dedent(entry)}\noperatorBox:\n${(dedent(box) || "{}").replace(/^/gm, "  ")}`);
}

/** Compiles, and gives a function that renders the App "web" in the namespace "home". */
export async function renderer(box, entry) {
  const cluster = new OfflineCluster({ conversions: [], ...await compile(appKatalog(box, entry)) });
  return (spec = {}, { observed = [], metadata, world: overrides, fields, hook = { is: "not run" } } = {}) => {
    const written = {
      apiVersion: "test.io/v1",
      kind: "App",
      metadata: { name: "web", namespace: "home", uid: "u-1", ...metadata },
      spec,
      ...fields,
    };
    const { revision, world: offline } = cluster.prepare(written, observed);
    const world = { ...offline, ...overrides };
    const { cr: admitted, warnings, render } = runPipeline(revision, written, world);
    const { rendering, stall, reads } = render(hook);
    if (stall) throw stall;
    const manifests = rendering.children.map(({ desired }) => desired?.manifest);
    const names = rendering.children.map(({ name }) => name.name);
    const waiting = rendering.children.flatMap(({ waitingFor }) => waitingFor ?? []);
    return { ...rendering, world, reads, admitted, warnings, manifests, first: manifests[0], names, waiting };
  };
}

/** A renderer of one manifest named "x". `body` is the rest of its keys, in flow style. */
export function manifestRenderer(apiVersion, kind, body, box = "") {
  const child = `{ apiVersion: ${apiVersion}, kind: ${kind}, metadata: { name: x }, ${body.replaceAll("\n", " ")} }`;
  return renderer(`${dedent(box)}\nonReconcile: { resources: [{ manifest: ${child} }] }`);
}

export function object(kind, name, fields = {}, metadata = {}) {
  return { apiVersion: "v1", kind, metadata: { name, namespace: "home", ...metadata }, ...fields };
}

/** What loading reports, each with the line that it points at. */
export async function diagnose(box, entry) {
  const text = appKatalog(box, entry);
  const diagnostics = new Diagnostics();
  compileRevisions(await loadKatalog([{ name: "katalog.yaml", text, directory: "." }], diagnostics), diagnostics);
  return diagnostics.all.map((found) => ({
    ...found,
    line: text.split("\n")[Number(locate(found.origin).split(":")[1]) - 1],
  }));
}
