import type { JsonObject } from "../../../common/json.ts";
import { DEFAULT_INSTANCE } from "../../../metadata/marks.ts";
import type { RunSettings } from "../../../rbac/needs.ts";
import { KATALOG_FILE } from "./files.ts";

const MOUNT = "/etc/orkestra";
const NOBODY = 65532;
export const ROUTES_PORT = 8080;
const WEBHOOK_PORT = 8443;

export interface Pod {
  image: string;
  account: string;
  labels: JsonObject;
  secret: JsonObject;
  service: string;
}

function commandLine(settings: RunSettings, { service }: Pod): string[] {
  const { instance = DEFAULT_INSTANCE, namespaces = [], election, admission, ownNamespace } = settings;
  return [
    "run",
    `--file=${MOUNT}/${KATALOG_FILE}`,
    "--adopt-crds",
    "--leader-elect",
    ...election && election.namespace !== ownNamespace ? [`--lease-namespace=${election.namespace}`] : [],
    ...election?.shard ? ["--shard"] : [],
    ...instance === DEFAULT_INSTANCE ? [] : [`--instance=${instance}`],
    ...namespaces.length > 0 ? [`--namespace=${namespaces.join()}`] : [],
    ...admission ? ["--admission"] : [],
    `--webhook-service=${ownNamespace}/${service}`,
  ];
}

/** Within the restricted Pod Security profile. */
export function podSpec(settings: RunSettings, pod: Pod): JsonObject {
  const apart = { labelSelector: { matchLabels: pod.labels }, topologyKey: "kubernetes.io/hostname" };
  return {
    serviceAccountName: pod.account,
    // Above the runtime's own time for draining, so that it can release its Leases.
    terminationGracePeriodSeconds: 40,
    // A Service named "ork" would otherwise set variables that are read as flags.
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: NOBODY,
      runAsGroup: NOBODY,
      seccompProfile: { type: "RuntimeDefault" },
    },
    // Preferred, so that a cluster of one node still runs both.
    affinity: {
      podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }] },
    },
    containers: [{
      name: "ork",
      image: pod.image,
      args: commandLine(settings, pod),
      ports: [
        { name: "routes", containerPort: ROUTES_PORT },
        { name: "webhooks", containerPort: WEBHOOK_PORT },
      ],
      startupProbe: { httpGet: { path: "/healthz", port: "routes" }, periodSeconds: 2, failureThreshold: 30 },
      livenessProbe: { httpGet: { path: "/healthz", port: "routes" }, timeoutSeconds: 5 },
      readinessProbe: { httpGet: { path: "/readyz", port: "routes" }, periodSeconds: 5, timeoutSeconds: 3 },
      resources: { requests: { cpu: "100m", memory: "192Mi" } },
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ["ALL"] },
      },
      volumeMounts: [{ name: "files", mountPath: MOUNT, readOnly: true }],
    }],
    volumes: [{ name: "files", secret: pod.secret }],
  };
}
