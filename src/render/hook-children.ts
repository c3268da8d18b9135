import { isObject, type Json, type JsonObject } from "../common/json.ts";
import { awaitedBy, type LinkedChild } from "../compile/child-graph.ts";
import { compileBehaviour, manifestForm } from "../compile/children.ts";
import type { Revision } from "../compile/revision.ts";
import { Compiler, constant } from "../expression/compiler.ts";
import { Stall } from "../expression/errors.ts";
import type { HookOutput } from "../hooks/runner.ts";
import { Diagnostics } from "../katalog/diagnostics.ts";
import { type MapNode, nodeAt, type Origin, type SourceNode } from "../katalog/source.ts";
import type { Extras } from "./resolve.ts";

const OPTIONS = ["id", "after", "once", "retain", "adopt", "recreate", "ignore", "optional", "reconcile"];

function toNode(value: Json | undefined, origin: Origin): SourceNode {
  if (Array.isArray(value)) return { kind: "list", origin, items: value.map((item) => toNode(item, origin)) };
  if (!isObject(value)) return { kind: "scalar", origin, value: value ?? null, text: String(value) };
  const entries = Object.entries(value).map(([key, item]) =>
    [key, { keyOrigin: origin, value: toNode(item, origin) }] as const
  );
  return { kind: "map", origin, entries: new Map(entries) };
}

/** What a hook's result adds to a render. */
export function extrasOf(revision: Revision, { values, resources }: HookOutput): Extras {
  return { values: values ?? null, children: resources && childrenOfHook(revision, resources) };
}

/** Declarations for the resources that a hook returned. They are data, so nothing in them is read as a template. */
function childrenOfHook(revision: Revision, resources: readonly JsonObject[]): LinkedChild[] {
  const { origin } = nodeAt(revision.entry.node, "operatorBox", "hooks") ?? revision.entry.node;
  const diagnostics = new Diagnostics();
  const children: LinkedChild[] = [];
  for (const [index, resource] of resources.entries()) {
    const place = { field: `the hook's resources[${index}]`, origin };
    const { manifest, ...options } = isObject(resource.manifest) && !resource.kind ? resource : { manifest: resource };
    const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key));
    if (unknown) diagnostics.error(origin, `${place.field} has the unknown option "${unknown}"`);
    const node = toNode({ reconcile: true, ...options }, origin) as MapNode;
    const form = manifestForm(constant(manifest ?? null, place));
    // A hook may have taken the namespace from the CR, so the namespace rules treat it as computed.
    const namespace = form.namespace && { ...form.namespace, reads: [["hook"]] };
    const behaviour = compileBehaviour(node, place.field, "hook", new Compiler(diagnostics));
    const awaited = awaitedBy(behaviour, [...revision.children, ...children], diagnostics);
    children.push({ ...place, ...behaviour, ...form, namespace, awaited, suppliers: [], inputs: [] });
  }
  if (!diagnostics.failed) return children;
  throw new Stall("RenderFailed", `Cannot use the hook's result: ${diagnostics.all[0]!.message}`);
}
