// One Katalog manages a CR. Two would each prune what the other made.
import { shellWord } from "../common/shell.ts";
import { type ApiResource, keyOf, type KubeObject, resourceName } from "../kube/objects.ts";
import { hasOurFinalizer } from "../metadata/finalizers.ts";
import { instanceFlag, type Marks } from "../metadata/marks.ts";
import { readState } from "../metadata/state.ts";

/** Follows which Katalog has claimed each of one entry's CRs. */
export class KatalogClaims {
  readonly #katalog: string;
  readonly #marks: Marks;
  /** By key. One is kept when `kubectl replace` drops the annotation, which its Katalog is about to put back. */
  readonly #foreign = new Map<string, { uid: string | undefined; katalog: string }>();
  /** It stays set, so that no CR's author can stop the entry by naming another Katalog. */
  #hasOwn = false;

  constructor(katalog: string, marks: Marks) {
    this.#katalog = katalog;
    this.#marks = marks;
  }

  note(cr: KubeObject): void {
    const key = keyOf(cr.metadata);
    const { uid, katalog } = readState(cr, this.#marks);
    if (uid !== cr.metadata.uid) {
      if (this.#foreign.get(key)?.uid !== cr.metadata.uid) this.forget(key);
    } else if (katalog !== undefined && katalog !== this.#katalog) this.#foreign.set(key, { uid, katalog });
    else this.forget(key);
    this.#hasOwn ||= uid === cr.metadata.uid && katalog === this.#katalog;
  }

  forget(key: string): void {
    this.#foreign.delete(key);
  }

  /** The Katalog that was here first, if this one is second: it has claimed nothing, and so leaves new CRs too. */
  get first(): string | undefined {
    return this.#hasOwn ? undefined : this.#foreign.values().next().value?.katalog;
  }

  /** The other Katalog whose CR this is, if any. */
  rivalFor(cr: KubeObject): string | undefined {
    return this.#foreign.get(keyOf(cr.metadata))?.katalog ?? this.first;
  }

  /** Whether a CR has this Katalog's claim, or our finalizer and nobody's claim. */
  isHeld(cr: KubeObject, finalizers: readonly string[] | false): boolean {
    const { uid, katalog } = readState(cr, this.#marks);
    const isClaimed = uid === cr.metadata.uid && katalog !== undefined;
    return isClaimed ? katalog === this.#katalog : hasOurFinalizer(cr, this.#marks, finalizers);
  }

  explain(rival: string, resource: ApiResource): string {
    const command = `ork release ${resourceName(resource)} --to ${shellWord(this.#katalog)}${
      instanceFlag(this.#marks)
    }`;
    return `The Katalog ${JSON.stringify(rival)} manages ${resource.plural}, so this one writes nothing for them. ` +
      `To take them over, stop that one and run: ${command}`;
  }
}
