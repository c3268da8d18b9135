// Deleting a Namespace deletes all that is in it, so a bundle holds only one that nothing else has a use for.
import { shortHash } from "../../../common/hash.ts";
import { Diagnostics } from "../../../katalog/diagnostics.ts";
import type { Katalog } from "../../../katalog/katalog.ts";
import { isBuiltinGroup } from "../../../kube/builtin-kinds.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import { fitLabel } from "../../../metadata/names.ts";
import { leaderLease } from "../../../election/lease-marks.ts";
import { kindResolver } from "../../../rbac/kinds.ts";

/** Bundles that differ in their Katalog, instance or account get different ones. */
export function ownNamespaceOf(katalog: string, instance: string, account: string | undefined): string {
  const usual = leaderLease({ katalog, instance });
  const stem = !account || account === usual ? usual : `${usual}-${shortHash(account).slice(0, 8)}`;
  return fitLabel(`${stem}-runtime`);
}

/** The Namespace, with a quota that keeps the Katalog's CRs out of it. */
export function namespaceManifests({ entries }: Katalog, name: string, labels: Record<string, string>): KubeObject[] {
  // Diagnostics are dropped, since generating the RBAC rules has already warned of unknown kinds.
  const resolve = kindResolver(entries, [], new Diagnostics());
  const counts = entries.flatMap(({ apiTypes, node }) => resolve(apiTypes, node.origin) ?? [])
    .filter(({ namespaced, group }) => namespaced && !isBuiltinGroup(group))
    .map(({ plural, group }) => [`count/${plural}.${group}`, "0"]);
  const quota = {
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "only-for-the-runtime", namespace: name, labels },
    spec: { hard: Object.fromEntries(counts) },
  };
  return [{ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } }, ...counts.length > 0 ? [quota] : []];
}
