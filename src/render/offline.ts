// Rendering from files, with no cluster.
import { UserError } from "../common/errors.ts";
import { asList, getKey, getPath, type Json } from "../common/json.ts";
import type { Entry } from "../katalog/katalog.ts";
import { pluralOf } from "../katalog/schema/names.ts";
import { findBuiltinKinds, type KindQuery } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import { type KindInfo, kindsOfCrd } from "../kube/openapi.ts";
import { childReads, type LinkedChild } from "../compile/child-graph.ts";
import { withDefaults } from "../schema/defaults.ts";
import { literalText, type Path } from "../expression/expression.ts";
import { DEFAULT_INSTANCE, groupKindOf, groupKindOfObject, marksOf } from "../metadata/marks.ts";
import type { Revision } from "../compile/revision.ts";
import { admit, describe, render, type Rendering } from "./render.ts";
import { matchesKind, matchesQuery, type World } from "./world.ts";
import { chooseWriter } from "../compile/writer.ts";

/** Gives a CR in another version of its kind. */
export type Convert = (cr: KubeObject, version: string) => KubeObject;

/** A kind as the built-in table or the Katalog's own CRDs know it. */
export function knownKind(query: KindQuery, entries: readonly Entry[]): KindInfo | undefined {
  const declared = entries.flatMap(({ crd }) => crd ? kindsOfCrd(crd) : []);
  return declared.find(({ resource }) => matchesKind(query, resource)) ?? findBuiltinKinds(query)[0];
}

function assumedKind({ group = "", version = "v1", kind = "", plural }: KindQuery): KindInfo {
  return {
    resource: { group, version, kind, plural: plural ?? pluralOf(kind), namespaced: true, hasStatus: true },
    type: ANY,
  };
}

export function revisionFor(revisions: readonly Revision[], cr: KubeObject): Revision {
  const query = { ...splitApiVersion(cr.apiVersion), kind: cr.kind };
  const revision = revisions.find(({ entry }) => matchesKind(query, entry.apiTypes));
  if (revision) return revision;
  const known = revisions.map(({ entry: { apiTypes: { group, version, kind } } }) =>
    version ? `${kind} (${group ? `${group}/` : ""}${version})` : kind
  );
  throw new UserError(`No entry is for ${cr.kind} (${cr.apiVersion}). The Katalog has: ${known.join(", ") || "none"}`);
}

/** A CR with the defaults of its own version, if the Katalog has that version's schema. */
export function withSchemaDefaults(revisions: readonly Revision[], cr: KubeObject): KubeObject {
  return withDefaults(cr, schemaFor(revisions, cr)) as KubeObject;
}

export function schemaFor(revisions: readonly Revision[], cr: KubeObject): Json | undefined {
  const { version } = splitApiVersion(cr.apiVersion);
  const versions = revisionsOfKind(revisions, cr).flatMap(({ entry }) =>
    asList(getPath(entry.crd, ["spec", "versions"]))
  );
  return getPath(versions.find((candidate) => getKey(candidate, "name") === version), ["schema", "openAPIV3Schema"]);
}

function revisionsOfKind(revisions: readonly Revision[], { apiVersion, kind }: KubeObject): Revision[] {
  return revisions.filter(({ entry }) =>
    matchesKind({ group: splitApiVersion(apiVersion).group, kind }, entry.apiTypes)
  );
}

/** The CR in the version of the entry that writes for its kind. A version that nothing declares stays as it is. */
export function asWriterSees(revisions: readonly Revision[], cr: KubeObject, convert: Convert): KubeObject {
  const ofKind = revisionsOfKind(revisions, cr);
  const { version } = splitApiVersion(cr.apiVersion);
  const wanted = chooseWriter(ofKind, undefined)?.entry.apiTypes.version ?? version;
  const isDeclared = schemaFor(revisions, cr) || ofKind.some(({ entry }) => entry.apiTypes.version === version);
  return wanted !== version && isDeclared ? convert(withSchemaDefaults(revisions, cr), wanted) : cr;
}

