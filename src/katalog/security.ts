// A document's `security` is written into its entries, so that it stays with them when they are imported or printed.
import type * as z from "zod";
import { jsonEqual } from "../common/json.ts";
import { resolvePlainScalar } from "../common/yaml.ts";
import { findBuiltinKinds, isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { conform } from "./conform.ts";
import { Diagnostics, locate, quote } from "./diagnostics.ts";
import type { Protection } from "./katalog.ts";
import type { entrySettings } from "./shape/entry.ts";
import { security as securityShape } from "./shape/security.ts";
import { itemsOf, type MapNode, nodeAt, type SourceNode, textAt, toJson } from "./source.ts";
import { emptyMap, list, scalar, withKey, withNodeAt, withoutKeys } from "./tree.ts";

export const PROTECTION_KEYS = ["deletionProtection", "namespaceProtection"] as const;
export const ADMISSION_PATH = ["security", "webhooks", "admission", "enabled"] as const;

/** `entries` are the document's own and those that it imports. */
export function withSecurity(
  entries: readonly SourceNode[],
  document: MapNode,
  diagnostics: Diagnostics,
): SourceNode[] {
  const written = nodeAt(document, "security");
  // The check of the header reports its faults.
  const security = written && conform(securityShape, written, "", new Diagnostics());
  const [deletion, namespaces] = PROTECTION_KEYS.map((key) => nodeAt(security, key));
  return entries.map((entry) => {
    if (entry.kind !== "map") return entry;
    if (isBuiltin(entry)) {
      if ([deletion, namespaces].some(isEnabled) && !isFalse(nodeAt(entry, "enabled"))) {
        diagnostics.note(entry.origin, "This entry's kind is built in, and only custom kinds are protected");
      }
      return entry;
    }
    const guarded = deletion ? withDeletion(entry, deletion) : entry;
    return namespaces ? withNamespaces(guarded, namespaces, diagnostics) : guarded;
  });
}

export function asksForAdmission(document: SourceNode | undefined): boolean {
  return isTrue(nodeAt(document, ...ADMISSION_PATH));
}

/** The webhooks serve a whole runtime, so an import that asks for them gets them unless the importer says otherwise. */
export function withAdmissionOf(imported: readonly MapNode[], document: MapNode): MapNode {
  const asked = nodeAt(imported.find(asksForAdmission), ...ADMISSION_PATH);
  return asked && !nodeAt(document, ...ADMISSION_PATH) ? withNodeAt(document, ADMISSION_PATH, asked) : document;
}

/** Switching protection off removes the key, since a `false` would override an importer that switches it on. */
function withDeletion(entry: MapNode, block: SourceNode): MapNode {
  if (!isEnabled(block)) {
    const own = nodeAt(entry, "deletionProtection");
    if (own?.kind !== "map") return entry;
    return withKey(entry, "deletionProtection", withoutKeys(own, (key) => isTrue(nodeAt(own, key))));
  }
  return ["protectCRD", "protectCRs"].map((key) => ["deletionProtection", key])
    .filter((path) => !nodeAt(entry, ...path))
    .reduce((node, path) => withNodeAt(node, path, scalar(block.origin, true)), entry);
}

function withNamespaces(entry: MapNode, block: SourceNode, diagnostics: Diagnostics): MapNode {
  let own = nodeAt(entry, "namespaceProtection") ??
    withKey(emptyMap(block.origin), "enabled", scalar(block.origin, true));
  if (own.kind !== "map" || !isEnabled(own)) return entry;
  if (!isEnabled(block)) return withoutKeys(entry, (key) => key === "namespaceProtection");
  const restricted = nodeAt(block, "restrictedNamespaces");
  if (restricted) {
    const all = [...itemsOf(nodeAt(own, "restrictedNamespaces")), ...itemsOf(restricted)];
    own = withKey(own, "restrictedNamespaces", list(restricted.origin, all));
  }
  const [allowed, ownAllowed] = [block, own].map((node) => nodeAt(node, "allowedNamespaces"));
  if (allowed && ownAllowed && !jsonEqual(itemsOf(allowed).map(toJson), itemsOf(ownAllowed).map(toJson))) {
    const name = quote(textAt(entry, "name") ?? "");
    const message = `Entry ${name} is already kept to other namespaces, at ${locate(ownAllowed.origin)}`;
    const hint = 'To use this list, give the entry "namespaceProtection: {allowedNamespaces: null}"';
    diagnostics.error(allowed.origin, message, hint);
  }
  return withKey(entry, "namespaceProtection", allowed ? withKey(own, "allowedNamespaces", allowed) : own);
}

export function protectionOf(
  settings: z.output<typeof entrySettings>,
  node: MapNode,
  diagnostics: Diagnostics,
): Protection | undefined {
  const { protectCRD: crd = false, protectCRs: crs = false } = settings.deletionProtection ?? {};
  const block = settings.namespaceProtection;
  const sources = block && block.enabled !== false ? [settings, block] : [];
  const allowed = sources.flatMap(({ allowedNamespaces: globs }) => globs ? [[globs].flat()] : []);
  const restricted = [...new Set(sources.flatMap(({ restrictedNamespaces: globs }) => globs ?? []))];
  const bars = allowed.length + restricted.length > 0;
  if (!settings.enabled || !(crd || crs || bars)) return undefined;
  const { origin } = nodeAt(node, crd || crs ? "deletionProtection" : "namespaceProtection")!;
  if (isBuiltin(node)) {
    diagnostics.error(origin, "Protection of a built-in kind is not implemented", "Write an admission policy for it");
    return undefined;
  }
  if (crs && !crd) {
    diagnostics.warning(origin, "The CRs are protected but their CRD is not, and deleting that deletes them all");
  }
  return { crd, crs, ...bars && { namespaces: { allowed, restricted } } };
}

/** Refusing to delete every Pod, or to make ConfigMaps in kube-system, would stop the cluster. */
function isBuiltin(entry: MapNode): boolean {
  const [group, kind, plural] = ["group", "kind", "plural"].map((key) => textAt(entry, "apiTypes", key));
  if (group !== undefined) return group === "core" || isBuiltinGroup(group);
  return !nodeAt(entry, "crdFile") && !!(kind ?? plural) && findBuiltinKinds({ kind, plural }).length > 0;
}

function isEnabled(block: SourceNode | undefined): boolean {
  return !!block && !isFalse(nodeAt(block, "enabled"));
}

function isTrue(node: SourceNode | undefined): boolean {
  return node?.kind === "scalar" && resolvePlainScalar(node.text) === true;
}

export function isFalse(node: SourceNode | undefined): boolean {
  return node?.kind === "scalar" && resolvePlainScalar(node.text) === false;
}
