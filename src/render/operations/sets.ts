// Lays the patches of `set` steps over a child.
import { shortHash } from "../../common/hash.ts";
import { canonicalJson, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { OperationRun } from "../../metadata/ledger.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import type { Child } from "../child.ts";
import type { Desired } from "../desired.ts";

/** A patched child's hash is that of its manifest, this, and a digest of the patches. So it still tells what is under them. */
const PATCHED = "+";

export function hasId({ candidates }: Pick<Child, "candidates">, ids: readonly string[]): boolean {
  return candidates.some(({ declaration: { id } }) => id !== undefined && ids.includes(id));
}

export function patchesFor(child: Child, sets: OperationRun["sets"]): JsonObject[] {
  return sets.filter((set) => hasId(child, [set.child]) && (set.name ?? child.name.name) === child.name.name)
    .map(({ patch }) => patch);
}

export function unpatchedHash(hash: string): string {
  return hash.split(PATCHED)[0]!;
}

function suffixOf(patches: readonly JsonObject[]): string {
  return patches.length > 0 ? PATCHED + shortHash(canonicalJson([...patches])).slice(0, 12) : "";
}

/** Whether the object was last written with the child's patches, and no others. */
export function hasItsPatches({ live, patches = [] }: Child): boolean {
  const hash = live?.metadata.annotations?.[HASH_ANNOTATION] ?? "";
  return hash === unpatchedHash(hash) + suffixOf(patches);
}

/** The child with `manifest` under its patches. */
export function withManifest(child: Child, manifest: Desired | undefined): Child {
  const { patches } = child;
  if (!manifest || !patches) return { ...child, desired: manifest, unpatched: undefined };
  const hash = manifest.hash + suffixOf(patches);
  const patched = (object: KubeObject) =>
    withPath(patches.reduce(mergeOver, object), ["metadata", "annotations", HASH_ANNOTATION], hash) as KubeObject;
  const desired = { ...manifest, manifest: patched(manifest.manifest), managed: patched(manifest.managed), hash };
  return { ...child, desired, unpatched: manifest };
}
