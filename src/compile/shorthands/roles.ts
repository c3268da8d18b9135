import { fieldsOf, type Shorthand } from "./shorthand.ts";

export const roles: Shorthand = {
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "Role",
  suffix: "-role",
  fields: () => fieldsOf("rbac.v1.Role", "rules"),
  expand: ({ rules }) => ({ rules }),
};

export const clusterRoles: Shorthand = { ...roles, kind: "ClusterRole", suffix: "-cluster-role" };
