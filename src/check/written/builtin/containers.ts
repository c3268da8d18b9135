import { isObject } from "../../../common/json.ts";
import { hasHole } from "../draft.ts";
import * as is from "../formats.ts";
import type { Part } from "../part.ts";
import {
  atMostOne,
  each,
  exactlyOne,
  keys,
  needs,
  oneOf,
  range,
  required,
  type Rule,
  type RuleTable,
  text,
  unique,
  unlessZero,
  where,
} from "../rules.ts";

export const protocol = oneOf("TCP", "UDP", "SCTP");

const resourceNames = keys({
  words: '"cpu", "memory", "ephemeral-storage", "hugepages-…" or a name with a prefix, such as "nvidia.com/gpu"',
  test: (name) => /^(cpu|memory|ephemeral-storage)$|^hugepages-|\//.test(name),
  fillers: ["/"],
});

/** The server rounds both to thousandths, and a float may be a little off. */
function requestsWithinLimits(resources: Part): void {
  for (const request of resources.at("requests").entries) {
    const limit = resources.at("limits", request.key);
    if (!(is.amountOf(request.text) > is.amountOf(limit.text) * (1 + 1e-9) + 0.000999)) continue;
    request.expect(`at most its limit of ${limit.shown}`);
  }
}

/** A device can't be overcommitted. The server doesn't ask this of its own domain. */
function devicesHaveLimits(resources: Part): void {
  for (const { key, isSet } of resources.at("requests").entries) {
    const isDevice = /^hugepages-|\//.test(key) && !key.includes("kubernetes.io/") && !hasHole(key);
    if (isSet && isDevice) resources.at("limits", key).require(", since it is requested");
  }
}

/** An apply tells ports apart by number and protocol. Items that are the same throughout are sent once. */
export function distinctPorts(key: string): Rule {
  return (list) => {
    const seen = new Map<string, string | undefined>();
    for (const port of list.items.filter(({ isSet }) => isSet)) {
      const [number, protocol, name] = [port.at(key), port.at("protocol"), port.at("name")];
      if (!number.number || hasHole(protocol.value) || hasHole(name.value)) continue;
      const id = `${number.number}/${protocol.text ?? "TCP"}`;
      if (seen.has(id) && seen.get(id) !== name.text) number.refuse(`repeats ${id}, which must be unique`);
      seen.set(id, name.text);
    }
  };
}

const succeedsOnce: Rule = (probe) => unlessZero(range(1, 1))(probe.at("successThreshold"));

const variableHasOneSource: Rule = (variable) => {
  if (isObject(variable.at("valueFrom").value)) atMostOne("value", "valueFrom")(variable);
};

const POD_FIELDS = "metadata.name metadata.namespace metadata.uid metadata.labels metadata.annotations spec.nodeName " +
  "spec.host spec.serviceAccountName status.hostIP status.hostIPs status.podIP status.podIPs";
const podField: Rule = (part) => part.text?.includes("[") || oneOf(...POD_FIELDS.split(" "))(part);

/** The server takes it for a prefix, which may end in "-". */
const sourceName: Rule = (part) => String(part.value).endsWith("-") || is.dnsName(part);
const keySelector = { name: [required, is.dnsName], key: [required, is.dataKey] };
const profile = {
  type: [required, oneOf("RuntimeDefault", "Localhost", "Unconfined")],
  self: where("type", ["Localhost"], { needs: ["localhostProfile"] }),
};
export const identity = { runAsUser: range(0, 2 ** 31 - 1), runAsGroup: range(0, 2 ** 31 - 1) };

export const CONTAINERS: RuleTable = {
  "core.v1.Container": {
    name: [required, is.dnsLabel],
    image: required,
    imagePullPolicy: oneOf("Always", "IfNotPresent", "Never"),
    terminationMessagePolicy: oneOf("File", "FallbackToLogsOnError"),
    ports: distinctPorts("containerPort"),
    livenessProbe: succeedsOnce,
    startupProbe: succeedsOnce,
    self: [unique("name", "ports"), unique("mountPath", "volumeMounts")],
  },
  "core.v1.ContainerPort": {
    name: text(is.PORT_NAME),
    containerPort: [required, is.port],
    hostPort: unlessZero(is.port),
    protocol,
  },
  "core.v1.EnvVar": { name: [required, is.variableName], self: variableHasOneSource },
  "core.v1.EnvVarSource": {
    self: exactlyOne("secretKeyRef", "configMapKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"),
  },
  "core.v1.EnvFromSource": { prefix: is.variableName, self: exactlyOne("configMapRef", "secretRef") },
  "core.v1.ConfigMapEnvSource": { name: [required, sourceName] },
  "core.v1.SecretEnvSource": { name: [required, sourceName] },
  "core.v1.ConfigMapKeySelector": keySelector,
  "core.v1.SecretKeySelector": keySelector,
  "core.v1.ObjectFieldSelector": { fieldPath: [required, podField] },
  "core.v1.ResourceFieldSelector": needs("resource"),
  "core.v1.ResourceRequirements": {
    limits: [resourceNames, each(is.notNegative)],
    requests: [resourceNames, each(is.notNegative)],
    self: [requestsWithinLimits, devicesHaveLimits],
  },
  "core.v1.VolumeMount": {
    ...needs("name", "mountPath"),
    subPath: is.relativePath,
    mountPropagation: oneOf("None", "HostToContainer", "Bidirectional"),
    self: atMostOne("subPath", "subPathExpr"),
  },
  "core.v1.Probe": {
    initialDelaySeconds: range(0),
    timeoutSeconds: range(0),
    periodSeconds: range(0),
    successThreshold: range(0),
    failureThreshold: range(0),
    self: exactlyOne("httpGet", "tcpSocket", "exec", "grpc"),
  },
  "core.v1.LifecycleHandler": { self: exactlyOne("exec", "httpGet", "sleep", "tcpSocket") },
  "core.v1.ExecAction": needs("command"),
  "core.v1.HTTPGetAction": { port: [required, ...is.portOrName], scheme: oneOf("HTTP", "HTTPS") },
  "core.v1.HTTPHeader": needs("name"),
  "core.v1.VolumeDevice": needs("name", "devicePath"),
  "core.v1.TCPSocketAction": { port: [required, ...is.portOrName] },
  "core.v1.GRPCAction": { port: [required, is.port] },
  "core.v1.SecurityContext": identity,
  "core.v1.SeccompProfile": profile,
  "core.v1.AppArmorProfile": profile,
};
