// A child that names a sibling must get that sibling, and never someone else's object of the same name.
import { isRole } from "../../metadata/marks.ts";
import type { Blocker } from "../../render/progress.ts";
import { referencesIn, refersToObject } from "../../render/references.ts";
import { type Child, describe, type Rendering } from "../../render/render.ts";
import { block, type Change } from "../change.ts";
import { conflictWith, type Declared } from "./conflicts.ts";
import { type Facts, orHeld } from "./facts.ts";
import { revocationOf } from "./revoke.ts";

/** Whether a child is held up for good by a conflict that is a sibling's. */
export function isMisdirection({ isSiblings, stalled }: Blocker): boolean {
  return !!isSiblings && !!stalled;
}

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

  namedBy({ key, desired }: Child): Declared[] {
    if (this.#byName.size === 0 || !desired) return [];
    return referencesIn(desired.manifest).flatMap((reference) =>
      this.#byName.get(reference.name)?.filter((sibling) =>
        sibling.key !== key && refersToObject(reference, sibling.kind.resource, sibling.name)
      ) ?? []
    );
  }

  /** Refuses a child that names someone else's object, and takes away access that points at one already. */
  refusalOf(child: Child): readonly Change[] {
    return orHeld(child.key, `write ${describe(child)}`, () => {
      for (const sibling of this.namedBy(child)) {
        const existing = this.#facts.lookups.get(sibling.kind.resource, sibling.name);
        const conflict = existing && conflictWith(this.#facts, sibling, existing);
        if (!conflict) continue;
        const message = `${conflict.message}. ${describe(child)} refers to it, so it isn't written`;
        const isRevoked = conflict.stalled && child.live;
        return [
          block(child.key, { ...conflict, message, isSiblings: true }, child),
          ...isRevoked ? revocationOf(this.#facts, child.key, "it points at someone else's object") : [],
        ];
      }
      return [];
    });
  }
}
