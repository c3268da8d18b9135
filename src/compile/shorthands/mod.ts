import { configMaps } from "./config-maps.ts";
import { cronJobs } from "./cron-jobs.ts";
import { daemonSets } from "./daemon-sets.ts";
import { deployments } from "./deployments.ts";
import { hpa } from "./hpa.ts";
import { ingresses } from "./ingresses.ts";
import { jobs } from "./jobs.ts";
import { limitRanges } from "./limit-ranges.ts";
import { namespaces } from "./namespaces.ts";
import { networkPolicies } from "./network-policies.ts";
import { pdb } from "./pdb.ts";
import { persistentVolumeClaims } from "./persistent-volume-claims.ts";
import { pods } from "./pods.ts";
import { resourceQuotas } from "./resource-quotas.ts";
import { clusterRoleBindings, roleBindings } from "./role-bindings.ts";
import { clusterRoles, roles } from "./roles.ts";
import { secrets } from "./secrets.ts";
import { serviceAccounts } from "./service-accounts.ts";
import { services } from "./services.ts";
import { statefulSets } from "./stateful-sets.ts";
import type { Shorthand } from "./shorthand.ts";

/** By the name of the list that declares them. */
export const SHORTHANDS: ReadonlyMap<string, Shorthand> = new Map(Object.entries({
  clusterRoleBindings,
  clusterRoles,
  configMaps,
  cronJobs,
  daemonSets,
  deployments,
  hpa,
  ingresses,
  jobs,
  limitRanges,
  namespaces,
  networkPolicies,
  pdb,
  persistentVolumeClaims,
  pods,
  resourceQuotas,
  roleBindings,
  roles,
  secrets,
  serviceAccounts,
  services,
  statefulSets,
}));
