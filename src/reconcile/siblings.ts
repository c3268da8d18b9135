// A child that names a sibling must get that sibling, and never someone else's object of the same name.
import type { KubeObject } from "../kube/objects.ts";
import { isRole } from "../metadata/marks.ts";
import type { Blocker } from "../render/progress.ts";
import { referencesIn, refersToObject } from "../render/references.ts";
import { type Child, describe, type Rendering } from "../render/render.ts";
import { conflictWith, type Declared } from "./conflicts.ts";
import type { Pass } from "./pass.ts";

/** Whether a child is held up for good by a conflict that is a sibling's. */
export function isMisdirection({ isSiblings, stalled }: Blocker): boolean {
  return !!isSiblings && !!stalled;
}

/** The siblings that a CR doesn't have yet, for one round of writes. */
export class AbsentSiblings {
  readonly #pass: Pass;
  readonly #byName: ReadonlyMap<string, readonly Declared[]>;
  readonly #objects = new Map<string, Promise<KubeObject | undefined>>();

  constructor(pass: Pass, { children, candidates, others }: Rendering) {
    this.#pass = pass;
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

  /** Asks the server, because the cache shows only our own objects. */
  async conflictFor(child: Child): Promise<Blocker | undefined> {
    for (const sibling of this.namedBy(child)) {
      this.#pass.looksFurther = true;
      const existing = await this.#fetch(sibling);
      const conflict = existing && conflictWith(this.#pass, sibling, existing);
      if (!conflict) continue;
      const message = `${conflict.message}. ${describe(child)} refers to it, so it isn't written`;
      return { ...conflict, message, isSiblings: true };
    }
    return undefined;
  }

  #fetch({ key, kind, name }: Declared): Promise<KubeObject | undefined> {
    const { context: { client }, signal } = this.#pass;
    if (!this.#objects.has(key)) this.#objects.set(key, client.get(kind.resource, name, { signal }));
    return this.#objects.get(key)!;
  }
}
