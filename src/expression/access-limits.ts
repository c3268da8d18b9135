// In some fields Kubernetes reads "nothing" as "everything". A value that goes missing there is an error.
import { parseFieldPath, startsWith } from "../common/field-path.ts";
import { asList, entriesOf, getKey, isObject, type Json, type JsonObject } from "../common/json.ts";
import { type FieldType, typeOfKey } from "../kube/field-type.ts";
import { RenderError } from "./errors.ts";
import { partOf, type Path, type Templated, type Value } from "./expression.ts";

/** Which fields of a manifest limit access, such as selectors. */
export interface AccessLimits {
  /** The keys under which leaving a value out would widen access. */
  readonly keys: ReadonlySet<string>;
  /** Whether this place is under one of them. */
  readonly applies?: boolean;
  /** Set where `selector` adds to a default, or selects nothing when it is empty. */
  readonly allowsEmptySelector?: boolean;
}

export const NETWORK_POLICY = "networking.k8s.io/NetworkPolicy";

const KEYS = new Set([
  "resourceNames",
  "selector",
  "labelSelector",
  "podSelector",
  "namespaceSelector",
  "objectSelector",
  "matchLabels",
  "matchExpressions",
]);
const POLICY_KEYS = new Set([...KEYS, "from", "to", "ports", "policyTypes"]);
const RULES_AND_PEERS = new Set(["ingress", "egress", "from", "to", "ports"]);

export const WITHIN_SELECTOR: AccessLimits = { keys: KEYS, applies: true };

export function accessLimitsOf(groupKind: string, isShorthand: boolean): AccessLimits {
  return {
    keys: groupKind === NETWORK_POLICY ? POLICY_KEYS : KEYS,
    allowsEmptySelector: isShorthand || groupKind === "/Service",
  };
}

/** The keys of a map, such as a ConfigMap's `data`, are the user's words and mean nothing to Kubernetes. */
export function limitsAccess(limits: AccessLimits | undefined, parent: FieldType | undefined, key: string): boolean {
  return parent?.type !== "map" && !!limits?.keys.has(key);
}

function missingError(value: Value, what: string): RenderError {
  const advice = 'give it a default, or guard it with "when"';
  return new RenderError(value, `${what} is missing, and leaving it out would widen access: ${advice}`);
}

function emptyError(value: Value, what: string): RenderError {
  const advice = 'guard it with "when" or "$when"';
  return new RenderError(value, `${what} came out empty, which would widen access: ${advice}`);
}

function isEmpty(value: Json | undefined): boolean {
  return Array.isArray(value) ? value.length === 0 : isObject(value) && Object.values(value).every(isEmpty);
}

/** A literal that is empty is deliberate, so only computed values are checked. */
function isComputed(value: Value): boolean {
  return value.kind === "template" || value.reads.length > 0;
}

/** Refuses a field that has rendered to nothing. */
export function checkField(key: string, declared: Value, result: Json | undefined, limits: AccessLimits): void {
  const mayBeEmpty = key === "matchExpressions" ||
    (key === "selector" && limits.allowsEmptySelector && !isSelectorObject(result));
  if (!mayBeEmpty && isComputed(declared) && isEmpty(result)) throw emptyError(declared, "It");
}

function isSelectorObject(value: Json | undefined): boolean {
  return typeof getKey(value, "matchExpressions") === "object" || typeof getKey(value, "matchLabels") === "object";
}

/** Refuses a NetworkPolicy's rule, peer or port that has rendered to `{}`, unless its author wrote that. */
export function checkItems(key: string, declared: Value, result: Json | undefined, limits: AccessLimits): void {
  if (limits.keys !== POLICY_KEYS || !RULES_AND_PEERS.has(key)) return;
  const items = declared.kind === "list" ? declared.items : [];
  if (items.some((item) => item.kind === "map" && item.entries.length === 0)) return;
  if (isComputed(declared) && asList(result).some(hasNoKeys)) throw emptyError(declared, "An item");
}

function hasNoKeys(value: Json): boolean {
  return isObject(value) && entriesOf(value).every(([, item]) => item === null);
}

/** The same checks on what one template gives, before its nils are dropped. */
export function checkResult(value: Templated, result: Json, type: FieldType, limits: AccessLimits): void {
  function visit(item: Json, itemType: FieldType | undefined, applies: boolean, name: string): void {
    if (item === null && applies) throw missingError(value, `${name} in ${value.template.source}`);
    if (Array.isArray(item)) {
      for (const part of item) visit(part, itemType?.type === "list" ? itemType.items : itemType, applies, "An item");
    }
    for (const [key, part] of isObject(item) ? entriesOf(item) : []) {
      const isLimit = limitsAccess(limits, itemType, key);
      if (isLimit && key !== "matchExpressions" && Array.isArray(part) && part.length === 0) {
        throw emptyError(value, `"${key}"`);
      }
      checkItems(key, value, part, limits);
      visit(part, itemType && typeOfKey(itemType, key), applies || isLimit, `"${key}"`);
    }
  }
  if (result === null && limits.applies) throw missingError(value, value.template.source);
  if (result !== null) visit(result, type, !!limits.applies, "A value");
}

/** Refuses a variable that lost a part to a missing value, if that part lands where it would limit access. */
export function checkLeftOut(value: Templated, leftOut: Iterable<Templated>, limits: AccessLimits): void {
  for (const part of leftOut) {
    const path: Path = parseFieldPath(part.field) ?? [];
    const read = value.reads.find((read) => read.length > 0 && read.length < path.length && startsWith(path, read));
    if (read && (limits.applies || path.slice(read.length).some((key) => limits.keys.has(key)))) {
      throw missingError(value, `${part.template.source} in ${part.field}`);
    }
  }
}

/** Without `policyTypes`, a policy that loses its last egress rule stops limiting egress at all. */
export function checkEgress(declared: Value | undefined, spec: JsonObject): void {
  const egress = partOf(declared, ["egress"]);
  const isPicked = egress?.kind === "template" && egress.pick;
  if (!egress || isPicked || !isComputed(egress) || asList(spec.egress).length > 0) return;
  if (asList(spec.policyTypes).length > 0) return;
  throw new RenderError(egress, 'It has no rules, which would widen access: list "Egress" in "policyTypes"');
}
