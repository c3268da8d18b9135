// Stands in for a cluster where there are only files, so that the pipeline can run on them.
import { UserError } from "../common/errors.ts";
import { type FindKind, indexByKind, kindFinder, matchesKind } from "../compile/known-kinds.ts";
import type { Compiled, Revision } from "../compile/revision.ts";
import { chooseWriter } from "../compile/writer.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { convertOffline } from "../conversion/offline.ts";
import { schemasOf } from "../conversion/schema.ts";
import { HOOK_VALUES } from "../expression/errors.ts";
import { Timeline } from "../expression/timeline.ts";
import { pluralOf } from "../katalog/schema/names.ts";
import { flagAt } from "../katalog/source.ts";
import type { KindQuery } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import { apiVersionOf, type KubeObject, splitApiVersion } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { DEFAULT_INSTANCE, groupKindOf, groupKindOfObject, marksOf, SECRET } from "../metadata/marks.ts";
import { withoutStringData } from "./manifest.ts";
import { describe } from "./child.ts";
import { simulatedPods } from "./pods.ts";
import type { Rendering } from "./render.ts";
import { type ApiServer, matchesQuery, type World } from "./world.ts";

export class OfflineCluster implements ApiServer {
  readonly #revisions: readonly Revision[];
  readonly #conversionsOf: (kind: KindQuery) => Conversion[];
  readonly #ofKind: (kind: KindQuery) => Revision[];
  readonly #knownKind: FindKind;

  constructor({ revisions, conversions }: Compiled) {
    this.#revisions = revisions;
    this.#conversionsOf = indexByKind(conversions, ({ group, kind }) => ({ group, kind }));
    this.#ofKind = indexByKind(revisions, ({ entry }) => entry.apiTypes);
    this.#knownKind = kindFinder(revisions);
  }

  /** The entry that writes for the CR's kind, or else that of its version. A version that nothing declares has none. */
  revisionFor(cr: KubeObject): Revision | undefined {
    const { group, version } = splitApiVersion(cr.apiVersion);
    const ofKind = this.#ofKind({ group, kind: cr.kind });
    const own = ofKind.find(({ entry }) => matchesKind({ version }, entry.apiTypes));
    if (!own && !this.schemaOf(cr)) return undefined;
    return chooseWriter(ofKind.filter(({ entry }) => entry.apiTypes.kind)) ?? own;
  }

  /** What the pipeline needs for a CR as it is written. Only `observed` exists in the World. */
  prepare(cr: KubeObject, observed: readonly KubeObject[], now = Date.now()): { revision: Revision; world: World } {
    const revision = this.revisionFor(cr) ?? this.#refuse(cr);
    const { group, version } = splitApiVersion(cr.apiVersion);
    const kind = this.#findKind({ group, version: revision.entry.apiTypes.version ?? version, kind: cr.kind });
    const namespace = kind.resource.namespaced ? cr.metadata.namespace ?? "default" : undefined;
    function stored({ resource }: KindInfo): KubeObject[] {
      return observed.filter((object) => groupKindOfObject(object) === groupKindOf(resource))
        .map((object) => groupKindOf(resource) === SECRET ? withoutStringData(object) : object)
        .map((object) => resource.namespaced ? { ...object, metadata: { namespace, ...object.metadata } } : object);
    }
    const world: World = {
      marks: marksOf(DEFAULT_INSTANCE),
      kind,
      timeline: new Timeline(now),
      apiServer: this,
      findKind: (query) => this.#findKind(query),
      child: (kind, name) => stored(kind).find((object) => matchesQuery(object, name)),
      read: (kind, query) => stored(kind).filter((object) => matchesQuery(object, query)),
      podsOf: simulatedPods,
      reportsStatus: ({ resource: { group, kind } }) =>
        this.#ofKind({ group, kind }).some(({ manages, entry }) => manages && entry.crd),
      inVersion: (object, { resource }) => this.convert(object, resource.version).object,
    };
    return { revision, world };
  }

  schemaOf({ apiVersion, kind }: KubeObject): ReturnType<ApiServer["schemaOf"]> {
    const { group, version } = splitApiVersion(apiVersion);
    return this.#ofKind({ group, kind }).map(({ entry }) => schemasOf(entry.crd ?? {}).get(version)).find(Boolean);
  }

  /** Where a kind declares no conversion, only `apiVersion` changes. */
  convert(object: KubeObject, version: string): ReturnType<ApiServer["convert"]> {
    const { group } = splitApiVersion(object.apiVersion);
    const apiVersion = apiVersionOf({ group, version });
    const conversions = this.#conversionsOf({ group, kind: object.kind });
    return apiVersion !== object.apiVersion && conversions.length > 0
      ? convertOffline(conversions, object, version)
      : { object: { ...object, apiVersion }, problems: [] };
  }

  /** A kind with no known schema is taken to be installed, and namespaced unless its entry says otherwise. */
  #findKind(query: KindQuery): KindInfo {
    const known = this.#knownKind(query);
    if (known) return known;
    const { group = "", version = "v1", kind = "", plural = pluralOf(kind) } = query;
    const namespaced = !this.#ofKind({ group, kind }).some(({ entry }) => flagAt(entry.node, "namespaced") === false);
    return { resource: { group, version, kind, plural, namespaced, hasStatus: true }, type: ANY };
  }

  #refuse(cr: KubeObject): never {
    const known = this.#revisions.map(({ entry: { apiTypes: { group = "", version, kind } } }) =>
      version ? `${kind} (${apiVersionOf({ group, version })})` : kind
    );
    const has = known.join(", ") || "none";
    throw new UserError(`No entry is for ${cr.kind} (${cr.apiVersion}). The Katalog has: ${has}`);
  }
}

/** Why declared children have no manifest, or not all of it. */
export function notesOn({ children, unplaced }: Rendering): string[] {
  const needsHook = (label: string, what = HOOK_VALUES) =>
    `${label} needs ${what}, which ${what === HOOK_VALUES ? "runs" : "comes"} only in a cluster`;
  const notes = [
    ...unplaced.map(({ field, waitingFor, awaitsHook }) =>
      awaitsHook ? needsHook(field, waitingFor) : `${field} is waiting for ${waitingFor}`
    ),
    ...children.filter(({ desired }) => !desired).map((child) => {
      const { id, field } = child.candidates[0]!.declaration;
      if (child.awaitsHook) return needsHook(id ?? field, child.waitingFor);
      const why = child.waitingFor ? `is waiting for ${child.waitingFor}` : "exists, and is made only once";
      return `${describe(child)} ${why}`;
    }),
    ...children.filter(({ certificate }) => certificate).map((child) =>
      `${describe(child)} and its authority get their keys only in a cluster`
    ),
  ];
  return [...new Set(notes)];
}
