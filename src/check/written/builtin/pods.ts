import { mayBeEqual } from "../draft.ts";
import * as is from "../formats.ts";
import type { Part } from "../part.ts";
import {
  atMostOne,
  each,
  exactlyOne,
  needs,
  oneOf,
  range,
  required,
  type Rule,
  type RuleTable,
  unique,
  where,
} from "../rules.ts";
import { identity } from "./containers.ts";

/** `claims` are a StatefulSet's claim templates, which its pods get as volumes. */
export function checkMounts(pod: Part, claims: readonly Part[] = []): void {
  const names = [...pod.at("volumes").items.map((volume) => volume.at("name")), ...claims];
  if (!pod.at("volumes").isAbsent && pod.at("volumes").items.length === 0) return;
  const containers = [...pod.at("containers").items, ...pod.at("initContainers").items];
  for (const name of containers.flatMap((one) => one.at("volumeMounts").items).map((mount) => mount.at("name"))) {
    if (!name.isSet || names.some(({ value }) => mayBeEqual(String(value), String(name.value)))) continue;
    name.refuse(`is ${name.shown}, but the pod has no volume of that name`);
  }
}

/** All the fields of a volume but its name are sources. */
const oneSource: Rule = (volume) => {
  const sources = volume.type.type === "object" ? volume.type.fields : new Map();
  atMostOne(...volume.entries.map(({ key }) => key).filter((key) => key !== "name" && sources.has(key)))(volume);
};

const mode = range(0, 0o777);

function requirement(...withValues: string[]): RuleTable[string] {
  return {
    key: [required, is.labelKey],
    operator: [required, oneOf(...withValues, "Exists", "DoesNotExist")],
    self: [
      where("operator", withValues, { needs: ["values"] }),
      where("operator", ["Exists", "DoesNotExist"], { bars: ["values"] }),
    ],
  };
}

export const PODS: RuleTable = {
  "meta.v1.LabelSelector": { matchLabels: is.labels },
  "meta.v1.LabelSelectorRequirement": { ...requirement("In", "NotIn"), values: each(is.labelValue) },
  "core.v1.NodeSelectorRequirement": requirement("In", "NotIn", "Gt", "Lt"),
  "core.v1.Pod": { spec: [required, checkMounts] },
  "core.v1.PodTemplateSpec": { metadata: is.metadata, spec: required },
  "core.v1.PodSpec": {
    containers: required,
    restartPolicy: oneOf("Always", "OnFailure", "Never"),
    dnsPolicy: oneOf("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    nodeSelector: is.labels,
    serviceAccountName: is.dnsName,
    "os.name": oneOf("linux", "windows"),
    priorityClassName: is.dnsName,
    runtimeClassName: is.dnsName,
    nodeName: is.dnsName,
    hostname: is.dnsLabel,
    subdomain: is.dnsLabel,
    self: [
      unique("name", "containers", "initContainers"),
      unique("name", "volumes"),
      where("dnsPolicy", ["None"], { needs: ["dnsConfig.nameservers"] }),
    ],
  },
  "core.v1.PodSecurityContext": {
    ...identity,
    fsGroup: identity.runAsGroup,
    fsGroupChangePolicy: oneOf("Always", "OnRootMismatch"),
  },
  "core.v1.Sysctl": needs("name"),
  "core.v1.PodReadinessGate": { conditionType: [required, is.labelKey] },
  "core.v1.HostAlias": { ip: [required, is.ip], hostnames: each(is.dnsName) },
  "core.v1.Toleration": {
    key: is.labelKey,
    effect: oneOf("NoSchedule", "PreferNoSchedule", "NoExecute"),
    // Later versions have "Gt" and "Lt".
    operator: (part) => part.is("Gt", "Lt") || oneOf("Equal", "Exists")(part),
    self: [
      where("operator", ["Exists"], { bars: ["value"] }),
      where("operator", ["Equal", null], { needs: ["key"] }),
      (toleration) => toleration.at("operator").is("Equal", null) && is.labelValue(toleration.at("value")),
      where("effect", ["NoSchedule", "PreferNoSchedule", null], { bars: ["tolerationSeconds"] }),
    ],
  },
  "core.v1.TopologySpreadConstraint": {
    maxSkew: [required, range(1)],
    topologyKey: required,
    whenUnsatisfiable: [required, oneOf("DoNotSchedule", "ScheduleAnyway")],
  },
  "core.v1.NodeSelector": needs("nodeSelectorTerms"),
  "core.v1.PreferredSchedulingTerm": { weight: [required, range(1, 100)] },
  "core.v1.PodAffinityTerm": { topologyKey: [required, is.labelKey], namespaces: each(is.dnsLabel) },
  "core.v1.WeightedPodAffinityTerm": { weight: [required, range(1, 100)], podAffinityTerm: required },
  "core.v1.Volume": { name: [required, is.dnsLabel], self: oneSource },
  "core.v1.ConfigMapVolumeSource": { name: required, defaultMode: mode },
  "core.v1.SecretVolumeSource": { secretName: required, defaultMode: mode },
  "core.v1.KeyToPath": { key: required, path: [required, is.relativePath], mode },
  "core.v1.ConfigMapProjection": needs("name"),
  "core.v1.SecretProjection": needs("name"),
  "core.v1.ServiceAccountTokenProjection": needs("path"),
  "core.v1.DownwardAPIVolumeFile": {
    path: [required, is.relativePath],
    mode,
    self: exactlyOne("fieldRef", "resourceFieldRef"),
  },
  "core.v1.EmptyDirVolumeSource": { sizeLimit: is.notNegative },
  "core.v1.PersistentVolumeClaimVolumeSource": needs("claimName"),
  "core.v1.HostPathVolumeSource": {
    path: required,
    type: oneOf("Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice"),
  },
  "core.v1.NFSVolumeSource": needs("server", "path"),
  "core.v1.CSIVolumeSource": needs("driver"),
  "core.v1.EphemeralVolumeSource": needs("volumeClaimTemplate.spec"),
};
