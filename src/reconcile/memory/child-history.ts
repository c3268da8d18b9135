import { ApiError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Applied } from "../../metadata/record.ts";
import type { Child } from "../../render/child.ts";

interface Entry {
  uid?: string;
  wasDeleted?: boolean;
  /** The last attempt to create it found its name taken. */
  isTaken?: boolean;
  settledAt?: string;
  applied?: Applied;
  /** The dry run of its adoption that has passed, while a sibling's holds it up. */
  passed?: { readonly request: string; readonly undeclared: readonly string[] };
}

/** What has happened to a CR's declared children, by key. See `History`. */
export class ChildHistory {
  readonly #entries = new Map<string, Entry>();
  /** The uids of children that we deleted or let go, until the watch shows it. */
  #removed: Set<string | undefined> | undefined;

  of(key: string): Readonly<Entry> {
    return this.#entries.get(key) ?? {};
  }

  note(key: string, news: Entry): void {
    const known = this.#entries.get(key);
    if (known) Object.assign(known, news);
    else this.#entries.set(key, news);
  }

  /** Notes who the declared children are, and forgets the rest. */
  keepOnly(children: readonly Child[]): void {
    const declared = new Set(children.map(({ key }) => key));
    for (const key of this.#entries.keys()) if (!declared.has(key)) this.#entries.delete(key);
    for (const { key, live } of children) if (live?.metadata.uid) this.note(key, { uid: live.metadata.uid });
  }

  /** Notes the removal before it is sent, because the watch may tell of it before the answer does. */
  async removing<T>({ metadata: { uid } }: KubeObject, remove: () => Promise<T>): Promise<T> {
    (this.#removed ??= new Set()).add(uid);
    try {
      return await remove();
    } catch (error) {
      if (error instanceof ApiError) this.#removed.delete(uid);
      throw error;
    }
  }

  /** For a child that the watch reports as gone. */
  wasRemovedByUs({ metadata }: KubeObject): boolean {
    return !!this.#removed?.delete(metadata.uid);
  }
}
