// The claims of a StatefulSet, which aren't children of the CR.
import { startsWith } from "../../common/field-path.ts";
import { asList, asObject, getPath, type Json } from "../../common/json.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import { ANY } from "../../kube/field-type.ts";
import { keyOf, type ObjectName } from "../../kube/objects.ts";
import { MAX_CHILDREN } from "../../metadata/state.ts";
import { CLAIM_TEMPLATES, claimTemplateNames } from "../../render/desired.ts";
import type { Child } from "../../render/child.ts";
import type { Change } from "../change.ts";
import type { Facts } from "./facts.ts";

export const CLAIMS = builtinResource("PersistentVolumeClaim");
const SIZE = ["spec", "resources", "requests", "storage"];

export function claimsOfSet({ desired, name: { name, namespace } }: Child, most = MAX_CHILDREN): ObjectName[] {
  if (!desired) return [];
  const first = Number(getPath(desired.manifest, ["spec", "ordinals", "start"]) ?? 0);
  const length = Math.min(Number(getPath(desired.manifest, ["spec", "replicas"]) ?? 1), most);
  return claimTemplateNames(desired.manifest).flatMap((template) =>
    Array.from({ length }, (_, index) => ({ name: `${template}-${name}-${first + index}`, namespace }))
  );
}

export function describeClaim(name: ObjectName): string {
  return `${CLAIMS.kind} ${keyOf(name)}`;
}

export function bytesOf(claim: Json | undefined): number {
  const [, digits, unit = "", binary] = /^(.*?)(?:([kKMGTPE])(i)?)?$/.exec(String(getPath(claim, SIZE)))!;
  return Number(digits) * (binary ? 1024 : 1000) ** (unit ? "KMGTPE".indexOf(unit.toUpperCase()) + 1 : 0);
}

export function claimName(claim: Json): Json | undefined {
  return getPath(claim, ["metadata", "name"]);
}

/** A StatefulSet's claim templates can't change, so a larger size goes to the claims that it has made. */
export function decideClaimGrowth({ world }: Facts, child: Child): Change[] {
  const { key, live, desired, name, options } = child;
  if (!options.reconcile || options.ignore.some((path) => startsWith(CLAIM_TEMPLATES, path))) return [];
  const created = asList(getPath(live, CLAIM_TEMPLATES));
  const larger = asList(getPath(desired?.manifest, CLAIM_TEMPLATES)).filter((template) =>
    bytesOf(template) > bytesOf(created.find((other) => claimName(other) === claimName(template)))
  );
  if (larger.length === 0) return [];

  const labels = asObject(getPath(desired?.manifest, ["spec", "selector", "matchLabels"])) as Record<string, string>;
  const query = { namespace: name.namespace, labels };
  const claims = world.read({ resource: CLAIMS, type: ANY }, query);
  return larger.flatMap((template) => {
    const prefix = `${claimName(template)}-${name.name}-`;
    const growth = { key, child, query, resource: CLAIMS, storage: getPath(template, SIZE)! };
    return claims
      .filter(({ metadata }) => metadata.name.startsWith(prefix) && /^\d+$/.test(metadata.name.slice(prefix.length)))
      .filter((claim) => bytesOf(claim) < bytesOf(template))
      .map((live): Change => ({ ...growth, is: "grow claim", live, reason: "its template has grown" }));
  });
}
