// The form in which a recording is stored.
import { asObject, getPath, withPath } from "../../src/common/json.ts";
import { isBuiltinGroup } from "../../src/kube/builtin-kinds.ts";
import { type KubeObject, splitApiVersion } from "../../src/kube/objects.ts";

export interface Recorded {
  readonly object: KubeObject;
  /** What the runtime last sent for it, from which its hash can be worked out again under other names and uids. */
  readonly applied?: KubeObject;
}

export interface Recording {
  /** Which of `files` was run. */
  readonly katalog: string;
  /** Their text by path, so that the test needs no history once the examples have changed. */
  readonly files: Record<string, string>;
  readonly namespaces: readonly string[];
  /** What `generate rbac` printed. */
  readonly rbac: readonly KubeObject[];
  /** The CRDs, the samples in the order in which they were applied, and the children. */
  readonly objects: readonly Recorded[];
}

const PASSWORD = ["data", "password"];
const WEBHOOK = ["spec", "conversion", "webhook", "clientConfig"];

/** What a cluster assigns, and the next one would refuse or assign again. */
const ASSIGNED: Record<string, string[][]> = {
  CustomResourceDefinition: [WEBHOOK],
  Deployment: [["metadata", "annotations", "deployment.kubernetes.io/revision"]],
  Job: [
    ["spec", "selector"],
    ["spec", "template", "metadata", "labels", "controller-uid"],
    ["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"],
  ],
  PersistentVolumeClaim: [
    ["spec", "volumeName"],
    ["metadata", "annotations", "pv.kubernetes.io/bind-completed"],
    ["metadata", "annotations", "pv.kubernetes.io/bound-by-controller"],
  ],
};
const CONTROLLERS = ["kube-controller-manager", "kube-apiserver", "ork-sandbox"];

export function identityOf({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.namespace ?? ""}/${metadata.name}`;
}

/** Leaves out addresses, certificates and generated passwords, and what Kubernetes' controllers will write again. */
export function compact(live: KubeObject, applied: KubeObject | undefined): Recorded {
  const hasAddress = live.kind === "Service" && asObject(live.spec).clusterIP !== "None";
  const keepsStatus = live.kind === "Job" || !isBuiltinGroup(splitApiVersion(live.apiVersion).group);
  const dropped = [
    ["metadata", "resourceVersion"],
    ...ASSIGNED[live.kind] ?? [],
    ...hasAddress ? [["spec", "clusterIP"], ["spec", "clusterIPs"]] : [],
    ...keepsStatus ? [] : [["status"]],
  ];
  const managedFields = live.metadata.managedFields?.filter(({ manager = "" }) => !CONTROLLERS.includes(manager));
  const object = dropped.reduce(
    (rest, path) => getPath(rest, path) === undefined ? rest : withPath(rest, path, undefined),
    withPath(live, ["metadata", "managedFields"], managedFields),
  );
  if (getPath(object, PASSWORD)) return { object: withPath(object, PASSWORD, btoa(`made for ${live.metadata.name}`)) };
  return { object, applied: getPath(applied, WEBHOOK) ? undefined : applied };
}

/** JSON with a line for each file and object, which is small and still gives readable diffs. */
export function formatFixture({ files, rbac, objects, ...rest }: Recording & { commit: string }): string {
  const lines = (items: readonly unknown[]) => `[\n${items.map((item) => JSON.stringify(item)).join(",\n")}\n]`;
  const lists = `"files":${lines(Object.entries(files))},\n"rbac":${lines(rbac)},\n"objects":${lines(objects)}`;
  return `${JSON.stringify(rest).slice(0, -1)},\n${lists}}\n`;
}
