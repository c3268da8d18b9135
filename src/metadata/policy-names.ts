// These names are stored in clusters, and `ork release` finds the policies by them.
import { shortHash } from "../common/hash.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import { type ApiResource, resourceName } from "../kube/objects.ts";
import { KEY_PREFIX } from "./marks.ts";
import { configurationName } from "./webhook-names.ts";

/** On a CR, a CRD or a namespace, with the value "true". */
export const ALLOW_DELETION = `${KEY_PREFIX}allow-deletion`;
/** On a policy and its binding, with `labelOf` the kind. */
export const PROTECTS_LABEL = `${KEY_PREFIX}protects`;

export const POLICIES = builtinResource("ValidatingAdmissionPolicy");
export const BINDINGS = builtinResource("ValidatingAdmissionPolicyBinding");

export interface Protector {
  readonly instance: string;
  readonly katalog: string;
}

type Kind = Pick<ApiResource, "group" | "plural">;

export function labelOf(kind: Kind): string {
  return shortHash(resourceName(kind));
}

/** A kind's own policy, and the one for the namespaces that hold its CRs. Each has a binding of the same name. */
export function policyNames({ instance, katalog }: Protector, kind: Kind): [own: string, forNamespaces: string] {
  const name = `${configurationName(instance, katalog)}.${kind.plural}-${labelOf(kind).slice(0, 8)}`;
  return [name, `${name}.namespaces`];
}
