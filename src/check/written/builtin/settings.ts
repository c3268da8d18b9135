// The kinds that hold data, storage, limits and rights.
import * as is from "../formats.ts";
import type { Part } from "../part.ts";
import { each, keys, needs, oneOf, required, type Rule, type RuleTable, where } from "../rules.ts";

const BASE64 = /^([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

const base64: Rule = (part) => {
  if (part.text && !BASE64.test(part.text.replace(/[\r\n]/g, ""))) part.refuse("must be base64");
};

const KEYS_OF_SECRET: Readonly<Record<string, string[]>> = {
  "kubernetes.io/tls": ["tls.crt", "tls.key"],
  "kubernetes.io/dockerconfigjson": [".dockerconfigjson"],
  "kubernetes.io/dockercfg": [".dockercfg"],
  "kubernetes.io/ssh-auth": ["ssh-privatekey"],
};

function hasKeysOfItsType(secret: Part): void {
  for (const [type, wanted] of Object.entries(KEYS_OF_SECRET)) {
    for (const key of secret.at("type").is(type) ? wanted : []) {
      if (["data", "stringData"].some((map) => secret.at(map, key).value !== undefined)) continue;
      secret.refuse(`needs the key "${key}", since its type is "${type}"`);
    }
  }
}

function hasWhatItsTypeNeeds(secret: Part): void {
  if (secret.at("type").is("kubernetes.io/service-account-token")) {
    secret.at("metadata", "annotations", "kubernetes.io/service-account.name").require();
  }
  const has = (key: string) => ["data", "stringData"].some((map) => secret.at(map, key).value !== undefined);
  if (secret.at("type").is("kubernetes.io/basic-auth") && !has("username") && !has("password")) {
    secret.refuse('needs the key "username" or "password", since its type is "kubernetes.io/basic-auth"');
  }
}

const NOT_SOURCES = /^(accessModes|capacity|claimRef|mountOptions|nodeAffinity|volumeMode)$|ClassName$|Policy$/;

const hasSource: Rule = (volume) => {
  if (!volume.isSet || volume.entries.some(({ key }) => !NOT_SOURCES.test(key))) return;
  volume.refuse('needs a source, such as "csi", "nfs" or "local"');
};

const accessModes = [required, each(oneOf("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"))];
const volumeMode = oneOf("Filesystem", "Block");

const COUNTED =
  "pods|services(\\.nodeports|\\.loadbalancers)?|replicationcontrollers|resourcequotas|secrets|configmaps";
const QUOTA = new RegExp(
  `/|^(requests\\.)?(hugepages-|storage$)|^(${COUNTED}|persistentvolumeclaims|(requests\\.|limits\\.)?(cpu|memory|ephemeral-storage))$`,
);
const quotaNames = keys({
  words: 'a resource such as "limits.cpu" or "pods", or one with a prefix, such as "count/jobs.batch"',
  test: (name) => QUOTA.test(name),
  fillers: ["/"],
});

const namesResources: Rule = (rule) => {
  if (!rule.at("nonResourceURLs").isAbsent) return;
  rule.at("apiGroups").require(', in which "" is the core group');
  rule.at("resources").require();
};

const RBAC = "rbac.authorization.k8s.io";

const subjectHasItsGroup: Rule = (subject) => {
  if (subject.at("kind").is("User", "Group")) oneOf(RBAC)(subject.at("apiGroup"));
  if (subject.at("kind").is("ServiceAccount")) is.dnsName(subject.at("name"));
};

export const SETTINGS: RuleTable = {
  "meta.v1.OwnerReference": needs("apiVersion", "kind", "name", "uid"),
  "core.v1.ConfigMap": { data: is.dataKeys, binaryData: [is.dataKeys, each(base64)] },
  "core.v1.Secret": {
    data: is.dataKeys,
    stringData: is.dataKeys,
    self: [
      hasKeysOfItsType,
      hasWhatItsTypeNeeds,
      (secret) => secret.at("data").entries.forEach((one) => secret.at("stringData", one.key).isAbsent && base64(one)),
    ],
  },
  "core.v1.PersistentVolumeClaim": needs("spec"),
  "core.v1.PersistentVolumeClaimSpec": {
    accessModes,
    "resources.requests.storage": [required, is.positive],
    storageClassName: is.dnsName,
    volumeMode,
  },
  "core.v1.PersistentVolume": needs("spec"),
  "core.v1.PersistentVolumeSpec": {
    accessModes,
    "capacity.storage": [required, is.positive],
    persistentVolumeReclaimPolicy: oneOf("Retain", "Delete", "Recycle"),
    self: hasSource,
    storageClassName: is.dnsName,
    volumeMode,
  },
  "storage.v1.StorageClass": {
    provisioner: required,
    reclaimPolicy: oneOf("Delete", "Retain"),
    volumeBindingMode: oneOf("Immediate", "WaitForFirstConsumer"),
  },
  "core.v1.ResourceQuotaSpec": { hard: [quotaNames, each(is.notNegative)] },
  "core.v1.LimitRangeItem": {
    type: [required, (type) => type.text?.includes("/") || oneOf("Container", "Pod", "PersistentVolumeClaim")(type)],
  },
  "rbac.v1.PolicyRule": { verbs: required, self: namesResources },
  "rbac.v1.RoleBinding": { roleRef: required, "roleRef.kind": oneOf("Role", "ClusterRole") },
  "rbac.v1.ClusterRoleBinding": {
    roleRef: required,
    "roleRef.kind": oneOf("ClusterRole"),
    subjects: each(where("kind", ["ServiceAccount"], { needs: ["namespace"] })),
  },
  "rbac.v1.RoleRef": { apiGroup: oneOf(RBAC), kind: required, name: [required, is.pathSegment] },
  "rbac.v1.Subject": {
    kind: [required, oneOf("ServiceAccount", "User", "Group")],
    name: required,
    self: [subjectHasItsGroup, where("kind", ["ServiceAccount"], { bars: ["apiGroup"] })],
  },
};
