import { generateKeyPairSync, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createAuthority, issueCertificate } from "../../common/certificates.ts";

export interface Ports {
  etcd: number;
  etcdPeer: number;
  apiServer: number;
}

export interface Access {
  server: string;
  caPem: string;
  adminToken: string;
}

export const LOOPBACK = "127.0.0.1";
export const KUBECONFIG_FILE = "kubeconfig";
export const AUDIT_LOG_FILE = "audit.jsonl";

const DAY_MS = 86_400_000;

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", verbs: ["create", "update", "patch", "delete", "deletecollection"] }],
};

/** Writes the files that the arguments below name. The authority's key is never stored. */
export async function writeConfiguration(directory: string, ports: Ports): Promise<Access> {
  const validity = { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + 365 * DAY_MS) };
  const authority = await createAuthority({ commonName: "ork-dev-ca", ...validity });
  const leaf = await issueCertificate(authority, {
    commonName: "ork-dev",
    usages: ["server", "client"],
    hosts: [LOOPBACK, "localhost", "kubernetes.default.svc"],
    ...validity,
  });
  const signingKey = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
  const cluster = { server: `https://${LOOPBACK}:${ports.apiServer}`, caPem: authority.certificatePem };
  const adminToken = randomBytes(24).toString("hex");
  const controllerToken = randomBytes(24).toString("hex");
  const files = {
    "ca.crt": authority.certificatePem,
    "tls.crt": leaf.certificatePem,
    "tls.key": leaf.keyPem,
    "service-accounts.key": signingKey.export({ format: "pem", type: "sec1" }),
    "tokens.csv": `${adminToken},admin,admin,system:masters\n` +
      `${controllerToken},system:kube-controller-manager,controllers,system:masters\n`,
    "audit-policy.json": JSON.stringify(AUDIT_POLICY),
    "controllers.kubeconfig": kubeconfigText(cluster, controllerToken),
    [KUBECONFIG_FILE]: kubeconfigText(cluster, adminToken),
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(directory, name), text, { mode: 0o600 });
  return { ...cluster, adminToken };
}

export function kubeconfigText(
  { server, caPem }: { server: string; caPem: string },
  token: string,
  namespace = "default",
): string {
  const name = "ork-dev";
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": btoa(caPem) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  };
  return `${JSON.stringify(kubeconfig, undefined, 2)}\n`;
}

/** etcd asks for a certificate on both ports, since any user of the machine can reach loopback. */
export function etcdArguments(ports: Ports): string[] {
  const clientUrl = `https://${LOOPBACK}:${ports.etcd}`;
  const peerUrl = `https://${LOOPBACK}:${ports.etcdPeer}`;
  return [
    "--data-dir=etcd",
    "--unsafe-no-fsync",
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    ...["--", "--peer-"].flatMap((prefix) => [
      `${prefix}cert-file=tls.crt`,
      `${prefix}key-file=tls.key`,
      `${prefix}trusted-ca-file=ca.crt`,
      `${prefix}client-cert-auth`,
    ]),
  ];
}

export function apiServerArguments(ports: Ports, audit: boolean): string[] {
  return [
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    `--secure-port=${ports.apiServer}`,
    // The API server's endpoint reconciler refuses a loopback address.
    "--endpoint-reconciler-type=none",
    "--tls-cert-file=tls.crt",
    "--tls-private-key-file=tls.key",
    `--etcd-servers=https://${LOOPBACK}:${ports.etcd}`,
    "--etcd-cafile=ca.crt",
    "--etcd-certfile=tls.crt",
    "--etcd-keyfile=tls.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=service-accounts.key",
    "--service-account-signing-key-file=service-accounts.key",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    "--profiling=false",
    ...(audit ? ["--audit-policy-file=audit-policy.json", `--audit-log-path=${AUDIT_LOG_FILE}`] : []),
  ];
}

export const CONTROLLER_MANAGER_ARGUMENTS = [
  "--kubeconfig=controllers.kubeconfig",
  "--secure-port=0",
  "--leader-elect=false",
  "--kube-api-qps=500",
  "--kube-api-burst=1000",
  "--root-ca-file=ca.crt",
  "--service-account-private-key-file=service-accounts.key",
  // The default is a system folder, which it would try to create.
  "--flex-volume-plugin-dir=volume-plugins",
];
