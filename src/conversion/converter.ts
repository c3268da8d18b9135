import { messageOf, UserError } from "../common/errors.ts";
import { getPath, isObject, type JsonObject, withPath } from "../common/json.ts";
import { ANY } from "../kube/field-type.ts";
import { type KubeObject, type ObjectMeta, splitApiVersion } from "../kube/objects.ts";
import { typeOfSchema } from "../kube/openapi.ts";
import type { Conversion } from "./conversion.ts";
import { hasParent, Hop, Leg } from "./hop.ts";
import { addKept, findLosses, type Kept, KEPT_PREFIX, parseKept } from "./kept.ts";
import { pathsBetween, routeBetween } from "./routes.ts";
import { accepts, isRequired, schemaAt, schemasOf } from "./schema.ts";
import type { Version } from "./step.ts";

export interface Converted {
  readonly object: KubeObject;
  /** Fields that couldn't be converted, and kept data that was refused or wouldn't fit. */
  readonly problems: readonly string[];
}

/** Converts one kind's objects, losslessly. It is pure, and no object's content makes it throw. */
export class Converter {
  readonly conversion: Conversion;
  /** Every version that the CRD has; without a CRD, those that the Katalog names. */
  readonly versions: ReadonlyMap<string, Version>;
  readonly #named: ReadonlyMap<string, Version>;
  readonly #hops = new Map<string, Hop>();
  readonly #routes = new Map<string, Hop[]>();

  /** `crd` supplies the schemas. Without one, values keep the types that the templates give them. */
  constructor(conversion: Conversion, crd: JsonObject | undefined = conversion.crd) {
    const schemas = schemasOf(crd ?? {});
    const names = [
      ...schemas.keys(),
      ...conversion.paths.flatMap(({ from, to }) => [from, to]),
      ...conversion.entries.flatMap(({ apiTypes }) => apiTypes.version ?? []),
    ];
    this.conversion = conversion;
    this.#named = new Map([...new Set(names)].map((name) => {
      const schema = schemas.get(name);
      const type = schema ? typeOfSchema(schema) : ANY;
      return [name, { name, apiVersion: `${conversion.group}/${name}`, schema, type }];
    }));
    this.versions = crd ? new Map([...this.#named].filter(([name]) => schemas.has(name))) : this.#named;
  }

  /** Throws only for an unknown version. `object` is not changed, though the result may share parts with it. */
  convert(object: KubeObject, to: string): Converted {
    const problems: string[] = [];
    for (const hop of this.#route(splitApiVersion(object.apiVersion).version, to)) {
      try {
        object = this.#cross(hop, object, problems);
      } catch (error) {
        // Failing would break every list of the kind, so the content goes unconverted, for the server to prune.
        problems.push(`It could not be converted to ${hop.there.target.name}: ${messageOf(error)}`);
        object = { ...object, apiVersion: hop.there.target.apiVersion };
      }
    }
    return { object, problems };
  }

  #cross(hop: Hop, source: KubeObject, problems: string[]): KubeObject {
    const { source: { name: from }, target: { name: to } } = hop.there;
    const annotations: Record<string, string> = {};
    const due: Kept[] = [];
    for (const key in source.metadata.annotations) {
      const text = source.metadata.annotations[key]!;
      const kept = key.startsWith(KEPT_PREFIX) ? parseKept(key, text) : undefined;
      if (kept?.version === to) due.push(kept);
      // What was kept for the source version is dropped, since the object itself has the current values.
      else if (kept?.version !== from) annotations[key] = text;
    }

    const converted = this.#restore(due, source, annotations, hop.there.apply(source, problems), problems);
    const rebuilt = hop.back.apply(converted);
    const kept = findLosses(source, rebuilt).map(({ path, value }) => ({
      version: from,
      path,
      value,
      via: to,
      base: hop.base(path, converted, rebuilt, hasParent(rebuilt, path)),
    }));
    for (const { path } of kept.length > 0 ? addKept(annotations, kept) : []) {
      problems.push(`${path.join(".")} of ${from} was dropped: the annotations have no room to keep it`);
    }
    return { ...converted, metadata: withAnnotations(source.metadata, annotations) };
  }

  #restore(
    due: readonly Kept[],
    source: KubeObject,
    others: Record<string, string>,
    plain: KubeObject,
    problems: string[],
  ): KubeObject {
    if (due.length === 0) return plain;
    const views = new Map([[splitApiVersion(source.apiVersion).version, { converted: source, rebuilt: plain }]]);
    let restored = plain;
    for (const kept of due) {
      const { version, path, value, via } = kept;
      // If the paths form a cycle, an object may return by a different route than it left by.
      if (!views.has(via) && this.#named.has(via) && via !== version) {
        const bare = { ...source, metadata: withAnnotations(source.metadata, others) };
        const converted = this.convert(bare, via).object;
        views.set(via, { converted, rebuilt: this.#hop(via, version).there.apply(converted) });
      }
      const view = views.get(via);
      if (!view || !isUnedited(kept, this.#hop(version, via), view.converted, view.rebuilt)) continue;
      if (isAllowed(kept, this.#named.get(version)!, restored)) restored = withPath(restored, path, value);
      else problems.push(`What was kept for ${path.join(".")} of ${version} was dropped: the schema doesn't accept it`);
    }
    return restored;
  }

  #route(from: string, to: string): Hop[] {
    const key = `${from} ${to}`;
    let route = this.#routes.get(key);
    if (!route) {
      const unknown = [from, to].find((version) => !this.#named.has(version));
      if (unknown !== undefined) {
        const known = [...this.versions.keys()].join(", ");
        throw new UserError(`${this.conversion.kind} has no version "${unknown}". It has: ${known}`);
      }
      const way = routeBetween(from, to, this.conversion.paths) ?? [from, to];
      this.#routes.set(key, route = way.slice(1).map((next, index) => this.#hop(way[index]!, next)));
    }
    return route;
  }

  #hop(from: string, to: string): Hop {
    const key = `${from} ${to}`;
    if (!this.#hops.has(key)) this.#hops.set(key, new Hop(this.#leg(from, to), this.#leg(to, from)));
    return this.#hops.get(key)!;
  }

  #leg(from: string, to: string): Leg {
    const paths = pathsBetween(from, to, this.conversion.paths);
    const steps = paths.map((path) => ({ path, target: this.#named.get(path.to)! }));
    return new Leg(this.#named.get(from)!, steps.length > 0 ? steps : [{ target: this.#named.get(to)! }]);
  }
}

function withAnnotations(metadata: ObjectMeta, annotations: Record<string, string>): ObjectMeta {
  if (Object.keys(annotations).length > 0) return { ...metadata, annotations };
  const { annotations: _, ...rest } = metadata;
  return rest;
}

/** Removing the map that a field was in is an edit of that field. Adding the map is not. */
function isUnedited({ path, base }: Kept, hop: Hop, converted: KubeObject, rebuilt: KubeObject): boolean {
  const hasBase = (hadParent: boolean) => hop.base(path, converted, rebuilt, hadParent) === base;
  return (hasParent(rebuilt, path) && hasBase(true)) || hasBase(false);
}

/** Kept data is user input, and the server doesn't validate what a conversion returns. */
function isAllowed({ path, value }: Kept, { schema: root }: Version, object: KubeObject): boolean {
  const ancestors = path.slice(1).map((_, end) => getPath(object, path.slice(0, end + 1)));
  if (ancestors.some((ancestor) => ancestor !== undefined && !isObject(ancestor))) return false;
  if (value === undefined) return !isRequired(root, path);
  const schema = schemaAt(root, path);
  return !!schema && accepts(schema, value);
}
