// What a shorthand calls `main` keeps the name that it has, and so does a StatefulSet's Service.
import {
  asList,
  asObject,
  getKey,
  getPath,
  isObject,
  type Json,
  type JsonObject,
  withPath,
} from "../../common/json.ts";
import { MAIN } from "../../compile/shorthands/pod-template.ts";
import { partOf, type Path } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, ownedPart } from "../../metadata/field-set.ts";
import { STATEFUL_SET } from "../../metadata/marks.ts";
import { podPathOf } from "../../metadata/pods.ts";
import { inOrderOf } from "./order.ts";
import { adoptedOf, defaultTargetsOf, keepsItsPods, lendersTo, SERVICE, type Sibling } from "./siblings.ts";

const SERVICE_PORTS = ["spec", "ports"];
const SERVICE_NAME = ["spec", "serviceName"];
const BACKEND = ["spec", "rules", "0", "http", "paths", "0", "backend", "service"];
const PROBED_PORTS = ["livenessProbe", "readinessProbe", "startupProbe"]
  .flatMap((probe) => ["httpGet", "tcpSocket"].map((handler) => [probe, handler, "port"]));

export function withInheritedNames(
  manifest: KubeObject,
  sibling: Sibling,
  near: readonly Sibling[],
  manager: string,
): KubeObject {
  const { target: { groupKind, live }, candidates } = sibling;
  if (!candidates.some(({ declaration }) => declaration.shorthand)) return manifest;
  if (groupKind === SERVICE) return asService(manifest, sibling, near, manager);
  if (groupKind === "networking.k8s.io/Ingress") return asIngress(manifest, near, manager);
  const main = mainContainerOf(sibling, near, manager);
  const named = main ? withPath(manifest, main.path, main.container) : manifest;
  const namesService = candidates.some(({ declaration }) =>
    partOf(declaration.body, ["serviceName"]) ?? partOf(declaration.patch, SERVICE_NAME)
  );
  const keepsService = groupKind === STATEFUL_SET && keepsItsPods(sibling) && !namesService;
  return keepsService ? withPath(named, SERVICE_NAME, getPath(live, SERVICE_NAME)) : named;
}

/** The container `main` under its inherited names, and what a reference to its port `main` has to say instead. */
function mainContainerOf(
  sibling: Sibling,
  near: readonly Sibling[],
  manager: string,
): { path: Path; container: JsonObject; port?: Json } | undefined {
  const { manifest } = sibling;
  const pod = manifest && podPathOf(manifest);
  const list = [...pod ?? [], "spec", "containers"];
  const declared = pod ? asList(getPath(manifest, list)).map(asObject) : [];
  const index = declared.findIndex(({ name }) => name === MAIN);
  if (index < 0) return undefined;
  let container = declared[index]!;
  let portName: Json | undefined;
  const port = asObject(getPath(container, ["ports", "0"]));

  if (keepsItsPods(sibling)) {
    const live = sibling.target.live!;
    const isUnclaimed = ({ name }: JsonObject) => name === MAIN || !declared.some((other) => other.name === name);
    const [present, ours] = [live, oursIn(live, manager)].map((object) => itemsAt(object, list).filter(isUnclaimed));
    const isAlike = (other: JsonObject) => repositoryOf(other) === repositoryOf(container);
    const twin = present!.find(({ name }) => name === MAIN || name === ours![0]?.name) ?? present!.find(isAlike) ??
      present![0];
    container = { ...inOrderOf(twin, container), name: twin?.name ?? MAIN };
    const twinPort = twinOfPort(port, "containerPort", itemsAt(twin, ["ports"]), itemsAt(ours![0], ["ports"]));
    portName = twinPort ? twinPort.name : MAIN;
  } else {
    const targetPorts = lendersTo(sibling, near).map((lender) => twinOfServicePort(lender, manager)?.targetPort);
    portName = targetPorts.find((name) => typeof name === "string") ?? MAIN;
  }
  const path = [...list, String(index)];
  if (port.name !== MAIN) return { path, container };
  const reference = portName ?? port.containerPort;
  const renamed = PROBED_PORTS.filter((probed) => getPath(container, probed) === MAIN)
    .reduce((rest, probed) => withPath(rest, probed, reference), withPath(container, ["ports", "0", "name"], portName));
  return { path, container: renamed, port: reference };
}

function asService(manifest: KubeObject, sibling: Sibling, near: readonly Sibling[], manager: string): KubeObject {
  const first = [...SERVICE_PORTS, "0"];
  if (getPath(manifest, [...first, "name"]) !== MAIN) return manifest;
  const twin = twinOfServicePort(sibling, manager);
  const named = twin ? withPath(manifest, [...first, "name"], twin.name) : manifest;
  if (getPath(manifest, [...first, "targetPort"]) !== MAIN) return named;
  const [workload] = defaultTargetsOf(sibling, near).toSorted((a, b) =>
    Number(keepsItsPods(b)) - Number(keepsItsPods(a))
  );
  return withPath(
    named,
    [...first, "targetPort"],
    (workload && mainContainerOf(workload, near, manager)?.port) ?? MAIN,
  );
}

function asIngress(manifest: KubeObject, near: readonly Sibling[], manager: string): KubeObject {
  const { name, port } = asObject(getPath(manifest, BACKEND));
  const service = near.find(({ target }) => target.groupKind === SERVICE && target.name.name === name);
  const twin = service && getKey(port, "name") === MAIN && twinOfServicePort(service, manager);
  if (!twin) return manifest;
  const number = getPath(service.manifest, [...SERVICE_PORTS, "0", "port"]) ?? twin.port;
  return withPath(manifest, [...BACKEND, "port"], twin.name ? { name: twin.name } : { number });
}

/** The port of an adopted Service that its shorthand's port stands for. */
function twinOfServicePort(service: Sibling, manager: string): JsonObject | undefined {
  const live = service.target.groupKind === SERVICE ? adoptedOf(service) : undefined;
  const port = asObject(getPath(service.manifest, [...SERVICE_PORTS, "0"]));
  return live && twinOfPort(port, "port", itemsAt(live, SERVICE_PORTS), itemsAt(oursIn(live, manager), SERVICE_PORTS));
}

/** The one with the same number, else the one that we have applied, else the only one. */
function twinOfPort(port: JsonObject, key: string, present: JsonObject[], ours: JsonObject[]): JsonObject | undefined {
  const like = (one: JsonObject = {}) =>
    present.find((other) => other[key] === one[key] && other.protocol === (one.protocol ?? "TCP"));
  return like(port) ?? like(ours[0]) ?? (present.length === 1 ? present[0] : undefined);
}

function oursIn(live: KubeObject, manager: string): Json {
  const fields = applyEntryOf(live, manager)?.fieldsV1;
  return fields ? ownedPart(live, fields) : {};
}

function itemsAt(object: Json | undefined, path: Path): JsonObject[] {
  return asList(getPath(object, path)).filter(isObject);
}

function repositoryOf({ image }: JsonObject): string {
  return String(image).replace(/(:[^:/@]+)?(@.*)?$/, "");
}
