import * as is from "../formats.ts";
import type { Part } from "../part.ts";
import {
  atLeastOne,
  atMostOne,
  each,
  exactlyOne,
  needs,
  oneOf,
  required,
  type Rule,
  type RuleTable,
  text,
  unique,
  unlessZero,
  where,
} from "../rules.ts";
import { distinctPorts, protocol } from "./containers.ts";

function hasPorts(service: Part): void {
  const spec = service.at("spec");
  const isExempt = spec.at("type").mayBe("ExternalName") || spec.at("clusterIP").mayBe("None") ||
    !spec.at("clusterIPs").isAbsent;
  if (spec.at("ports").isAbsent && !isExempt) service.refuse("needs a port, unless it is headless or an ExternalName");
}

function namesItsPorts(list: Part): void {
  const ports = list.items.filter(({ isSet }) => isSet);
  for (const port of ports.length > 1 ? ports : []) port.at("name").require(", since the Service has several ports");
}

function hasNoStrayNodePort(spec: Part): void {
  for (const port of spec.at("type").is("ClusterIP", null) ? spec.at("ports").items : []) {
    if (port.at("nodePort").number) port.at("nodePort").refuse('needs a Service of type "NodePort" or "LoadBalancer"');
  }
}

function headlessIsInternal(spec: Part): void {
  if (!spec.at("clusterIP").is("None") || !spec.at("type").is("NodePort", "LoadBalancer")) return;
  spec.at("type").expect('"ClusterIP", since the Service is headless');
}

const absolutePath = text({ words: 'a path that starts with "/"', test: (path) => path[0] === "/", fillers: ["/"] });
const startsAtRoot: Rule = (path) => absolutePath(path.at("path"));
const notAnAddress = is.written("a host name and not an IP address", (host) => is.ipVersion(host) === 0);

export const NETWORKING: RuleTable = {
  "core.v1.Service": { self: hasPorts },
  "core.v1.ServiceSpec": {
    type: oneOf("ClusterIP", "NodePort", "LoadBalancer", "ExternalName"),
    selector: is.labels,
    ports: [namesItsPorts, distinctPorts("port")],
    clusterIP: is.written('"None" or an IP address', (address) => address === "None" || is.ipVersion(address) > 0),
    externalIPs: each(is.ip),
    sessionAffinity: oneOf("None", "ClientIP"),
    externalTrafficPolicy: oneOf("Cluster", "Local"),
    internalTrafficPolicy: oneOf("Cluster", "Local"),
    ipFamilyPolicy: oneOf("SingleStack", "PreferDualStack", "RequireDualStack"),
    self: [
      unique("name", "ports"),
      hasNoStrayNodePort,
      headlessIsInternal,
      where("type", ["ExternalName"], { needs: ["externalName"] }),
      (spec) => spec.at("type").is("ExternalName") && is.externalName(spec.at("externalName")),
    ],
  },
  "core.v1.ServicePort": {
    name: is.dnsLabel,
    appProtocol: is.labelKey,
    port: [required, is.port],
    targetPort: is.portOrName.map(unlessZero),
    protocol,
  },
  "core.v1.EndpointAddress": { ip: [required, is.ip] },
  "core.v1.EndpointPort": { name: is.dnsLabel, port: [required, is.port], protocol },
  "discovery.v1.EndpointSlice": { addressType: [required, oneOf("IPv4", "IPv6", "FQDN")] },
  "discovery.v1.Endpoint": needs("addresses"),
  "networking.v1.IngressClass": needs("spec.controller"),
  "networking.v1.Ingress": needs("spec"),
  "networking.v1.IngressSpec": { ingressClassName: is.dnsName, self: atLeastOne("rules", "defaultBackend") },
  "networking.v1.IngressRule": { host: [is.host, notAnAddress] },
  "networking.v1.IngressTLS": { hosts: each(is.host), secretName: is.dnsName },
  "networking.v1.HTTPIngressRuleValue": needs("paths"),
  "networking.v1.HTTPIngressPath": {
    pathType: [required, oneOf("Prefix", "Exact", "ImplementationSpecific")],
    backend: required,
    self: [startsAtRoot, where("pathType", ["Prefix", "Exact"], { needs: ["path"] })],
  },
  "networking.v1.IngressBackend": { self: exactlyOne("service", "resource") },
  "networking.v1.IngressServiceBackend": { name: [required, is.dnsLabel], port: required },
  "networking.v1.ServiceBackendPort": {
    name: text(is.PORT_NAME),
    self: [
      atLeastOne("name", "number"),
      (port) => port.at("name").isAbsent && is.port(port.at("number")),
      (port) => port.at("number").is(0) || atMostOne("name", "number")(port),
    ],
  },
  "networking.v1.NetworkPolicySpec": { policyTypes: each(oneOf("Ingress", "Egress")) },
  "networking.v1.NetworkPolicyPort": {
    port: is.portOrName,
    endPort: is.port,
    protocol,
    self: (port) => port.at("endPort").isSet && port.at("port").require(', since it has "endPort"'),
  },
  "networking.v1.NetworkPolicyPeer": {
    self: [
      atLeastOne("podSelector", "namespaceSelector", "ipBlock"),
      atMostOne("ipBlock", "podSelector"),
      atMostOne("ipBlock", "namespaceSelector"),
    ],
  },
  "networking.v1.IPBlock": { cidr: [required, is.cidr], except: each(is.cidr) },
};
