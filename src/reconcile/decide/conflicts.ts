// Judges an object that has a child's name, and that the cache didn't show as ours. A child that names a sibling must get
// that sibling, and never someone else's object of the same name.
import { withPath } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { ADOPTED_LABEL, isRole, NAMESPACE, OFFERED_KEY, RETAIN_ANNOTATION } from "../../metadata/marks.ts";
import type { Target } from "../../render/candidates.ts";
import { isChosen, isOffered } from "../../render/offered-objects.ts";
import type { Blocker } from "../../render/progress.ts";
import { referencesIn, refersToObject } from "../../render/references.ts";
import { type Child, describe, isRetained } from "../../render/child.ts";
import type { Rendering } from "../../render/render.ts";
import { block, type Change } from "../change.ts";
import { type Facts, orHeld, type Parent } from "./facts.ts";
import { holderOf, isCopy, isOurs } from "./ownership.ts";
import { revocationOf } from "./revoke.ts";
import { isAdopted } from "./stamps.ts";

/** Objects that aren't ours aren't watched, so one that is in the way is looked at again this often. */
export const FOREIGN_RECHECK_MS = 15_000;
const DELETION_RECHECK_MS = 2_000;

type Declared = Target & Pick<Child, "candidates">;

/** The child's name is taken. After an adoption, the next round renders with the object and updates it. */
export function decideAdoption(
  facts: Facts,
  child: Child,
  existing: KubeObject,
  undeclared?: readonly string[],
): Change {
  const { key, candidates, ownership: { labels, annotations } } = child;
  const conflict = conflictWith(facts, child, existing);
  if (conflict) return block(key, conflict, child);
  const wasOurs = isStillOurs(facts, existing, facts.history.uidOf(key));
  const live = wasOurs ? existing : asAdopted(existing);
  // A retained child must never refer to the CR, or Kubernetes could collect it.
  const retained = { labels, annotations: { [RETAIN_ANNOTATION]: "true", ...annotations } };
  const ownership = isRetained(candidates, isAdopted(facts, live, candidates)) ? retained : child.ownership;
  const reason = wasOurs ? "it was this CR's child before" : 'it exists, and "adopt" is set';
  return { is: "adopt", key, child: { ...child, ownership }, live, wasOurs, undeclared, reason };
}

export function asAdopted(existing: KubeObject): KubeObject {
  return withPath(existing, ["metadata", "labels", ADOPTED_LABEL], "true");
}

/** `kubectl replace` can remove every mark from a child, but not its uid. */
export function isStillOurs(parent: Parent, object: KubeObject, lastUid: string | undefined): boolean {
  const { cr, owner, marks } = parent;
  return isOurs(object, owner, marks, true) || isCopy(parent, object) ||
    (lastUid === object.metadata.uid && !holderOf(object, cr, owner, marks));
}

/** Why `existing` can't be the child, if it can't. */
export function conflictWith(facts: Facts, child: Declared, existing: KubeObject): Blocker | undefined {
  if (existing.metadata.deletionTimestamp) {
    const message = `${describe(child)} is waiting for an object of that name to be deleted`;
    return { reason: "Waiting", message, recheckMs: DELETION_RECHECK_MS };
  }
  if (isStillOurs(facts, existing, facts.history.uidOf(child.key))) return undefined;
  const objection = objectionToAdopting(facts, child, existing);
  if (!objection) return undefined;
  const message = `${describe(child)} already exists and ${objection}`;
  return { reason: "Conflict", message, stalled: true, recheckMs: FOREIGN_RECHECK_MS };
}

function objectionToAdopting(
  parent: Parent,
  { groupKind, candidates }: Declared,
  existing: KubeObject,
): string | undefined {
  const { cr, owner, marks, revision: { entry } } = parent;
  const holder = holderOf(existing, cr, owner, marks);
  if (holder) return `belongs to ${holder}`;
  if (!candidates.some(({ declaration }) => declaration.options.adopt)) {
    return `was not made by this ${cr.kind}. Rename it, or set "adopt: true"`;
  }
  // The namespace rules have judged a Namespace already.
  const isNear = groupKind === NAMESPACE ||
    (!!cr.metadata.namespace && existing.metadata.namespace === cr.metadata.namespace);
  const isPicked = candidates.some(({ declaration }) =>
    !declaration.name || declaration.block === "hook" || isChosen(declaration.name)
  );
  if (isNear || !isPicked || isOffered(existing, { entry, cr })) return undefined;
  return `is not offered to this ${cr.kind}. To have it adopted, label it ${OFFERED_KEY}=true`;
}

/** Whether a child is held up for good by a conflict that is a sibling's. */
export function isMisdirection({ isSiblings, stalled }: Blocker): boolean {
  return !!isSiblings && !!stalled;
}

/** A child, or a patch. */
type Naming = { readonly key: string; readonly desired?: { readonly manifest: KubeObject } };

/** The siblings that a CR doesn't have yet. */
export class AbsentSiblings {
  readonly #facts: Facts;
  readonly #byName: ReadonlyMap<string, readonly Declared[]>;

  constructor(facts: Facts, { children, candidates, others }: Rendering) {
    this.#facts = facts;
    // A skipped Secret or account is how a CR brings its own. A skipped role would let it bind any.
    const skipped = [...candidates.values()].flat().filter(({ groupKind }) => isRole(groupKind));
    const unrendered = [...skipped, ...others].flatMap((candidate) =>
      candidate.target ? { ...candidate.target, candidates: [candidate] } : []
    );
    this.#byName = Map.groupBy([...children, ...unrendered].filter(({ live }) => !live), ({ name }) => name.name);
  }

  namedBy({ key, desired }: Naming): Declared[] {
    if (this.#byName.size === 0 || !desired) return [];
    return referencesIn(desired.manifest).flatMap((reference) =>
      this.#byName.get(reference.name)?.filter((sibling) =>
        sibling.key !== key && refersToObject(reference, sibling.kind.resource, sibling.name)
      ) ?? []
    );
  }

  /** Set where the name of a sibling that it refers to is someone else's. */
  conflictOver(naming: Naming): Blocker | undefined {
    for (const sibling of this.namedBy(naming)) {
      const existing = this.#facts.lookups.get(sibling.kind.resource, sibling.name);
      const conflict = existing && conflictWith(this.#facts, sibling, existing);
      if (conflict) return conflict;
    }
    return undefined;
  }

  /** Refuses a child that names someone else's object, and takes away access that points at one already. */
  refusalOf(child: Child): readonly Change[] {
    return orHeld(child.key, `write ${describe(child)}`, () => {
      const conflict = this.conflictOver(child);
      if (!conflict) return [];
      const message = `${conflict.message}. ${describe(child)} refers to it, so it isn't written`;
      const isRevoked = conflict.stalled && child.live;
      return [
        block(child.key, { ...conflict, message, isSiblings: true }, child),
        ...isRevoked ? revocationOf(this.#facts, child.key, "it points at someone else's object") : [],
      ];
    });
  }
}
