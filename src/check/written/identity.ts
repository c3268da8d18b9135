// What the Katalog alone tells of which object a child is.
import { type ChildDeclaration, declaredKind, literalGroupKind } from "../../compile/child-declaration.ts";
import { literalText, type Value } from "../../expression/expression.ts";
import { AUTHORITY_SUFFIX } from "../../metadata/certificate.ts";
import { NAMESPACE } from "../../metadata/marks.ts";
import { nameProblem } from "../../metadata/names.ts";
import { HOLE, mayBeEqual, mayPass, skeletonOf } from "./draft.ts";
import { show } from "./part.ts";
import type { Finding } from "./report.ts";

/** Any other name that is all written out has been checked in compiling. */
export function nameFindings(child: ChildDeclaration): Finding[] {
  const copies = child.toNamespaces?.kind === "list" ? child.toNamespaces.items : [];
  return [child.name, child.namespace, child.source?.namespace, ...copies].flatMap((value): Finding[] => {
    const kind = value === child.name ? literalGroupKind(child) : NAMESPACE;
    if (value && value === child.name && value.kind === "literal" && value.value === "") {
      return [{ place: () => value, problem: "must not be empty" }];
    }
    if (value?.kind !== "template" || !kind) return [];
    const name = skeletonOf(value);
    if (mayPass(name, (text) => !nameProblem(text, kind))) return [];
    const problem = `is ${show(name)}, which can never be a valid ${kind.split("/")[1]} name: ${nameProblem("", kind)}`;
    return [{ place: () => value, problem }];
  });
}

function sourceOf(value: Value | undefined): string | undefined {
  return value?.kind === "template" ? value.node.text : literalText(value);
}

function nameOf({ name, shorthand, isAuthority }: ChildDeclaration): string {
  const declared = sourceOf(name) ?? `{{ .metadata.name }}${shorthand?.suffix ?? ""}`;
  return isAuthority ? declared + AUTHORITY_SUFFIX : declared;
}

/** Equal for children that are one object whenever both are there. */
export function identityOf(child: ChildDeclaration): string | undefined {
  if (child.forEach || child.toNamespaces || !declaredKind(child)) return undefined;
  return JSON.stringify([literalGroupKind(child), sourceOf(child.namespace), nameOf(child)]);
}

/** The text before a name's actions, those with what is between them, and the text after them. */
function piecesOf(child: ChildDeclaration): [head: string, actions: string, tail: string] {
  const name = nameOf(child);
  const [start, end] = [name.indexOf("{{"), name.lastIndexOf("}}") + 2];
  return start < 0 ? [name, "", ""] : [name.slice(0, start).trim(), name.slice(start, end), name.slice(end).trim()];
}

export function mayShareName(a: ChildDeclaration, b: ChildDeclaration): boolean {
  const pieces = [piecesOf(a), piecesOf(b)] as const;
  // The same actions give the same text, so only what is around them can differ.
  const middle = pieces[0][1] === pieces[1][1] && !a.forEach && !b.forEach ? "" : HOLE;
  const [one, other] = pieces.map(([head, actions, tail]) => `${head}${actions && middle}${tail}`);
  return mayBeEqual(one!, other!);
}
