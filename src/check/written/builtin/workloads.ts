import { isReservedKey } from "../../../metadata/marks.ts";
import { hasHole, mayBeEqual } from "../draft.ts";
import * as is from "../formats.ts";
import { type Part, show } from "../part.ts";
import {
  atLeastOne,
  atMostOne,
  each,
  fields,
  needs,
  oneOf,
  range,
  required,
  type Rule,
  type RuleTable,
  where,
} from "../rules.ts";
import { schedule, timeZone } from "../schedule.ts";
import { checkMounts } from "./pods.ts";

/** A template in a selector never comes to nothing, since rendering refuses that. */
function selectsOwnPods(spec: Part): void {
  const [selector, labels] = [spec.at("selector"), spec.at("template", "metadata", "labels")];
  if (selector.isAbsent) return;
  const wanted = selector.at("matchLabels").entries;
  const hasOthers = !selector.at("matchExpressions").isAbsent;
  if (wanted.length === 0 && !hasOthers && !hasHole(selector.at("matchLabels").value)) {
    return selector.refuse('needs "matchLabels" or "matchExpressions"');
  }
  for (const one of wanted.filter(({ key }) => !hasHole(key) && !isReservedKey(key))) {
    const label = labels.at(one.key);
    if (label.value !== undefined && mayBeEqual(`${label.value}`, `${one.value}`)) continue;
    const found = label.value === undefined ? `no label ${show(one.key)}` : `${label.shown} there`;
    one.refuse(`is ${one.shown}, but the pod template has ${found}`, "A selector must match the labels of its pods");
  }
}

const mounts: Rule = (spec) => {
  const claims = spec.at("volumeClaimTemplates");
  if (hasHole(claims.value)) return;
  checkMounts(spec.at("template", "spec"), claims.items.map((claim) => claim.at("metadata", "name")));
};

const LONG_RUNNING = {
  ...needs("selector", "template"),
  "template.spec.restartPolicy": (part: Part) => part.is("Never", "OnFailure") && oneOf("Always")(part),
  "template.spec.activeDeadlineSeconds": (part: Part) => part.isSet && part.refuse("is only for Pods and Jobs"),
  minReadySeconds: range(0),
  self: [selectsOwnPods, mounts],
};

const finishes: Rule = (pod) => {
  if (pod.isAbsent) return;
  pod.at("restartPolicy").require(', which in a Job is "Never" or "OnFailure"');
  if (pod.at("restartPolicy").is("Always")) oneOf("Never", "OnFailure")(pod.at("restartPolicy"));
};

const makesProgress: Rule = (update) => {
  if (!update.at("maxSurge").is(0, "0%") || !update.at("maxUnavailable").is(0, "0%")) return;
  update.refuse('has 0 for both "maxSurge" and "maxUnavailable", so no pod could be replaced');
};
const rollingUpdate = { maxSurge: is.countOrPercent, maxUnavailable: is.countOrShare, self: makesProgress };

const replicaRange: Rule = (spec) => {
  const [least, most] = [spec.at("minReplicas"), spec.at("maxReplicas")];
  if (least.number! > most.number!) least.expect(`at most the "maxReplicas" of ${most.shown}`);
};
const AUTOSCALER = {
  scaleTargetRef: [required, (part: Part) => part.isAbsent || fields(needs("kind", "name"))(part)],
  // A cluster may allow 0.
  minReplicas: range(0),
  maxReplicas: [required, range(1)],
  self: replicaRange,
};
const METRICS = {
  Resource: "resource",
  ContainerResource: "containerResource",
  Pods: "pods",
  Object: "object",
  External: "external",
};

