// An anchor is an extra owner reference that makes a child outlive its CR. Without a runtime, it has to go.
import type { ApiResource, KubeObject } from "../../kube/objects.ts";
import { marksOf } from "../../metadata/marks.ts";
import { anchorOf } from "../../metadata/references.ts";
import { findChildren } from "../../metadata/find-children.ts";
import { type Edit, type Failure, type InstanceEditOptions, nameOf, writeEdits } from "../../kube/bulk-edit.ts";

/** `kinds` are the children's kinds. Gives the failures. */
export async function removeAnchors(
  owners: ApiResource,
  kinds: ReadonlySet<string>,
  options: InstanceEditOptions,
): Promise<Failure[]> {
  const { client, instance, namespaces } = options;
  const { children, refused } = await findChildren(client, { owners, namespaces, kinds, marks: marksOf(instance) });
  const failures = [...refused];
  function plan(child: KubeObject): Edit | undefined {
    const { resourceVersion, ownerReferences, namespace } = child.metadata;
    const anchor = anchorOf(owners.namespaced ? namespace : undefined, child);
    const others = ownerReferences?.filter((reference) => reference !== anchor);
    return anchor && { name: nameOf(child), metadata: { resourceVersion, ownerReferences: others } };
  }
  for (const [resource, ofKind] of Map.groupBy(children, ({ resource }) => resource)) {
    const write = async ({ name, metadata }: Edit) => void await client.patch(resource, name, { metadata });
    const edits = ofKind.flatMap(({ object }) => plan(object) ?? []);
    failures.push(...await writeEdits({ resource, plan, write }, edits, options));
  }
  return failures;
}