/** The CR as the API server would store it, and a World in which only `observed` exists. */
export function offlineWorld(
  revisions: readonly Revision[],
  written: KubeObject,
  observed: readonly KubeObject[],
  convert?: Convert,
): { revision: Revision; cr: KubeObject; world: World } {
  const entries = revisions.map(({ entry }) => entry);
  const revision = revisionFor(revisions, written);
  const findKind = (query: KindQuery) => knownKind(query, entries) ?? assumedKind(query);
  const kind = findKind({ ...splitApiVersion(written.apiVersion), kind: written.kind });
  const namespace = kind.resource.namespaced ? written.metadata.namespace ?? "default" : undefined;
  const defaulted = withSchemaDefaults(revisions, written);
  function read({ resource }: KindInfo): KubeObject[] {
    return observed.filter((object) => groupKindOfObject(object) === groupKindOf(resource)).map((object) =>
      resource.namespaced ? { ...object, metadata: { namespace, ...object.metadata } } : object
    );
  }
  const world: World = {
    marks: marksOf(DEFAULT_INSTANCE),
    kind,
    findKind,
    child: (kind, name) => read(kind).find((object) => matchesQuery(object, name)),
    read: (kind, query) => read(kind).filter((object) => matchesQuery(object, query)),
    reportsStatus: () => false,
    inVersion: (object, { resource }) => convert?.(object, resource.version),
  };
  return { revision, cr: { ...defaulted, metadata: { ...defaulted.metadata, namespace } }, world };
}

function readsHook(reads: readonly Path[]): boolean {
  return reads.some(([root]) => root === "hook");
}

/** The part of a Plan that can be rendered without running its hook. */
function withoutHook(revision: Revision): Revision {
  if (!revision.entry.hooks) return revision;
  const needy = revision.children.filter((child) => readsHook(childReads(child)));
  // Both blocks may declare one child, and half of it would mislead.
  function isHalfOf(child: LinkedChild, other: LinkedChild): boolean {
    return child.block !== other.block && literalText(child.kind) === literalText(other.kind) &&
      nameAsWritten(child) === nameAsWritten(other);
  }
  const isKept = (child: LinkedChild) => !needy.some((other) => other === child || isHalfOf(child, other));
  return {
    ...revision,
    vars: revision.vars.filter(({ value }) => !readsHook(value.reads)),
    cross: revision.cross.filter(({ reads }) => !readsHook(reads)),
    children: revision.children.filter(isKept),
    order: revision.order.filter(isKept),
  };
}

function nameAsWritten({ name }: LinkedChild): string | undefined {
  return name?.kind === "template" ? name.node.text : literalText(name);
}

/**
 * The children of one CR, and notes on those that can't be shown. With `convert`, the entry that writes for the kind
 * renders them; without it, the entry of the CR's own version does.
 */
export function renderOffline(
  revisions: readonly Revision[],
  written: KubeObject,
  observed: readonly KubeObject[],
  convert?: Convert,
): { manifests: KubeObject[]; notes: string[] } {
  const seen = convert ? asWriterSees(revisions, written, convert) : written;
  const { revision: whole, cr, world } = offlineWorld(revisions, seen, observed, convert);
  const revision = withoutHook(whole);
  const notes = whole.children.filter((child) => !revision.children.includes(child))
    .map(({ id, field }) => `${id ?? field} needs values from the hook, which runs only in a cluster`);
  const rendering = render(revision, admit(revision, cr, world, (warning) => notes.push(`Warning: ${warning}`)), world);
  const manifests = rendering.children.flatMap(({ desired }) => desired?.manifest ?? []);
  return { manifests, notes: [...notes, ...notesOn(rendering)] };
}

/** Why declared children have no manifest. */
export function notesOn({ children, unplaced }: Rendering): string[] {
  return [
    ...unplaced.map(({ field, waitingFor }) => `${field} is waiting for ${waitingFor}`),
    ...children.filter(({ desired }) => !desired).map((child) =>
      `${describe(child)} ${child.waitingFor ? `is waiting for ${child.waitingFor}` : "exists, and is made only once"}`
    ),
  ];
}
