// Works out which fields a CR sets on objects that it doesn't own.
import { asObject, type Json } from "../common/json.ts";
import { mergeOver } from "../common/merge.ts";
import { literalGroupKind } from "../compile/child-declaration.ts";
import { identityReads } from "../compile/child-graph.ts";
import { type DeclaredPatch, PATCHED_METADATA } from "../compile/patches.ts";
import { Pending, recover, RenderError } from "../expression/errors.ts";
import { mayBeUnknown, type Scope } from "../expression/evaluate.ts";
import { guardReads, type Path, readsOf } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";
import { KEY_PREFIX, NAMESPACE } from "../metadata/marks.ts";
import {
  type Candidate,
  candidatesOf,
  KindMissing,
  NoElements,
  scopeOf,
  type Subject,
  type Target,
} from "./candidates.ts";
import { awaitedSuccess, isCertain, isCrossKnown, isInDoubt } from "./certainty.ts";
import { describe } from "./child.ts";
import { renderPartial } from "./manifest.ts";
import { isChosen, isOffered, notOffered } from "./offered-objects.ts";
import { conditionsAgainst } from "./skipping.ts";

/** All that a CR sets on one object. `live` is absent while the object is. */
export interface Patch extends Target {
  readonly manifest: KubeObject;
  readonly force: boolean;
}

export interface Patches {
  readonly wanted: readonly Patch[];
  /** The keys and the kinds of the objects from which nothing may be taken off, since it isn't known what they want. */
  readonly spared: ReadonlySet<string>;
  readonly waits: readonly { readonly field: string; readonly wait: Pending }[];
}

const NO_PATCHES: Patches = { wanted: [], spared: new Set(), waits: [] };

/** Each has a watch, and a place in the CR's record. */
const MOST_PATCHED = 100;

export function patchCandidates(declaration: DeclaredPatch, scope: Scope, subject: Subject): Candidate[] {
  return candidatesOf(declaration, scope, { ...subject, world: { ...subject.world, child: () => undefined } });
}

/** `children` has the keys of the CR's own. */
export function renderPatches(
  declared: readonly DeclaredPatch[],
  scope: Scope,
  subject: Subject,
  children: { has(key: string): boolean },
): Patches {
  if (declared.length === 0) return NO_PATCHES;
  const wanted = new Map<string, Patch>();
  const spared = new Set<string>();
  const waits: Patches["waits"][number][] = [];
  for (const declaration of declared) {
    const { field, guard, forEach, optional, force } = declaration;
    const groupKind = literalGroupKind(declaration)!;
    const isListInDoubt = readsOf(forEach?.over).some((path) => !isCertain(path, scope));
    if (isListInDoubt || isUnsure(identityReads(declaration), scope)) spared.add(groupKind);
    for (const candidate of patchCandidates(declaration, scope, subject)) {
      const { target, obstacle } = candidate;
      const own = scopeOf(candidate, scope);
      const failed = conditionsAgainst(declaration, own);
      if (failed.length > 0) {
        const isOff = guard.when.some((one) => failed.includes(one) && !isUnsure(one.reads, own));
        if (!isOff && isUnsure(guardReads(guard), own)) spared.add(target?.key ?? groupKind);
        continue;
      }
      if (obstacle instanceof RenderError) throw obstacle;
      if (obstacle instanceof NoElements || (optional && obstacle instanceof KindMissing)) continue;
      const manifest = obstacle ?? recover(() => manifestOf(candidate, scope), Pending, (wait) => wait);
      if (manifest instanceof Pending) {
        spared.add(target?.key ?? groupKind);
        waits.push({ field, wait: manifest });
        continue;
      }
      const { key } = target!;
      const earlier = wanted.get(key);
      if (!earlier && wanted.size === MOST_PATCHED) {
        throw new RenderError(declaration, `A CR can patch at most ${MOST_PATCHED} objects`);
      }
      if (children.has(key)) {
        throw new RenderError(declaration, `${describe(target!)} is a child, so give that child the fields`);
      }
      if (earlier && earlier.force !== force) {
        throw new RenderError(declaration, `The patches of ${describe(target!)} must agree on "force"`);
      }
      const live = liveOf(declaration, target!, subject);
      if (!live && !optional) waits.push({ field, wait: new Pending(`${describe(target!)} to exist`) });
      wanted.set(key, {
        ...target!,
        live,
        force,
        manifest: mergeOver(earlier?.manifest ?? {}, manifest) as KubeObject,
      });
    }
  }
  return { wanted: [...wanted.values()], spared, waits };
}

/** A patch holds no data, so unlike a child it follows a condition on a sibling. Only what can't be seen spares it. */
function isUnsure(reads: readonly Path[], scope: Scope): boolean {
  return reads.some((path) =>
    isInDoubt(path, scope) || (path[0] === "cross" && !isCrossKnown(path, scope)) ||
    (path[0] === "hook" && mayBeUnknown(path, scope.data))
  );
}

function manifestOf(candidate: Candidate, scope: Scope): KubeObject {
  const manifest = renderPartial(candidate, scope);
  const doubt = awaitedSuccess(candidate.declaration.body.reads, scope);
  if (doubt) throw doubt;
  const { metadata } = manifest;
  const keysOf = (map: Json | undefined) => Object.keys(asObject(map));
  // With one of the runtime's keys, a CR could pause another, start its operations or offer itself a Secret.
  const [barred] = [
    ...keysOf(metadata).filter((key) => !PATCHED_METADATA.includes(key)).map((key) => `metadata.${key}`),
    ...[metadata.labels, metadata.annotations].flatMap(keysOf).filter((key) => key.includes(KEY_PREFIX)),
  ];
  if (barred) throw new RenderError(candidate.declaration, `A patch can't set ${barred}`);
  return manifest;
}

/** An object outside the CR's namespace that its author has picked must have been offered, as for an adoption. */
function liveOf(
  { name: declared }: DeclaredPatch,
  { kind, groupKind, name }: Target,
  subject: Subject,
): KubeObject | undefined {
  const { cr, world } = subject;
  const [live] = world.read(kind, name);
  const isNear = groupKind === NAMESPACE || (!!name.namespace && name.namespace === cr.metadata.namespace);
  if (live && !isNear && isChosen(declared) && !isOffered(live, subject)) throw notOffered(live, declared!, cr);
  return live;
}
