// The kinds of RBAC.
import { asList, asObject, type JsonObject } from "../../common/json.ts";
import { type Expansion, fieldsOf, onlySibling, type Shorthand } from "./shorthand.ts";

const GROUP = "rbac.authorization.k8s.io";

export const serviceAccounts: Shorthand = { apiVersion: "v1", kind: "ServiceAccount", suffix: "-sa" };

export const roles: Shorthand = {
  apiVersion: `${GROUP}/v1`,
  kind: "Role",
  suffix: "-role",
  fields: () => fieldsOf("rbac.v1.Role", "rules"),
  expand: ({ rules }) => ({ rules }),
};

export const clusterRoles: Shorthand = { ...roles, kind: "ClusterRole", suffix: "-cluster-role" };

function bindings(kind: string, suffix: string, roleKind: string): Shorthand {
  return {
    apiVersion: `${GROUP}/v1`,
    kind,
    suffix,
    fields: () => fieldsOf("rbac.v1.RoleBinding", "roleRef", "subjects"),
    expand: ({ roleRef, subjects }, context) => ({
      roleRef: {
        apiGroup: GROUP,
        kind: roleKind,
        ...asObject(roleRef ?? { name: onlySibling(context, "roleRef", roleKind).name }),
      },
      subjects: subjects && asList(subjects).map((subject) => complete(asObject(subject), context)),
    }),
  };
}

function complete(subject: JsonObject, { namespace }: Expansion): JsonObject {
  return subject.kind === "ServiceAccount" ? { namespace, ...subject } : { apiGroup: GROUP, ...subject };
}

export const roleBindings: Shorthand = bindings("RoleBinding", "-rolebinding", "Role");
export const clusterRoleBindings: Shorthand = bindings("ClusterRoleBinding", "-crb", "ClusterRole");
