// Every served version's watch shows every object, so of one kind's entries only one may write.
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import { compareVersions } from "../katalog/schema/names.ts";
import { nodeAt, textAt } from "../katalog/source.ts";
import { kindsOfCrd } from "../kube/openapi.ts";

interface Revision {
  readonly entry: Entry;
  readonly manages: boolean;
}

/** The storage version's entry if it has anything to write, else the highest version that has. */
export function chooseWriter<T extends Revision>(revisions: readonly T[], storageVersion?: string): T | undefined {
  const versionOf = ({ entry }: Revision) => entry.apiTypes.version ?? "";
  const candidates = revisions.filter(({ manages }) => manages)
    .sort((a, b) => compareVersions(versionOf(a), versionOf(b)));
  const stored = storageVersion ?? declaredStorageVersion(revisions);
  return candidates.find((revision) => versionOf(revision) === stored) ?? candidates[0];
}

/** As far as the Katalog tells. */
export function declaredStorageVersion(revisions: readonly Revision[]): string | undefined {
  const crd = revisions.find(({ entry }) => entry.crd)?.entry.crd;
  if (crd) return kindsOfCrd(crd)[0]?.storageVersion;
  return revisions.map(({ entry }) => textAt(entry.node, "conversion", "storageVersion")).find(Boolean);
}

/** For each kind with several entries, names the one that writes and warns about the templates that it shadows. */
export function checkWriters(revisions: readonly Revision[], diagnostics: Diagnostics): void {
  const kindOf = ({ entry: { apiTypes } }: Revision) => `${apiTypes.group}/${apiTypes.kind ?? apiTypes.plural}`;
  for (const ofKind of Map.groupBy(revisions, kindOf).values()) {
    const writer = ofKind.length > 1 ? chooseWriter(ofKind)?.entry : undefined;
    if (!writer) continue;
    const { name, apiTypes: { kind }, node } = writer;
    // The installed CRD has the last word, and it can't be seen from here.
    const others = ofKind.flatMap(({ entry }) => entry.apiTypes.version ?? [])
      .filter((version) => chooseWriter(ofKind, version)?.entry !== writer);
    const unless = others.length > 0 ? `, unless the installed CRD stores ${others.join(" or ")}` : "";
    const writes = `Entry "${name}" writes the children, status and finalizers of every ${kind}${unless}`;
    diagnostics.note(node.origin, writes, unless && '"ork validate --cluster" asks the cluster');
    for (const { entry } of ofKind.filter(({ manages, entry }) => manages && entry !== writer)) {
      const message = `The templates of "${entry.name}" are not used while "${name}" writes`;
      const hint = "They take over if theirs becomes the storage version";
      diagnostics.warning(nodeAt(entry.node, "operatorBox")?.origin, message, hint);
    }
  }
}
