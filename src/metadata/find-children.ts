// Finds the children of one kind's CRs without a Katalog, from what is written on them.
import type { Failure } from "../kube/bulk-edit.ts";
import { type Client, listObjects } from "../kube/client.ts";
import { readServedVersions } from "../kube/discovery-versions.ts";
import { hasCode } from "../kube/errors.ts";
import type { ApiResource, KubeObject, ObjectName } from "../kube/objects.ts";
import { applyEntryOf } from "./field-set.ts";
import { groupKindOf, type Marks, OWNER_KEY, parseOwnerWords, RUNTIME_LABEL } from "./marks.ts";

export interface FoundChild {
  readonly resource: ApiResource;
  readonly object: KubeObject;
  readonly owner: ObjectName;
}

export interface ChildSearch {
  readonly owners: ApiResource;
  /** The namespaces of the CRs. Their children may lie anywhere. */
  readonly namespaces?: readonly string[];
  /** Each `group/Kind` to look in. */
  readonly kinds: ReadonlySet<string>;
  readonly marks: Marks;
  readonly label?: string;
}

/** `refused` has the kinds that may not be listed. */
export async function findChildren(
  client: Client,
  { owners, namespaces, kinds, marks, label }: ChildSearch,
): Promise<{ children: FoundChild[]; refused: Failure[] }> {
  const served = kinds.size > 0 ? (await readServedVersions(client)).flatMap(({ resources }) => resources ?? []) : [];
  const labelSelector = [`${RUNTIME_LABEL}=${marks.instance}`, ...label ? [label] : []].join();
  const children: FoundChild[] = [];
  const refused: Failure[] = [];

  async function search(resource: ApiResource, within?: readonly string[]): Promise<void> {
    for await (const object of listObjects(client, resource, { namespaces: within, labelSelector })) {
      const { groupKind, ...owner } = parseOwnerWords(object.metadata.annotations?.[OWNER_KEY] ?? "");
      const isWanted = groupKind === groupKindOf(owners) && (namespaces?.includes(owner.namespace) ?? true);
      if (!isWanted || !applyEntryOf(object, marks.manager)) continue;
      children.push({ resource, object: { ...object, data: undefined }, owner });
    }
  }
  for (const groupKind of kinds) {
    const resource = served.find((candidate) => groupKindOf(candidate) === groupKind);
    if (!resource) continue;
    try {
      await search(resource).catch(async (error) => {
        // Someone who may look only in the CRs' own namespaces still finds what lies there.
        if (!hasCode(error, 403) || !resource.namespaced || !namespaces) throw error;
        await search(resource, namespaces);
      });
    } catch (error) {
      if (!hasCode(error, 403, 404, 405)) throw error;
      if (error.code === 403) refused.push({ object: resource.plural, reason: error.message });
    }
  }
  return { children, refused };
}
