// Everything named here is stored in clusters, so every later release must keep reading it.
import { shortHash } from "../common/hash.ts";
import { keyOf, type KubeObject, type ObjectName, splitApiVersion } from "../kube/objects.ts";

export const KEY_PREFIX = "orkestra.orkspace.io/";
export const OWNER_KEY = `${KEY_PREFIX}owner`;
export const RUNTIME_LABEL = `${KEY_PREFIX}runtime`;
export const INSTANCE_LABEL = `${KEY_PREFIX}instance`;
export const WORKLOAD_LABEL = `${KEY_PREFIX}workload`;
export const HASH_ANNOTATION = `${KEY_PREFIX}hash`;
export const RETAIN_ANNOTATION = `${KEY_PREFIX}retain`;
/** On an adopted Service, budget or policy: the selector that it came with. */
export const SELECTOR_ANNOTATION = `${KEY_PREFIX}selector`;
/** On a CR: a request to make missing children anew. */
export const REMAKE_ANNOTATION = `${KEY_PREFIX}remake`;
// These are labels because a changed annotation raises a Deployment's generation.
export const PLACE_LABEL = `${KEY_PREFIX}place`;
export const ONCE_LABEL = `${KEY_PREFIX}once`;
export const INPUTS_LABEL = `${KEY_PREFIX}inputs`;
export const ADOPTED_LABEL = `${KEY_PREFIX}adopted`;
export const SECRET_FIELDS_LABEL = `${KEY_PREFIX}secret-fields`;
export const LEFT_OVER_LABEL = `${KEY_PREFIX}left-over`;
// On the object that holds a CR's record: a label with the instance, and an annotation with the contents.
export const RECORD_KEY = `${KEY_PREFIX}record`;
// Set by users, as a label or an annotation, on an object that CRs in other namespaces may choose.
export const OFFERED_KEY = `${KEY_PREFIX}offered`;
export const OFFERED_TO_KEY = `${KEY_PREFIX}offered-to`;
export const DEFAULT_INSTANCE = "default";

/** Whether a Katalog may not put this label or annotation on a child. */
export function isReservedKey(key: string): boolean {
  return key.startsWith(KEY_PREFIX) && key !== OFFERED_KEY && key !== OFFERED_TO_KEY;
}

/** The names under which one runtime writes, so that several can share a cluster. */
export interface Marks {
  instance: string;
  finalizer: string;
  stateAnnotation: string;
  manager: string;
  statusManager: string;
  handoverManager: string;
}

export function marksOf(instance: string): Marks {
  const suffix = instance === DEFAULT_INSTANCE ? "" : `-${instance}`;
  return {
    instance,
    finalizer: `${KEY_PREFIX}cleanup${suffix}`,
    stateAnnotation: `${KEY_PREFIX}state${suffix}`,
    manager: `orkestra${suffix}`,
    statusManager: `orkestra-status${suffix}`,
    handoverManager: `orkestra-handover${suffix}`,
  };
}

/** A CR's identity without its version or uid, so that a new version or a restored backup orphans nothing. */
export interface Owner {
  words: string;
  hash: string;
}

export function ownerOf({ apiVersion, kind, metadata }: KubeObject): Owner {
  const words = `${splitApiVersion(apiVersion).group}/${kind}/${metadata.namespace ?? ""}/${metadata.name}`;
  return { words, hash: shortHash(words) };
}

export function parseOwnerWords(words: string): { groupKind: string; namespace: string; name: string } {
  const [group = "", kind = "", namespace = "", name = ""] = words.split("/");
  return { groupKind: groupKindOf({ group, kind }), namespace, name };
}

export function groupKindOf({ group, kind }: { group: string; kind: string }): string {
  return `${group}/${kind}`;
}

export function groupKindOfObject({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): string {
  return groupKindOf({ group: splitApiVersion(apiVersion).group, kind });
}

export const JOB = "batch/Job";
export const NAMESPACE = "/Namespace";
export const SECRET = "/Secret";
export const CONFIG_MAP = "/ConfigMap";
export const CLAIM = "/PersistentVolumeClaim";
export const STATEFUL_SET = "apps/StatefulSet";
export const CRON_JOB = "batch/CronJob";

/** Where a StatefulSet says whether its claims are deleted with it. */
export const CLAIM_POLICY = ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"];

/** Whether it is a kind of role or of binding. */
export function grantsAccess(groupKind: string | undefined): boolean {
  return !!groupKind?.startsWith("rbac.authorization.k8s.io/");
}

export function isRole(groupKind: string | undefined): boolean {
  return grantsAccess(groupKind) && groupKind!.endsWith("Role");
}

/** Where a child belongs. A copy of it has the same label in another place. */
export function placeOf(name: ObjectName): string {
  return shortHash(keyOf(name)).slice(0, 16);
}

/** For a command that is suggested to the user. */
export function instanceFlag({ instance }: Marks): string {
  return instance === DEFAULT_INSTANCE ? "" : ` --instance ${instance}`;
}
