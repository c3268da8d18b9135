// Who manages a CRD in a cluster. The annotations here are stored, so every later release must keep reading them.
import { shortHash } from "../common/hash.ts";
import { asObject, canonicalJson, entriesOf, getKey, type Json, withPath } from "../common/json.ts";
import { shellWord } from "../common/shell.ts";
import type { KubeObject } from "../kube/objects.ts";
import { HASH_ANNOTATION, KEY_PREFIX } from "../metadata/marks.ts";
import { keptFromPruning } from "./crds.ts";

const INSTALLER_ANNOTATION = `${KEY_PREFIX}installed-by`;
/** A user adds this prefix to hand a CRD over. The install then overwrites it, so it works only once. */
const INVITATION = "adopt:";
const HELM_RELEASE = "meta.helm.sh/release-name";

export interface Installer {
  instance: string;
  katalog: string;
  /** Whether a CRD that neither a Katalog nor Helm has claimed counts as handed over. */
  adopts?: boolean;
}

function nameOf({ instance, katalog }: Installer): string {
  return `${instance}/${katalog}`;
}

/** One for each installer, so that two which create one CRD at once conflict instead of overwriting. */
export function managerOf(installer: Installer): string {
  return `orkestra-crds-${shortHash(nameOf(installer))}`;
}

export function markedBy(installer: Installer, crd: KubeObject): KubeObject {
  return withPath(crd, ["metadata", "annotations"], {
    ...keptFromPruning(crd).metadata.annotations,
    [INSTALLER_ANNOTATION]: nameOf(installer),
    [HASH_ANNOTATION]: shortHash(canonicalJson(crd)),
  });
}

export function ownershipOf(installer: Installer, live: KubeObject): "owner" | "invited" | "stranger" {
  const mark = live.metadata.annotations?.[INSTALLER_ANNOTATION];
  if (mark === INVITATION + nameOf(installer)) return "invited";
  if (installer.adopts && !mark && !live.metadata.annotations?.[HELM_RELEASE]) return "invited";
  return mark === nameOf(installer) ? "owner" : "stranger";
}

/** Whether a `fieldsV1` tree has a path as a conflict spells it, where a key may itself hold dots. */
export function ownsField(fields: Json | undefined, path: string): boolean {
  return entriesOf(asObject(fields)).some(([step, inner]) => {
    const start = step.replace(/^f:/, ".");
    return path === start || path.startsWith(`${start}.`) && ownsField(inner, path.slice(start.length));
  });
}

export function describeManager(live: KubeObject): string {
  const mark = live.metadata.annotations?.[INSTALLER_ANNOTATION];
  const [, instance, katalog] = /^(?:adopt:)?([^/]+)\/(.+)$/s.exec(mark ?? "") ?? [];
  if (katalog) return `the Katalog ${JSON.stringify(katalog)} of instance ${JSON.stringify(instance)}`;
  const release = live.metadata.annotations?.[HELM_RELEASE];
  if (release) return `the Helm release ${JSON.stringify(release)}`;
  const managers = (live.metadata.managedFields ?? []).filter(({ fieldsV1 }) => getKey(fieldsV1, "f:spec"))
    .map(({ manager }) => JSON.stringify(manager));
  return [...new Set(managers)].join(" and ") || "something else";
}

export function handoverCommand(installer: Installer, name: string): string {
  const mark = `${INSTALLER_ANNOTATION}=${INVITATION}${nameOf(installer)}`;
  return `kubectl annotate --overwrite crd ${name} ${shellWord(mark)}`;
}
