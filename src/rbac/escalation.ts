// Kubernetes lets an account grant only what it holds itself, unless it may `escalate` or `bind`.
import { asList, getKey, isObject, type Json, type JsonObject } from "../common/json.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { type ChildDeclaration, declaredKind, declaresKind } from "../compile/child-declaration.ts";
import { literalText, partOf, type Value } from "../expression/expression.ts";
import { type Cause, type Need, needs, RBAC_GROUP, type Reach } from "./needs.ts";

interface Context {
  /** Where the child may be. */
  readonly reach: Reach;
  readonly cause: Cause;
  readonly diagnostics: Diagnostics;
}

export function escalationNeeds(
  child: ChildDeclaration,
  siblings: readonly ChildDeclaration[],
  context: Context,
): Need[] {
  const { group, kind = "" } = declaredKind(child) ?? {};
  if (group !== RBAC_GROUP) return [];
  if (kind.endsWith("Binding")) return bindingNeeds(child, kind.slice(0, -"Binding".length), siblings, context);
  const { reach, cause, diagnostics } = context;
  const rules = literalRules(child);
  if (rules) return rules.flatMap((rule) => heldNeeds(rule, context));
  const name = literalText(child.name);
  diagnostics.warning(
    child.origin,
    `The account gets "escalate", so it can put any permission in ${name ? "this" : "any"} ${kind}`,
    "Write the rules out, without templates, wildcards, URLs or aggregation, and it needs only those",
  );
  return needs(["escalate"], { group, resource: `${kind.toLowerCase()}s`, name }, reach, cause);
}

function bindingNeeds(
  child: ChildDeclaration,
  usual: string,
  siblings: readonly ChildDeclaration[],
  context: Context,
): Need[] {
  const { reach, cause, diagnostics } = context;
  const part = (key: string) => partOf(child.patch, ["roleRef", key]) ?? partOf(child.body, ["roleRef", key]);
  const [kindValue, nameValue] = [part("kind"), part("name")];
  const written = kindValue ? literalText(kindValue) : usual;
  return (written ? [written] : [...new Set([usual, "ClusterRole"])]).flatMap((kind) => {
    const roles = siblings.filter((sibling) =>
      declaresKind(sibling, `${RBAC_GROUP}/${kind}`) && (!nameValue || isNameOf(sibling, nameValue))
    );
    if (roles.length > 0 && roles.every(literalRules)) return [];
    const names = nameValue ? [literalText(nameValue)] : roles.map((role) => literalText(role.name));
    if (names.length === 0) return [];
    const which = names.includes(undefined) ? `any ${kind}` : `the ${kind} "${names.join('" or "')}"`;
    diagnostics.warning(
      child.origin,
      `The account gets "bind", so it can give ${which} to anyone, itself included`,
      "Declare the role beside its binding, with its rules written out, and it needs only those",
    );
    const resource = `${kind.toLowerCase()}s`;
    return names.flatMap((name) => needs(["bind"], { group: RBAC_GROUP, resource, name }, reach, cause));
  });
}

function isNameOf(role: ChildDeclaration, name: Value): boolean {
  const text = textOf(name);
  if (text === undefined) return false;
  const id = /^\{\{\s*\.children\.(\w+)\.metadata\.name\s*\}\}$/.exec(text)?.[1];
  return id ? id === role.id : text === textOf(role.name);
}

function textOf(value: Value | undefined): string | undefined {
  return value?.kind === "template" && !value.pick ? value.node.text : literalText(value);
}

/** Undefined if the rules can't be known here, or can't be listed resource by resource. */
function literalRules({ body, patch }: ChildDeclaration): JsonObject[] | undefined {
  const parts = [body, patch];
  const hasComputedKey = parts.some((part) =>
    part?.kind === "map" && part.entries.some(({ key }) => typeof key !== "string")
  );
  if (hasComputedKey || parts.some((part) => partOf(part, ["aggregationRule"]))) return undefined;
  const lists = parts.flatMap((part) => partOf(part, ["rules"]) ?? []).map(literalOf);
  if (lists.includes(undefined)) return undefined;
  const rules = lists.flatMap(asList).filter(isObject);
  const isOpen = (rule: JsonObject) =>
    asList(rule.nonResourceURLs).length > 0 ||
    ["apiGroups", "resources", "verbs"].some((key) => texts(rule, key).some((text) => text.includes("*")));
  return rules.some(isOpen) ? undefined : rules;
}

/** Whatever a `$when` may leave out is included. */
function literalOf(value: Value): Json | undefined {
  if (value.kind === "literal") return value.text ?? value.value;
  if (value.kind === "list") {
    const items = value.items.map(literalOf);
    return items.includes(undefined) ? undefined : items as Json[];
  }
  if (value.kind !== "map") return undefined;
  const entries = value.entries.map(({ key, value }) => [key, literalOf(value)] as const);
  const isLiteral = entries.every(([key, item]) => typeof key === "string" && item !== undefined);
  return isLiteral ? Object.fromEntries(entries) : undefined;
}

function texts(rule: JsonObject, key: string): string[] {
  return [getKey(rule, key) ?? []].flat().map(String);
}

function heldNeeds(rule: JsonObject, { reach, cause }: Context): Need[] {
  const names = texts(rule, "resourceNames");
  const granting = { ...cause, reason: `a role that ${cause.reason} grants` };
  return texts(rule, "apiGroups").flatMap((group) =>
    texts(rule, "resources").flatMap((resource) =>
      (names.length > 0 ? names : [undefined]).flatMap((name) =>
        needs(texts(rule, "verbs"), { group, resource, name }, reach, granting)
      )
    )
  );
}
