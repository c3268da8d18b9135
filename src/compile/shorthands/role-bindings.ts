import { asList, asObject, type JsonObject } from "../../common/json.ts";
import { type Expansion, fieldsOf, onlySibling, type Shorthand } from "./shorthand.ts";

const GROUP = "rbac.authorization.k8s.io";

function bindings(kind: string, suffix: string, roleKind: string): Shorthand {
  return {
    apiVersion: `${GROUP}/v1`,
    kind,
    suffix,
    fields: () => fieldsOf("rbac.v1.RoleBinding", "roleRef", "subjects"),
    expand(fields, context) {
      if (!fields.roleRef) {
        const { name } = onlySibling(context, "roleRef", roleKind, (sibling) => sibling.kind === roleKind);
        fields = { ...fields, roleRef: { name } };
      }
      return {
        roleRef: { apiGroup: GROUP, kind: roleKind, ...asObject(fields.roleRef) },
        subjects: fields.subjects && asList(fields.subjects).map((subject) => complete(asObject(subject), context)),
      };
    },
  };
}

function complete(subject: JsonObject, { namespace }: Expansion): JsonObject {
  return subject.kind === "ServiceAccount" ? { namespace, ...subject } : { apiGroup: GROUP, ...subject };
}

export const roleBindings: Shorthand = bindings("RoleBinding", "-rolebinding", "Role");
export const clusterRoleBindings: Shorthand = bindings("ClusterRoleBinding", "-crb", "ClusterRole");
