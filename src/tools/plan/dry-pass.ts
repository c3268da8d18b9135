import { ObjectCache } from "../../cache/object-cache.ts";
import type { ApiResource, KubeObject, ObjectName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { groupKindOf } from "../../metadata/marks.ts";
import { isOurs } from "../../reconcile/ownership.ts";
import { Pass } from "../../reconcile/pass.ts";
import { childKey } from "../../render/candidates.ts";

/** A `Store` takes only answers with a newer version, and a dry run's has none, so they are kept apart here. */
export class DryObserver extends ObjectCache {
  readonly #answers = new Map<string, KubeObject | null>();

  override remember(resource: ApiResource, child: KubeObject): KubeObject {
    this.#answers.set(childKey(groupKindOf(resource), child.metadata), child);
    return child;
  }

  override forget(resource: ApiResource, child: KubeObject): void {
    this.#answers.set(childKey(groupKindOf(resource), child.metadata), null);
  }

  /** Null if it would be gone, and undefined if nothing has happened to it. */
  answerFor(
    resource: ApiResource,
    name: ObjectName,
  ): KubeObject | null | undefined {
    return this.#answers.get(childKey(groupKindOf(resource), name));
  }
}

/** A pass that sees its children as its dry runs would have left them. */
export class DryPass extends Pass {
  readonly warnings = new Set<string>();

  override child(kind: KindInfo, name: ObjectName): KubeObject | undefined {
    const live = super.child(kind, name);
    const answer = (this.context.cache as DryObserver).answerFor(
      kind.resource,
      name,
    );
    if (answer === undefined) return live;
    return answer && isOurs(answer, this.owner, this.marks, true) ? this.seen(answer) : undefined;
  }

  override warn(reason: string, note: string): void {
    if (reason === "ValidationWarning" || reason === "PruneFailed") {
      this.warnings.add(this.mask.text(note));
    }
  }
}
