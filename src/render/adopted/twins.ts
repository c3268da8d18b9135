// Which container or port of an adopted object a shorthand's own stands for.
import { asObject, getPath, type Json, type JsonObject } from "../../common/json.ts";
import { MAIN } from "../../compile/shorthands/pod-template.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, ownedPart } from "../../metadata/field-set.ts";
import { repositoryOf } from "../../metadata/pods.ts";
import { adoptedOf, itemsAt, lendersTo, SERVICE, type Sibling } from "./siblings.ts";

export const SERVICE_PORTS = ["spec", "ports"];

/** The one that we have applied, else the first with the same image, else the first. */
export function twinOfContainer(
  container: JsonObject,
  present: JsonObject[],
  ours?: JsonObject,
): JsonObject | undefined {
  return present.find(({ name }) => name === MAIN || name === ours?.name) ??
    present.find((other) => repositoryOf(other) === repositoryOf(container)) ?? present[0];
}

/** The one with the same number, else the one that we have applied. */
export function twinOfPort(
  port: JsonObject,
  key: string,
  present: JsonObject[],
  ours: JsonObject[],
): JsonObject | undefined {
  const like = (one: JsonObject = {}) =>
    present.find((other) => other[key] === one[key] && other.protocol === (one.protocol ?? "TCP"));
  return like(port) ?? like(ours[0]);
}

export function twinOfServicePort(service: Sibling, manager: string): JsonObject | undefined {
  const live = service.target.groupKind === SERVICE ? adoptedOf(service) : undefined;
  const port = asObject(getPath(service.manifest, [...SERVICE_PORTS, "0"]));
  return live &&
    twinOfPort(port, "port", itemsAt(live, SERVICE_PORTS), itemsAt(appliedPartOf(live, manager), SERVICE_PORTS));
}

/** What a new workload calls its port, so that an adopted Service in front of it goes on finding it. */
export function lentPortNameOf(workload: Sibling, near: readonly Sibling[], manager: string): string {
  const targetPorts = lendersTo(workload, near).map((lender) => twinOfServicePort(lender, manager)?.targetPort);
  return targetPorts.find((name) => typeof name === "string") ?? MAIN;
}

export function appliedPartOf(live: KubeObject, manager: string): Json {
  const fields = applyEntryOf(live, manager)?.fieldsV1;
  return fields ? ownedPart(live, fields) : {};
}
