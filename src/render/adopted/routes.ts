// A Service's or an Ingress's shorthand says `main` for a port that, where something is adopted, has another name.
import { asObject, getKey, getPath, type Json, withPath } from "../../common/json.ts";
import { MAIN } from "../../compile/shorthands/pod-template.ts";
import { RenderError } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import { containerListOf, mainContainerOf } from "./pods.ts";
import { adoptedOf, defaultTargetsOf, itemsAt, keepsItsPods, SERVICE, type Sibling } from "./siblings.ts";
import {
  appliedPartOf,
  lentPortNameOf,
  SERVICE_PORTS,
  twinOfContainer,
  twinOfPort,
  twinOfServicePort,
} from "./twins.ts";

const FIRST_PORT = [...SERVICE_PORTS, "0"];
const RULES = ["spec", "rules"];
const BACKEND = [...RULES, "0", "http", "paths", "0", "backend", "service"];

export function withInheritedPorts(
  manifest: KubeObject,
  service: Sibling,
  near: readonly Sibling[],
  manager: string,
): KubeObject {
  if (getPath(manifest, [...FIRST_PORT, "name"]) !== MAIN) return manifest;
  const twin = twinOfServicePort(service, manager);
  const named = twin ? withPath(manifest, [...FIRST_PORT, "name"], twin.name) : manifest;
  if (getPath(manifest, [...FIRST_PORT, "targetPort"]) !== MAIN) return named;
  const targets = defaultTargetsOf(service, near);
  const workload = targets.find(keepsItsPods) ?? targets[0];
  return withPath(
    named,
    [...FIRST_PORT, "targetPort"],
    (workload && mainPortOf(workload, near, manager)) ?? twin?.targetPort ?? MAIN,
  );
}

/** A workload that waits for a value, is made once or is switched off has no manifest, but its pods still run. */
function mainPortOf(workload: Sibling, near: readonly Sibling[], manager: string): Json | undefined {
  if (workload.manifest) return mainContainerOf(workload, near, manager)?.port;
  if (!keepsItsPods(workload)) return lentPortNameOf(workload, near, manager);
  const [live, list] = [workload.target.live!, containerListOf(workload)];
  const [ours] = itemsAt(appliedPartOf(live, manager), list);
  const ports = itemsAt(twinOfContainer({}, itemsAt(live, list), ours), ["ports"]);
  const port = twinOfPort({}, "containerPort", ports, itemsAt(ours, ["ports"])) ??
    (ports.length === 1 ? ports[0] : undefined);
  return port?.name ?? port?.containerPort;
}

export function withInheritedBackend(
  manifest: KubeObject,
  ingress: Sibling,
  near: readonly Sibling[],
  manager: string,
): KubeObject {
  const live = adoptedOf(ingress);
  // The rules are one value to Kubernetes, so those that aren't declared can't stay.
  if (live && !live.metadata.annotations?.[HASH_ANNOTATION] && routesOf(live) > routesOf(manifest)) {
    const problem = `The Ingress that it would adopt has ${routesOf(live)} paths, and it would lose some`;
    throw new RenderError(ingress.candidates[0]!.declaration, `${problem}. Declare it whole, under "resources"`);
  }
  const { name, port } = asObject(getPath(manifest, BACKEND));
  if (getKey(port, "name") !== MAIN) return manifest;
  const service = near.find(({ target }) => target.groupKind === SERVICE && target.name.name === name);
  const twin = service && twinOfServicePort(service, manager);
  const number = getPath(service?.manifest, [...FIRST_PORT, "port"]) ?? twin?.port;
  if (twin) return withPath(manifest, [...BACKEND, "port"], twin.name ? { name: twin.name } : { number });
  const present = asObject(getPath(live, BACKEND));
  const namesMain = getPath(service?.manifest, [...FIRST_PORT, "name"]) === MAIN;
  return present.name === name && !namesMain ? withPath(manifest, [...BACKEND, "port"], present.port) : manifest;
}

function routesOf(ingress: KubeObject): number {
  return itemsAt(ingress, RULES).flatMap((rule) => itemsAt(rule, ["http", "paths"])).length;
}
