// What a workload's shorthand calls `main` keeps the name that it has, and its other made-up values give way too.
import { asList, asObject, getPath, type Json, type JsonObject, withPath } from "../../common/json.ts";
import { MAIN } from "../../compile/shorthands/pod-template.ts";
import { partOf, type Path } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { CRON_JOB, STATEFUL_SET } from "../../metadata/marks.ts";
import { POD_OF_KIND } from "../../metadata/pods.ts";
import { containerInOrderOf, inOrderOf } from "./order.ts";
import { itemsAt, keepsItsPods, type Sibling } from "./siblings.ts";
import { appliedPartOf, lentPortNameOf, twinOfContainer, twinOfPort } from "./twins.ts";

/** What a shorthand fills in, unless its field of the same name or a patch says otherwise. */
const MADE_UP = new Map<string, Path>([
  [STATEFUL_SET, ["spec", "serviceName"]],
  [CRON_JOB, [...POD_OF_KIND.get(CRON_JOB)!, "spec", "restartPolicy"]],
]);
const PROBED_PORTS = ["livenessProbe", "readinessProbe", "startupProbe"]
  .flatMap((probe) => ["httpGet", "tcpSocket"].map((handler) => [probe, handler, "port"]));

export function withInheritedPod(
  manifest: KubeObject,
  sibling: Sibling,
  near: readonly Sibling[],
  manager: string,
): KubeObject {
  const { target: { groupKind, live }, candidates } = sibling;
  const list = containerListOf(sibling);
  const main = mainContainerOf(sibling, near, manager)?.container;
  const containers = itemsAt(manifest, list).map((container) => container.name === MAIN ? main! : container);
  if (!keepsItsPods(sibling)) return withPath(manifest, list, containers);

  const named = withPath(manifest, list, inOrderOf(getPath(live, list), containers, "name"));
  const path = MADE_UP.get(groupKind);
  const isWritten = path &&
    candidates.some(({ declaration: { body, patch } }) => partOf(body, path.slice(-1)) ?? partOf(patch, path));
  return path && !isWritten ? withPath(named, path, getPath(live, path)) : named;
}

/** The container `main` under its inherited names, and what a reference to its port `main` has to say instead. */
export function mainContainerOf(
  sibling: Sibling,
  near: readonly Sibling[],
  manager: string,
): { container: JsonObject; port?: Json } | undefined {
  const list = containerListOf(sibling);
  const declared = itemsAt(sibling.manifest, list);
  let container = declared.find(({ name }) => name === MAIN);
  if (!container) return undefined;
  const port = asObject(asList(container.ports)[0]);
  let portName: Json | undefined;
  if (keepsItsPods(sibling)) {
    const live = sibling.target.live!;
    const isUnclaimed = ({ name }: JsonObject) => name === MAIN || !declared.some((other) => other.name === name);
    const ours = itemsAt(appliedPartOf(live, manager), list).find(isUnclaimed);
    const twin = twinOfContainer(container, itemsAt(live, list).filter(isUnclaimed), ours);
    container = { ...containerInOrderOf(twin, container), name: twin?.name ?? MAIN };
    // A new port gets no name, since the running pods wouldn't answer to it.
    portName = twinOfPort(port, "containerPort", itemsAt(twin, ["ports"]), itemsAt(ours, ["ports"]))?.name;
  } else {
    portName = lentPortNameOf(sibling, near, manager);
  }
  if (port.name !== MAIN) return { container };
  const reference = portName ?? port.containerPort;
  const probed = PROBED_PORTS.filter((path) => getPath(container, path) === MAIN);
  const named = withPath(container, ["ports", "0", "name"], portName);
  return { container: probed.reduce((rest, path) => withPath(rest, path, reference), named), port: reference };
}

export function containerListOf({ target }: Sibling): Path {
  return [...POD_OF_KIND.get(target.groupKind)!, "spec", "containers"];
}
