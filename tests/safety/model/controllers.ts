// What Kubernetes does by itself: garbage collection, emptying namespaces, and a StatefulSet's claims.
import { isGoing, ref } from "./server.ts";

const ACTOR = "kubernetes";

const referencesOf = (object) => object.metadata.ownerReferences ?? [];
const awaits = (object, finalizer) => isGoing(object) && object.metadata.finalizers.includes(finalizer);

export function runControllers(server) {
  let version;
  while (version !== server.version) {
    version = server.version;
    for (const listed of server.all()) {
      for (const control of [collect, finishDeletion, makeClaim]) {
        if (server.get(listed)) control(server, server.get(listed));
      }
    }
  }
}

/** One owner that stays is enough to keep an object, which then loses its references to the others. */
function collect(server, object) {
  const solid = referencesOf(object).filter(({ kind, name, uid }) => {
    const owner = server.get(ref(kind, kind === "Namespace" ? undefined : object.metadata.namespace, name));
    return owner?.metadata.uid === uid && !awaits(owner, "foregroundDeletion");
  });
  if (solid.length === referencesOf(object).length) return;
  if (solid.length > 0) server.patch(object, { metadata: { ownerReferences: solid } }, ACTOR);
  else server.delete(object, ACTOR);
}

function finishDeletion(server, owner) {
  if (!isGoing(owner)) return;
  const isToOwner = ({ uid }) => uid === owner.metadata.uid;
  const dependents = server.all().filter((object) => referencesOf(object).some(isToOwner));
  const finish = (done) => {
    server.patch(owner, { metadata: { finalizers: owner.metadata.finalizers.filter((name) => name !== done) } }, ACTOR);
  };
  if (awaits(owner, "orphan")) {
    for (const object of dependents) {
      const ownerReferences = referencesOf(object).filter((reference) => !isToOwner(reference));
      server.patch(object, { metadata: { ownerReferences } }, ACTOR);
    }
    finish("orphan");
  } else if (awaits(owner, "foregroundDeletion") && dependents.length === 0) finish("foregroundDeletion");
  else if (awaits(owner, "kubernetes")) {
    const contents = server.all().filter(({ metadata }) => metadata.namespace === owner.metadata.name);
    for (const object of contents) server.delete(object, ACTOR);
    if (contents.length === 0) finish("kubernetes");
  }
}

export function claimOf({ metadata: { namespace, name } }) {
  return { apiVersion: "v1", ...ref("PersistentVolumeClaim", namespace, `data-${name}-0`) };
}

function makeClaim(server, set) {
  if (set.kind !== "StatefulSet" || isGoing(set)) return;
  const { name, namespace, uid } = set.metadata;
  if (isGoing(server.get(ref("Namespace", undefined, namespace)))) return;
  const claim = server.get(claimOf(set)) ?? server.create(claimOf(set), ACTOR);
  if (set.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted !== "Delete") return;
  const ownerReferences = [{ apiVersion: set.apiVersion, kind: set.kind, name, uid }];
  server.patch(claim, { metadata: { ownerReferences } }, ACTOR);
}

const workloadStatus = ({ metadata }) => ({
  observedGeneration: metadata.generation,
  ...{ replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 },
});

const READY_STATUS = {
  Deployment: workloadStatus,
  StatefulSet: workloadStatus,
  Job: () => ({ succeeded: 1, conditions: [{ type: "Complete", status: "True" }] }),
  PersistentVolumeClaim: () => ({ phase: "Bound" }),
  CustomResourceDefinition: () => ({ conditions: [{ type: "Established", status: "True" }] }),
};

export function isReady(object) {
  const wanted = READY_STATUS[object.kind]?.(object) ?? {};
  return Object.entries(wanted).every(([key, value]) => JSON.stringify(object.status?.[key]) === JSON.stringify(value));
}

/** Nothing becomes ready, and no Job ends, until the test says so. */
export function makeReady(server, kind) {
  for (const object of server.all(kind).filter((object) => !isReady(object))) {
    server.patch(object, { status: READY_STATUS[object.kind](object) }, ACTOR);
  }
}
