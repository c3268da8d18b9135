import { sleep, unlessAborted } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import {
  builtinResource,
  isBuiltinGroup,
  keyOfQuery,
  type KindQuery,
  matchesQuery,
  servedBuiltinType,
} from "./builtin-kinds.ts";
import type { ClusterServices } from "./client.ts";
import { pathOfVersion, readServedVersions, type ServedVersion } from "./discovery-versions.ts";
import { ApiError, hasCode, ignoring } from "./errors.ts";
import { ANY, type FieldType } from "./field-type.ts";
import { type ApiResource, apiVersionOf, resourceName } from "./objects.ts";
import { asResource, type KindInfo, kindsOfCrd, OpenApiDocument } from "./openapi.ts";

const REFRESH_INTERVAL_MS = 1000;
/** How long to wait before each further look for a schema that isn't published yet. */
const SCHEMA_RETRIES_MS = [100, 200, 400, 800, 1500];

export const CRDS = builtinResource("CustomResourceDefinition");

/** Finds out which kinds the API server serves, and their types. What it has found, it remembers. */
export class Discovery {
  readonly #services: ClusterServices;
  /** By query. */
  readonly #answers = new Map<string, KindInfo>();
  /** By group, version and kind, so that every query for one kind gets the same object. */
  readonly #kinds = new Map<string, { resource: ApiResource; info: Promise<KindInfo | undefined> }>();
  #refresh: { versions: Promise<ServedVersion[]>; expiresAt: number } | undefined;
  #invalidations = 0;

  constructor(services: ClusterServices) {
    this.#services = services;
  }

  /** The one kind that matches, or undefined if none was served up to a second ago. */
  async find(query: KindQuery, signal?: AbortSignal): Promise<KindInfo | undefined> {
    const known = this.#answers.get(keyOfQuery(query));
    if (known) return known;
    signal?.throwIfAborted();
    // Others share the requests, so a signal ends only its own caller's wait.
    return await unlessAborted(this.#lookUp(query), signal);
  }

  /** Forgets every version of a kind whose CRD changed or went. */
  invalidate(resource: ApiResource): void {
    const query = { group: resource.group, plural: resource.plural };
    for (const cache of [this.#answers, this.#kinds]) {
      for (const [key, known] of cache) if (matchesQuery(known.resource, query)) cache.delete(key);
    }
    this.#refresh = undefined;
    this.#invalidations++;
  }

  async #lookUp(query: KindQuery): Promise<KindInfo | undefined> {
    const invalidations = this.#invalidations;
    const resource = select(await this.#servedVersions(), query);
    const info = resource && invalidations === this.#invalidations ? await this.#describeOnce(resource) : undefined;
    // What was read before an invalidation may describe the old CRD.
    if (invalidations !== this.#invalidations) return this.#lookUp(query);
    if (info) this.#answers.set(keyOfQuery(query), info);
    return info;
  }

  #servedVersions(): Promise<ServedVersion[]> {
    const { client, clock } = this.#services;
    if (this.#refresh && clock.now() < this.#refresh.expiresAt) return this.#refresh.versions;
    const refresh = {
      expiresAt: Infinity,
      versions: readServedVersions(client).finally(() => {
        refresh.expiresAt = clock.now() + REFRESH_INTERVAL_MS;
      }),
    };
    this.#refresh = refresh;
    return refresh.versions;
  }

  async #describeOnce(resource: ApiResource): Promise<KindInfo | undefined> {
    const key = keyOfQuery(resource);
    const entry = this.#kinds.get(key) ?? { resource, info: this.#describe(resource) };
    this.#kinds.set(key, entry);
    let info: KindInfo | undefined;
    try {
      return info = await entry.info;
    } finally {
      if (!info && this.#kinds.get(key) === entry) this.#kinds.delete(key);
    }
  }

  /** Undefined if the kind turns out to have gone: discovery lags a little behind CRDs. */
  async #describe(resource: ApiResource): Promise<KindInfo | undefined> {
    const builtin = servedBuiltinType(resource);
    if (builtin) return { resource, type: builtin };
    const { client, log } = this.#services;
    const name = resourceName(resource);
    const crd = !isBuiltinGroup(resource.group) && await client.get(CRDS, { name }).catch(ignoring(403));
    if (crd) return kindsOfCrd(crd).find((info) => info.resource.version === resource.version);
    const type = await this.#readPublishedType(resource);
    if (typeof type === "object") return { resource, type };
    if (!select(await this.#servedVersions(), resource)) return undefined;
    log.warn("Cannot read the schema of a kind, so values in it keep the type that they are written with", {
      apiVersion: apiVersionOf(resource),
      kind: resource.kind,
    });
    return { resource, type: ANY, ...type === "unpublished" && { isUnpublished: true } };
  }

  /** Any account may read `/openapi/v3`, but a new CRD takes a moment to appear there. */
  async #readPublishedType(resource: ApiResource): Promise<FieldType | "forbidden" | "unpublished"> {
    for (const delay of [0, ...SCHEMA_RETRIES_MS]) {
      if (delay > 0) await sleep(this.#services.clock, delay);
      try {
        const document = new OpenApiDocument(await this.#services.client.read(`/openapi/v3${pathOfVersion(resource)}`));
        const type = document.typeOfKind(resource);
        if (type) return asResource(type);
      } catch (error) {
        if (hasCode(error, 403)) return "forbidden";
        if (!hasCode(error, 404)) throw error;
      }
    }
    return "unpublished";
  }
}

function select(versions: readonly ServedVersion[], query: KindQuery): ApiResource | undefined {
  const matches: ApiResource[] = [];
  const stale: string[] = [];
  const decided = new Set<string>();
  for (const served of versions) {
    const { group = served.group, version = served.version } = query;
    if (group !== served.group || version !== served.version || decided.has(group)) continue;
    const found = served.resources?.filter((resource) => matchesQuery(resource, query));
    if (found) matches.push(...found);
    else stale.push(apiVersionOf(served));
    if (found?.length !== 0) decided.add(group);
  }
  const wanted = query.kind ?? query.plural ?? query.group;
  if (matches.length === 0 && stale.length > 0) {
    throw new ApiError(503, `Cannot tell whether "${wanted}" is served: discovery fails for ${stale.join(", ")}`);
  }
  if (matches.length <= 1) return matches[0];
  // Kubernetes serves Event in two groups, and kubectl takes the core one.
  const core = matches.filter(({ group }) => group === "");
  if (core.length === 1 && matches.every(({ group }) => isBuiltinGroup(group))) return core[0];
  const choices = matches.map((match) => `${match.kind} in ${match.group ? `"${match.group}"` : `"" (core)`}`);
  throw new UserError(`Several kinds match "${wanted}", so name the group and kind: ${choices.join(", ")}`);
}