export const WORKLOADS: RuleTable = {
  "apps.v1.Deployment": needs("spec"),
  "apps.v1.StatefulSet": needs("spec"),
  "apps.v1.DaemonSet": needs("spec"),
  "apps.v1.ReplicaSet": needs("spec"),
  "batch.v1.Job": needs("spec"),
  "batch.v1.CronJob": needs("spec"),
  "batch.v1.JobTemplateSpec": needs("spec"),
  "autoscaling.v1.HorizontalPodAutoscaler": needs("spec"),
  "autoscaling.v2.HorizontalPodAutoscaler": needs("spec"),
  "apps.v1.DeploymentSpec": { ...LONG_RUNNING, replicas: range(0), revisionHistoryLimit: range(0) },
  "apps.v1.DeploymentStrategy": {
    type: oneOf("RollingUpdate", "Recreate"),
    self: where("type", ["Recreate"], { bars: ["rollingUpdate"] }),
  },
  "apps.v1.RollingUpdateDeployment": rollingUpdate,
  "apps.v1.ReplicaSetSpec": { ...LONG_RUNNING, replicas: range(0) },
  "apps.v1.DaemonSetSpec": LONG_RUNNING,
  "apps.v1.RollingUpdateStatefulSetStrategy": { partition: range(0) },
  "apps.v1.DaemonSetUpdateStrategy": { type: oneOf("RollingUpdate", "OnDelete") },
  "apps.v1.StatefulSetSpec": {
    ...LONG_RUNNING,
    replicas: range(0),
    serviceName: is.dnsLabel,
    volumeClaimTemplates: each(fields({ "metadata.name": [required, is.dnsLabel], spec: required })),
    podManagementPolicy: oneOf("OrderedReady", "Parallel"),
  },
  // Later versions have "Recreate".
  "apps.v1.StatefulSetUpdateStrategy": {
    type: (part) => part.is("Recreate") || oneOf("RollingUpdate", "OnDelete")(part),
    self: where("type", ["OnDelete"], { bars: ["rollingUpdate"] }),
  },
  "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": {
    whenDeleted: oneOf("Retain", "Delete"),
    whenScaled: oneOf("Retain", "Delete"),
  },
  "batch.v1.JobSpec": {
    template: required,
    "template.spec": finishes,
    backoffLimit: range(0),
    completions: range(0),
    parallelism: range(0),
    activeDeadlineSeconds: range(0),
    ttlSecondsAfterFinished: range(0),
    completionMode: oneOf("NonIndexed", "Indexed"),
    self: mounts,
  },
  "batch.v1.CronJobSpec": {
    schedule: [required, schedule],
    timeZone,
    jobTemplate: required,
    concurrencyPolicy: oneOf("Allow", "Forbid", "Replace"),
    startingDeadlineSeconds: range(0),
    successfulJobsHistoryLimit: range(0),
    failedJobsHistoryLimit: range(0),
  },
  "autoscaling.v1.HorizontalPodAutoscalerSpec": AUTOSCALER,
  "autoscaling.v2.HorizontalPodAutoscalerSpec": AUTOSCALER,
  "autoscaling.v2.MetricSpec": {
    type: [required, oneOf(...Object.keys(METRICS))],
    self: Object.entries(METRICS).map(([type, field]) => where("type", [type], { needs: [field] })),
  },
  "autoscaling.v2.ResourceMetricSource": needs("name", "target"),
  "autoscaling.v2.ContainerResourceMetricSource": needs("name", "container", "target"),
  "autoscaling.v2.PodsMetricSource": needs("metric.name", "target.averageValue"),
  "autoscaling.v2.ObjectMetricSource": needs("describedObject", "metric.name", "target"),
  "autoscaling.v2.ExternalMetricSource": needs("metric.name", "target"),
  "autoscaling.v2.HPAScalingPolicy": {
    type: [required, oneOf("Pods", "Percent")],
    value: [required, range(1)],
    periodSeconds: [required, range(1, 1800)],
  },
  "autoscaling.v2.MetricTarget": {
    type: [required, oneOf("Utilization", "Value", "AverageValue")],
    averageUtilization: range(1),
    self: atLeastOne("averageUtilization", "averageValue", "value"),
  },
  "policy.v1.PodDisruptionBudgetSpec": {
    minAvailable: is.countOrShare,
    maxUnavailable: is.countOrShare,
    unhealthyPodEvictionPolicy: oneOf("IfHealthyBudget", "AlwaysAllow"),
    self: atMostOne("minAvailable", "maxUnavailable"),
  },
};
