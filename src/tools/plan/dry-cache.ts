import { ObjectCache } from "../../cache/object-cache.ts";
import type { ApiResource, KubeObject, ObjectName } from "../../kube/objects.ts";
import { groupKindOf } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";

/** Shows children as dry runs would have left them. A `Store` takes only newer versions, and a dry run makes none. */
export class DryCache extends ObjectCache {
  /** Undefined for one that would be gone. */
  readonly #answers = new Map<string, KubeObject | undefined>();

  override remember(resource: ApiResource, child: KubeObject): KubeObject {
    this.#answers.set(childKey(groupKindOf(resource), child.metadata), child);
    return child;
  }

  override forget(resource: ApiResource, child: KubeObject): void {
    this.#answers.set(childKey(groupKindOf(resource), child.metadata), undefined);
  }

  override child(resource: ApiResource, name: ObjectName): KubeObject | undefined {
    const key = childKey(groupKindOf(resource), name);
    return this.#answers.has(key) ? this.#answers.get(key) : super.child(resource, name);
  }
}
