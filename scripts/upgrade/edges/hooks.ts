import type { HookContext, HookResult } from "../../../mod.ts";

export function reconcile({ cr: { metadata: { name }, spec } }: HookContext<{ image: string }>): HookResult {
  const password = { password: btoa(crypto.randomUUID()) };
  const pod = { restartPolicy: "Never", containers: [{ name: "main", image: spec.image }] };
  const job = { ttlSecondsAfterFinished: 1, template: { spec: pod } };
  return {
    status: { greeting: `Hello, ${name}` },
    resources: [
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `${name}-settings` }, data: { image: spec.image } },
      { apiVersion: "batch/v1", kind: "Job", metadata: { name: `${name}-swept` }, spec: job },
      {
        once: true,
        manifest: { apiVersion: "v1", kind: "Secret", metadata: { name: `${name}-password` }, data: password },
      },
    ],
  };
}
