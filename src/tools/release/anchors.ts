// An anchor is an extra owner reference that makes a child outlive its CR. Without a runtime, it has to go.
import { type Edit, editOf, type Failure, type InstanceEditOptions, writeEdits } from "../../kube/bulk-edit.ts";
import type { ApiResource, KubeObject } from "../../kube/objects.ts";
import { findChildren } from "../../metadata/find-children.ts";
import { marksOf } from "../../metadata/marks.ts";
import { anchorOf } from "../../metadata/references.ts";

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
    const { ownerReferences, namespace } = child.metadata;
    const anchor = anchorOf(owners.namespaced ? namespace : undefined, child);
    const others = ownerReferences?.filter((reference) => reference !== anchor);
    return anchor && editOf(child, { ownerReferences: others });
  }
  for (const [resource, ofKind] of Map.groupBy(children, ({ resource }) => resource)) {
    const write = async ({ name, metadata }: Edit) => void await client.patch(resource, name, { metadata });
    const edits = ofKind.flatMap(({ object }) => plan(object) ?? []);
    failures.push(...await writeEdits({ resource, plan, write }, edits, options));
  }
  return failures;
}
