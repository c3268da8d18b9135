import { asObject, getKey, getPath } from "../../common/json.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { SANDBOX_DOMAIN, simulate, type SimulatorOptions } from "./simulation.ts";

const CLAIMS = builtinResource("PersistentVolumeClaim");
const VOLUMES = builtinResource("PersistentVolume");

/** Makes, grows and removes a volume for each claim. The real controller binds and releases them. */
export async function simulateVolumes(options: SimulatorOptions): Promise<void> {
  const { client } = options;
  const claims = simulate(options, CLAIMS, async (claim, write) => {
    if (claim.metadata.deletionTimestamp) return;
    const volume = volumeFor(claim);
    const boundTo = getKey(claim.spec, "volumeName");
    if (!boundTo) return void await client.create(VOLUMES, volume, write);
    if (boundTo !== volume.metadata.name || getKey(claim.status, "phase") !== "Bound") return;
    const storage = getPath(volume, ["spec", "capacity", "storage"]);
    if (storage === getPath(claim, ["status", "capacity", "storage"])) return;
    await client.patch(VOLUMES, volume.metadata, { spec: { capacity: { storage } } }, write);
    const patch = { metadata: { resourceVersion: claim.metadata.resourceVersion }, status: { capacity: { storage } } };
    await client.patch(CLAIMS, claim.metadata, patch, { ...write, subresource: "status" });
  });
  const volumes = simulate(options, VOLUMES, async ({ metadata, spec, status }, { signal }) => {
    const isOurs = getPath(spec, ["csi", "driver"]) === SANDBOX_DOMAIN;
    if (!isOurs || metadata.deletionTimestamp || getKey(status, "phase") !== "Released") return;
    await client.delete(VOLUMES, metadata, { uid: metadata.uid, signal });
  });
  await Promise.all([claims.ended, volumes.ended]);
}

function volumeFor({ apiVersion, kind, metadata: { name, namespace, uid }, spec }: KubeObject): KubeObject {
  const { accessModes, storageClassName, volumeMode, volumeAttributesClassName } = asObject(spec);
  return {
    apiVersion: "v1",
    kind: VOLUMES.kind,
    metadata: { name: `pvc-${uid}` },
    spec: {
      accessModes,
      storageClassName,
      volumeMode,
      volumeAttributesClassName,
      capacity: { storage: getPath(spec, ["resources", "requests", "storage"]) },
      claimRef: { apiVersion, kind, name, namespace, uid },
      csi: { driver: SANDBOX_DOMAIN, volumeHandle: uid },
    },
  };
}
