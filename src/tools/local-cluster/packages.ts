import type { Environment } from "../../kube/access.ts";

export interface Platform {
  os: "linux" | "darwin";
  arch: "amd64" | "arm64";
}

/** One file of a project's own release. */
export interface Download {
  url: string;
  /** A bare SHA-256, or `sha256sum` output that lists the file. */
  checksumUrl: string;
  program: string;
  /** Where the program is, if the file is a .tar.gz. */
  pathInArchive?: string;
}

/** Programs that are installed together, and are only used together if they are in the same folder. */
export interface ProgramPackage<Name extends string = string> {
  /** A conda-forge match spec, such as `etcd` or `kubernetes-server=1.34`. */
  conda: string;
  programs: readonly Name[];
  /** Makes a program print its version and exit, which shows that it works here. */
  versionArguments: readonly string[];
  minimumVersion?: readonly [major: number, minor: number];
  /** No later major version will do. */
  maximumMajor?: number;
  /** Undefined where the project publishes nothing for the platform. */
  release?(platform: Platform, env: Environment): Download[] | undefined;
}

export type Packages<Name extends string = string> = readonly ProgramPackage<Name>[];

const KUBERNETES_MINOR = "1.34";
const KUBERNETES_RELEASE = `v${KUBERNETES_MINOR}.3`;
const ETCD_RELEASE = "v3.6.5";
const SERVERS = ["kube-apiserver", "kube-controller-manager"] as const;

export const ETCD: ProgramPackage<"etcd"> = {
  conda: "etcd",
  programs: ["etcd"],
  versionArguments: ["--version"],
  minimumVersion: [3, 4],
  release({ os, arch }, env) {
    if (os !== "linux") return undefined;
    const base = `${env.ORK_ETCD_MIRROR || "https://github.com/etcd-io/etcd/releases/download"}/${ETCD_RELEASE}`;
    const name = `etcd-${ETCD_RELEASE}-${os}-${arch}`;
    const url = `${base}/${name}.tar.gz`;
    return [{ url, checksumUrl: `${base}/SHA256SUMS`, program: "etcd", pathInArchive: `${name}/etcd` }];
  },
};

export const KUBERNETES_SERVER: ProgramPackage<typeof SERVERS[number]> = {
  conda: `kubernetes-server=${KUBERNETES_MINOR}`,
  programs: SERVERS,
  versionArguments: ["--version"],
  minimumVersion: [1, 30],
  release: (platform, env) =>
    platform.os === "linux" ? SERVERS.map((name) => kubernetesDownload(name, platform, env)) : undefined,
};

export const KUBECTL: ProgramPackage<"kubectl"> = {
  conda: `kubernetes-client=${KUBERNETES_MINOR}`,
  programs: ["kubectl"],
  versionArguments: ["version", "--client"],
  minimumVersion: [1, 30],
  release: (platform, env) => [kubernetesDownload("kubectl", platform, env)],
};

export const CONTROL_PLANE_PACKAGES = [ETCD, KUBERNETES_SERVER, KUBECTL];

function kubernetesDownload(program: string, { os, arch }: Platform, env: Environment): Download {
  const base = env.ORK_KUBERNETES_MIRROR || "https://dl.k8s.io/release";
  const url = `${base}/${KUBERNETES_RELEASE}/bin/${os}/${arch}/${program}`;
  return { url, checksumUrl: `${url}.sha256`, program };
}
