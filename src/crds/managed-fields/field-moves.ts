import type { Conversion } from "../../conversion/conversion.ts";
import { Converter } from "../../conversion/converter.ts";
import { Leg } from "../../conversion/hop.ts";
import { pathsBetween, routeBetween } from "../../conversion/routes.ts";
import type { Version } from "../../conversion/step.ts";
import { ANY } from "../../kube/field-type.ts";
import type { Path } from "../../expression/expression.ts";
import type { Crd } from "../crd.ts";

/** The fields of version `to` that a field of version `from` goes into. */
export type FieldMoves = (from: string, to: string, path: Path) => Path[];

/** Without a conversion, each field is taken to keep its name. */
export function fieldMovesOf(crd: Crd, conversion: Conversion | undefined): FieldMoves {
  if (!conversion) return (_from, _to, path) => [path];
  const { paths } = conversion;
  const { versions } = new Converter(conversion, crd.object);
  const routes = new Map<string, Leg[]>();

  /** The Katalog may still have paths for a version that the CRD has dropped. */
  function versionOf(name: string): Version {
    return versions.get(name) ?? { name, apiVersion: `${crd.group}/${name}`, schema: undefined, type: ANY };
  }

  function legOf(from: string, to: string): Leg {
    const steps = pathsBetween(from, to, paths).map((path) => ({ path, target: versionOf(path.to) }));
    return new Leg(versionOf(from), steps.length > 0 ? steps : [{ target: versionOf(to) }]);
  }

  return (from, to, path) => {
    const key = `${from} ${to}`;
    if (!routes.has(key)) {
      const way = routeBetween(from, to, paths) ?? [from, to];
      routes.set(key, way.slice(1).map((next, index) => legOf(way[index]!, next)));
    }
    return routes.get(key)!.reduce((fields, leg) => fields.flatMap((field) => leg.fedBy(field)), [path]);
  };
}
