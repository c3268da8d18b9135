import { ObjectCache } from "../../cache/object-cache.ts";
import type { Subscription } from "../../cache/watch-pool.ts";
import type { ApiResource, KubeObject, ObjectName } from "../../kube/objects.ts";
import { groupKindOf, OWNER_KEY } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";

/** Shows children as dry runs would have left them. A `Store` takes only newer versions, and a dry run makes none. */
export class DryCache extends ObjectCache {
  /** Undefined for one that would be gone. */
  readonly #answers = new Map<string, KubeObject | undefined>();
  /** The names among them, by owner and kind. */
  readonly #written = new Map<string, ObjectName[]>();

  override remember(resource: ApiResource, child: KubeObject): KubeObject {
    this.#answers.set(childKey(groupKindOf(resource), child.metadata), child);
    const group = `${child.metadata.labels?.[OWNER_KEY]} ${groupKindOf(resource)}`;
    this.#written.set(group, [...this.#written.get(group) ?? [], child.metadata]);
    return child;
  }

  override forget(resource: ApiResource, child: KubeObject): void {
    this.#answers.set(childKey(groupKindOf(resource), child.metadata), undefined);
  }

  override labelled(watch: Subscription, ownerHash: string): readonly KubeObject[] {
    const groupKind = groupKindOf(watch.resource);
    const objects = new Map<string, KubeObject | undefined>();
    for (const object of super.labelled(watch, ownerHash)) objects.set(childKey(groupKind, object.metadata), object);
    for (const name of this.#written.get(`${ownerHash} ${groupKind}`) ?? []) {
      objects.set(childKey(groupKind, name), undefined);
    }
    return [...objects].flatMap(([key, object]) => (this.#answers.has(key) ? this.#answers.get(key) : object) ?? []);
  }

  override child(resource: ApiResource, name: ObjectName): KubeObject | undefined {
    const key = childKey(groupKindOf(resource), name);
    return this.#answers.has(key) ? this.#answers.get(key) : super.child(resource, name);
  }
}
