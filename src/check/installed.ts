// Says where a CRD, the Katalog's own or a cluster's, isn't what the Katalog takes it for.
import { type FindKind, indexByKind } from "../compile/known-kinds.ts";
import type { Revision } from "../compile/revision.ts";
import { chooseWriter, declaredStorageVersion } from "../compile/writer.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { flagAt, nodeAt } from "../katalog/source.ts";
import type { KindQuery } from "../kube/builtin-kinds.ts";
import type { KindInfo } from "../kube/openapi.ts";

type FindServed = (query: KindQuery) => Promise<KindInfo | undefined>;

/** For a query that found nothing, those that would find its CRD under another version, plural or kind. */
export function widerQueries({ group, version, kind, plural }: KindQuery): KindQuery[] {
  const names = [...kind ? [{ kind }] : [], ...plural ? [{ plural }] : []];
  return group === undefined ? [] : names.flatMap((name) => [{ group, version, ...name }, { group, ...name }]);
}

export function describeDifference(query: KindQuery, { resource }: KindInfo): string {
  const differences = (["version", "kind", "plural"] as const)
    .filter((part) => query[part] !== undefined && query[part] !== resource[part])
    .map((part) => `the ${part} "${resource[part]}", and not "${query[part]}"`);
  return `serves ${resource.kind} with ${differences.join("; ")}`;
}

/** Warns where the installed CRD makes the runtime act otherwise than the offline commands say. */
export async function checkInstalled(
  revisions: readonly Revision[],
  findOwn: FindKind,
  findServed: FindServed,
  diagnostics: Diagnostics,
): Promise<void> {
  const revisionsOf = indexByKind(revisions, ({ entry }) => entry.apiTypes);
  for (const revision of revisions) {
    const { apiTypes, node } = revision.entry;
    const served = await findServed(apiTypes);
    if (!served) continue;
    const { group, kind, namespaced } = served.resource;
    if ((findOwn(apiTypes)?.resource.namespaced ?? flagAt(node, "namespaced") ?? namespaced) !== namespaced) {
      const [installed, own] = namespaced ? ["namespaced", "cluster-scoped"] : ["cluster-scoped", "namespaced"];
      const message = `The installed ${kind} is ${installed}, and the Katalog's is ${own}`;
      diagnostics.warning(node.origin, message, "A CRD's scope can't change, so change the Katalog");
    }
    const ofKind = revisionsOf({ group, kind });
    const declared = declaredStorageVersion(ofKind);
    if (revision !== ofKind[0] || !served.storageVersion || served.storageVersion === declared) continue;
    const writer = chooseWriter(ofKind, served.storageVersion);
    const isOther = writer !== chooseWriter(ofKind);
    if (!declared && !isOther) continue;
    const written = ofKind.flatMap(({ entry }) => nodeAt(entry.node, "conversion", "storageVersion") ?? []);
    const message = `The installed CRD stores ${kind} as ${served.storageVersion}` +
      `${declared ? ` and not ${declared}` : ""}${isOther ? `, so entry "${writer!.entry.name}" writes` : ""}`;
    diagnostics.warning((written[0] ?? node).origin, message, 'Update the CRD, or make "storageVersion" agree with it');
  }
}
