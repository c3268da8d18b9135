// Compiles `patches`: the fields that a CR sets on objects that it doesn't own.
import type { Compiler } from "../expression/compiler.ts";
import { partOf } from "../expression/expression.ts";
import type { Entry } from "../katalog/katalog.ts";
import { CHILD_OPTIONS, PATCH_OPTIONS } from "../katalog/shape/children.ts";
import { entriesAt, flagAt, itemsAt, type MapNode, nodeAt, type SourceNode } from "../katalog/source.ts";
import { withoutKeys } from "../katalog/tree.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import { grantsAccess, groupKindOf, isReservedKey, KEY_PREFIX, SECRET } from "../metadata/marks.ts";
import { checkLiterals, checkWrittenMetadata } from "./check-literals.ts";
import { declaredKind } from "./child-declaration.ts";
import type { LinkedChild } from "./child-graph.ts";
import { compileBehaviour, manifestForm } from "./children.ts";

/** It names its object as a child does, and under the same rules. */
export interface DeclaredPatch extends LinkedChild {
  /** Whether it takes fields that another writer has set. */
  readonly force: boolean;
}

/** The rest of the metadata decides whether the object lives. */
export const PATCHED_METADATA = ["name", "namespace", "labels", "annotations"];

/** The values that a patch replaces are kept on the object, where they mustn't be secret, or worth forging. */
export function mayBeOverridden(groupKind: string): boolean {
  return groupKind !== SECRET && !grantsAccess(groupKind);
}

export function compilePatches(box: SourceNode | undefined, entry: Entry, compiler: Compiler): DeclaredPatch[] {
  const patches = ["onCreate", "onReconcile"].flatMap((block) =>
    itemsAt(box, block, "patches").flatMap((node, index) =>
      node.kind === "map" ? compilePatch(node, `${block}.patches[${index}]`, compiler) : []
    )
  );
  if (patches[0] && entry.finalizers === false) {
    const message = "A patch needs a finalizer, so that it is taken off when its CR goes";
    compiler.diagnostics.error(patches[0].origin, message, 'Remove "finalizers: false"');
  }
  return patches;
}

function compilePatch(node: MapNode, field: string, compiler: Compiler): DeclaredPatch[] {
  const { diagnostics } = compiler;
  const isOption = (key: string) => PATCH_OPTIONS.includes(key);
  const isChilds = (key: string) => !isOption(key) && [...CHILD_OPTIONS, "manifest", "patch"].includes(key);
  const behaviour = compileBehaviour(withoutKeys(node, (key) => !isOption(key)), field, "onReconcile", compiler);
  const manifest = withoutKeys(node, (key) => isOption(key) || isChilds(key));
  const form = manifestForm(compiler.within(behaviour.forEach).value(manifest, field));
  for (const [key, { keyOrigin }] of node.entries) {
    if (key === "status") diagnostics.error(keyOrigin, "A patch can't set the status");
    if (!isChilds(key)) continue;
    const hint = `Write the manifest inline, with any of ${PATCH_OPTIONS.join(", ")} beside its keys`;
    diagnostics.error(keyOrigin, `"${key}" is for children, not for a patch`, hint);
  }
  for (const [key, { keyOrigin }] of entriesAt(node, "metadata")) {
    if (PATCHED_METADATA.includes(key)) continue;
    diagnostics.error(keyOrigin, `A patch can't set metadata.${key}`, "It can set labels and annotations");
  }
  for (const { origin } of nullsIn(manifest)) {
    diagnostics.error(origin, "A patch can't remove a field", "Give it a value, or leave it out");
  }
  for (
    const [key, { keyOrigin }] of ["labels", "annotations"].flatMap((map) => [...entriesAt(node, "metadata", map)])
  ) {
    // The reserved ones are reported as for any manifest.
    if (key.includes(KEY_PREFIX) && !isReservedKey(key)) diagnostics.error(keyOrigin, `A patch can't set ${key}`);
  }
  const kind = declaredKind(form);
  if (!kind || !partOf(form.body, ["metadata", "name"])) {
    const needed = kind ? '"metadata.name"' : '"apiVersion" and "kind", as plain text';
    if (!nodeAt(node, "manifest")) diagnostics.error(node.origin, `A patch needs ${needed}`);
    return [];
  }
  const force = !!flagAt(node, "force");
  if (force && !mayBeOverridden(groupKindOf(kind))) {
    const message = `A patch may add to a ${kind.kind}, but can't replace what it has`;
    diagnostics.error(nodeAt(node, "force")!.origin, message);
  }
  checkLiterals(form.body, findBuiltinKinds(kind)[0]?.type ?? ANY, diagnostics);
  checkWrittenMetadata(form, diagnostics);
  // Like an adoption, it reaches an object that exists, so a Namespace is under the namespace rules too.
  const options = { ...behaviour.options, adopt: true };
  return [{
    field,
    origin: node.origin,
    ...behaviour,
    ...form,
    options,
    force,
    awaited: [],
    suppliers: [],
    inputs: [],
  }];
}

function nullsIn(node: SourceNode): SourceNode[] {
  if (node.kind === "scalar") return node.value === null ? [node] : [];
  const parts = node.kind === "map" ? [...node.entries.values()].map(({ value }) => value) : node.items;
  return parts.flatMap(nullsIn);
}
