// The Katalog's entries, matched to what the cluster serves and grouped as their webhooks are.
import { asList, getKey, getPath } from "../../common/json.ts";
import type { Compiled, Revision } from "../../compile/revision.ts";
import { type Selection, selectionOf } from "../../compile/selection.ts";
import { chooseWriter } from "../../compile/writer.ts";
import type { Conversion } from "../../conversion/conversion.ts";
import { type Converted, Converter } from "../../conversion/converter.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import { CRDS, type Discovery } from "../../kube/discovery.ts";
import { ignoring } from "../../kube/errors.ts";
import { type ApiResource, type KubeObject, resourceName, splitApiVersion } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { groupKindOf, groupKindOfObject } from "../../metadata/marks.ts";
import { type AdmissionPath, webhookName } from "../../metadata/webhook-names.ts";
import type { AdmissionOptions } from "./options.ts";

export interface GuardedEntry {
  readonly revision: Revision;
  readonly kind: KindInfo;
  readonly selection: Selection;
  readonly writes: boolean;
}

/** The kind and the entries that one webhook covers. */
export interface GuardedKind {
  readonly webhook: string;
  readonly resource: ApiResource;
  readonly entries: readonly GuardedEntry[];
  /** Where the Katalog converts the kind, a request comes in the client's version. Otherwise, in the entry's. */
  readonly converter?: Converter;
  /** Those that an object must be convertible to. */
  readonly versions: readonly string[];
  readonly exemptNamespaces: readonly string[];
}

export interface GuardedKinds {
  readonly compiled: Compiled;
  readonly all: readonly GuardedKind[];
  /** Whether some entry's kind wasn't found. */
  readonly isWaiting: boolean;
  /** Set if a lookup failed, so that a kind which is left out may well exist. */
  readonly failure?: unknown;
}

type Sources = AdmissionOptions & { readonly discovery: Discovery };

export async function findGuardedKinds(compiled: Compiled, sources: Sources): Promise<GuardedKinds> {
  let failure: unknown;
  function note(error: unknown): undefined {
    failure ??= error;
  }
  const found = (await Promise.all(compiled.revisions.map(async (revision) => {
    const kind = await sources.discovery.find(revision.entry.apiTypes).catch(note);
    return kind ? [{ revision, kind }] : [];
  }))).flat();
  const byKind = Map.groupBy(found, ({ kind }) => groupKindOf(kind.resource));
  const all = await Promise.all([...byKind].map(([groupKind, ofKind]) => {
    const conversion = compiled.conversions.find((candidate) => groupKindOf(candidate) === groupKind);
    return guard(ofKind, conversion, sources).catch(note);
  }));
  const isWaiting = found.length < compiled.revisions.length || failure !== undefined;
  return { compiled, all: all.flatMap((kinds) => kinds ?? []), isWaiting, failure };
}

async function guard(
  found: readonly Pick<GuardedEntry, "revision" | "kind">[],
  conversion: Conversion | undefined,
  { client, namespaces, ownNamespace }: Sources,
): Promise<GuardedKind[]> {
  const { resource, storageVersion } = found[0]!.kind;
  const writer = chooseWriter(found.map(({ revision }) => revision), storageVersion);
  const entries = found.map(({ revision, kind }) => ({
    revision,
    kind,
    selection: selectionOf(revision.entry, kind.resource, namespaces),
    writes: revision === writer,
  }));
  const webhook = webhookName(resource);
  const exemptNamespaces = isBuiltinGroup(resource.group)
    ? [...new Set(["kube-system", ownNamespace ?? []].flat())]
    : [];
  if (!conversion) {
    // Only the API server can convert such a kind, and it does so once for each webhook.
    return entries.map((entry) => ({
      webhook: entries.length > 1 ? `${entry.kind.resource.version}.${webhook}` : webhook,
      resource: entry.kind.resource,
      entries: [entry],
      versions: [],
      exemptNamespaces,
    }));
  }
  const crd = await client.get(CRDS, { name: resourceName(resource) }).catch(ignoring(403)) ?? conversion.crd;
  const converter = new Converter(conversion, crd);
  const retired = asList(getPath(crd, ["spec", "versions"]))
    .filter((version) => !getKey(version, "served") && !getKey(version, "storage"))
    .map((version) => getKey(version, "name"));
  const versions = [...converter.versions.keys()].filter((version) => !retired.includes(version));
  return [{ webhook, resource, entries, converter, versions, exemptNamespaces }];
}

export function guardOf({ all }: GuardedKinds, object: KubeObject): GuardedKind | undefined {
  const { version } = splitApiVersion(object.apiVersion);
  return all.find(({ resource, converter }) =>
    groupKindOf(resource) === groupKindOfObject(object) &&
    (converter ? converter.versions.has(version) : resource.version === version)
  );
}

/** The entries that have something to do at `path`. */
export function entriesAt(path: AdmissionPath, { entries, converter }: GuardedKind): GuardedEntry[] {
  return entries.filter(({ revision: { rules, children, vars }, writes }) =>
    path === "/mutate"
      ? rules.mutations.length > 0
      : converter || rules.validations.length > 0 || (writes && children.length + vars.length > 0)
  );
}

export function inVersion({ converter }: GuardedKind, object: KubeObject, version: string): Converted {
  const isThere = splitApiVersion(object.apiVersion).version === version;
  return converter && !isThere ? converter.convert(object, version) : { object, problems: [] };
}
