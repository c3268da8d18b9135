import { type ChildDeclaration, literalGroupKind } from "../compile/child-declaration.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import { controlledKind, POD } from "../metadata/controlled.ts";
import { type Cause, type Need, needs, type Reach, targetOf, WATCH } from "./needs.ts";

/** What `enrich` watches: pods, and the kind that stands between them and the workload. */
export function podNeeds(child: ChildDeclaration, reach: Reach, cause: Cause): Need[] {
  const groupKind = literalGroupKind(child);
  if (!child.showsPods || groupKind === POD) return [];
  const kinds = new Set([controlledKind(groupKind), "Pod"]);
  return [...kinds].flatMap((kind) => needs(WATCH, targetOf(builtinResource(kind)), reach, cause));
}
