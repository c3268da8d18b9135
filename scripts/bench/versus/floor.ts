// The least that any operator must send for a new Website: its finalizer, its two children and its status.
import { systemClock } from "../../../src/common/clock.ts";
import { WorkQueue } from "../../../src/engine/work-queue.ts";
import type { Client } from "../../../src/kube/client.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { type Arena, clientOf, installCrd, NAMESPACE } from "./arena.ts";
import { crdOf, WEBSITE_KATALOG, WORKERS } from "./contenders.ts";
import type { Figures } from "./table.ts";
import {
  checkChildren,
  createWebsite,
  deploymentOf,
  DEPLOYMENTS,
  GROUP,
  hasStatus,
  inParallel,
  Lookout,
  namesOf,
  SERVICES,
  SPEC,
  WEBSITES,
} from "./websites.ts";

const APPLY = { fieldManager: "floor", force: true };

/** It watches nothing and records no Events: the answer to each CR's creation is its cue. */
export async function measureFloor(arena: Arena, count: number): Promise<Figures> {
  await installCrd(arena, await crdOf(WEBSITE_KATALOG));
  const client = await clientOf(arena.kubeconfig);
  arena.atEnd(() => client.close());
  const lookout = await Lookout.on(arena);
  await serve(client, await createWebsite(arena, "first"));

  const names = namesOf(count);
  const created = new Map<string, KubeObject>();
  const queue = new WorkQueue({ clock: systemClock, backoff: { initialMs: 0, maxMs: 0 } });
  const start = performance.now();
  await Promise.all([
    inParallel(names, async (name) => {
      created.set(name, await createWebsite(arena, name));
      queue.add(name);
    }),
    lookout.until(names, hasStatus).finally(() => queue.close()),
    ...Array.from({ length: WORKERS }, async () => {
      for (let name; (name = await queue.next(arena.signal));) await serve(client, created.get(name)!);
    }),
  ]);
  const rate = count / (performance.now() - start) * 1000;
  await checkChildren(arena, count + 1);
  return { rate };
}

async function serve(client: Client, { apiVersion, kind, metadata }: KubeObject): Promise<void> {
  const { name, uid, resourceVersion, creationTimestamp } = metadata;
  await client.patch(WEBSITES, metadata, { metadata: { resourceVersion, finalizers: [`${GROUP}/cleanup`] } });
  const labels = { app: name };
  const ownerReferences = [{ apiVersion, kind, name, uid: uid!, controller: true }];
  await Promise.all([
    client.apply(DEPLOYMENTS, {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { ...deploymentOf(name), ownerReferences },
      spec: {
        replicas: SPEC.replicas,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: "main", image: SPEC.image }] } },
      },
    }, APPLY),
    client.apply(SERVICES, {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: `${name}-svc`, namespace: NAMESPACE, ownerReferences },
      spec: { selector: labels, ports: [{ port: 80, targetPort: SPEC.port }] },
    }, APPLY),
  ]);
  const ready = { type: "Ready", status: "False", reason: "ChildNotReady", lastTransitionTime: creationTimestamp };
  const status = { observedGeneration: 1, conditions: [ready] };
  await client.patch(WEBSITES, metadata, { status }, { subresource: "status" });
}
