import { get } from "node:https";
import { createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { sleep, systemClock } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import { listenOn } from "../../common/listen.ts";
import {
  type Access,
  apiServerArguments,
  AUDIT_LOG_FILE,
  CONTROLLER_MANAGER_ARGUMENTS,
  etcdArguments,
  KUBECONFIG_FILE,
  LOOPBACK,
  type Ports,
  writeConfiguration,
} from "./configuration.ts";
import { CONTROL_PLANE_PACKAGES } from "./packages.ts";
import { findPrograms, programEnvironment } from "./programs.ts";
import { type RunningProgram, Workspace } from "./workspace.ts";

export interface ControlPlaneOptions {
  progress?(message: string): void;
  /** Cancels the start only. Once started, it runs until `stop`, so that its clients can finish first. */
  signal?: AbortSignal;
  /** Whether to run kube-controller-manager. True unless given. */
  controllers?: boolean;
  /** Whether to record the metadata of every write request, as JSON lines. */
  auditLog?: boolean;
}

export interface ControlPlane extends Access {
  kubeconfig: string;
  kubectl: string;
  directory: string;
  auditLog?: string;
  /** Resolves, with the reason, only if a program dies unasked. `stop` must still be called. */
  exited: Promise<string>;
  /**
   * Kills the API server and starts it again, with the same address and data. The controller manager is restarted too,
   * since its watches would back off for up to a minute, and so might miss every stretch between frequent restarts.
   */
  restartApiServer(): Promise<void>;
  stop(): Promise<void>;
}

type ServerName = "etcd" | "kube-apiserver" | "kube-controller-manager";

const START_ATTEMPTS = 3;
const START_TIMEOUT_MS = 120_000;
const PROBE_INTERVAL_MS = 100;
const PROBE_TIMEOUT_MS = 2000;

/** Starts etcd, kube-apiserver and kube-controller-manager on free loopback ports, with data that lasts until `stop`. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  if (process.platform === "win32") throw new UserError("The local control plane needs Linux or macOS: use WSL");
  const programs = await findPrograms(CONTROL_PLANE_PACKAGES, options);
  for (let attempt = 1;; attempt++) {
    options.signal?.throwIfAborted();
    const workspace = await Workspace.create(tmpdir(), "ork-dev-");
    try {
      return await launch(workspace, programs, options);
    } catch (error) {
      await workspace.close();
      // Someone else can take a port between our choosing it and the program binding it.
      const portTaken = error instanceof UserError && /address already in use/i.test(error.message);
      if (!portTaken || attempt === START_ATTEMPTS) throw error;
      options.progress?.("A port was taken; trying others");
    }
  }
}

async function launch(
  workspace: Workspace,
  programs: Record<ServerName | "kubectl", string>,
  { progress, signal, controllers = true, auditLog = false }: ControlPlaneOptions,
): Promise<ControlPlane> {
  const { directory } = workspace;
  const ports = await freePorts();
  const access = await writeConfiguration(directory, ports);
  const exited = Promise.withResolvers<string>();
  const down = new AbortController();

  function run(name: ServerName, args: readonly string[]): RunningProgram {
    const program = workspace.run(name, [programs[name], ...args], programEnvironment(process.env));
    program.ended.then(({ killedByUs, report }) => {
      if (killedByUs) return;
      down.abort(new UserError(`The local control plane failed: ${report}`));
      exited.resolve(report);
    });
    return program;
  }

  async function untilServed(name: ServerName, path: string, cancel?: AbortSignal): Promise<void> {
    const deadline = systemClock.now() + START_TIMEOUT_MS;
    while (true) {
      const served = await isServed(access, path);
      cancel?.throwIfAborted();
      down.signal.throwIfAborted();
      if (served) return;
      if (systemClock.now() > deadline) {
        throw new UserError(`Gave up waiting for ${name} after ${START_TIMEOUT_MS / 1000} s${workspace.logTail(name)}`);
      }
      await sleep(systemClock, PROBE_INTERVAL_MS);
    }
  }

  progress?.("Starting etcd and kube-apiserver");
  run("etcd", etcdArguments(ports));
  let apiServer = run("kube-apiserver", apiServerArguments(ports, auditLog));
  await untilServed("kube-apiserver", "/readyz", signal);
  await untilServed("kube-apiserver", "/api/v1/namespaces/default", signal);
  let manager: RunningProgram | undefined;
  if (controllers) {
    progress?.("Starting kube-controller-manager");
    manager = run("kube-controller-manager", CONTROLLER_MANAGER_ARGUMENTS);
    // Pods are refused until the controllers have made this account.
    await untilServed("kube-controller-manager", "/api/v1/namespaces/default/serviceaccounts/default", signal);
  }

  return {
    ...access,
    directory,
    kubeconfig: join(directory, KUBECONFIG_FILE),
    kubectl: programs.kubectl,
    auditLog: auditLog ? join(directory, AUDIT_LOG_FILE) : undefined,
    exited: exited.promise,
    async restartApiServer() {
      await Promise.all([manager?.kill(), apiServer.kill()]);
      apiServer = run("kube-apiserver", apiServerArguments(ports, auditLog));
      await untilServed("kube-apiserver", "/readyz");
      manager &&= run("kube-controller-manager", CONTROLLER_MANAGER_ARGUMENTS);
    },
    stop() {
      down.abort(new UserError("The local control plane was stopped"));
      return workspace.close();
    },
  };
}

function isServed({ server, caPem, adminToken }: Access, path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const options = { ca: caPem, agent: false, headers: { authorization: `Bearer ${adminToken}` } };
    const request = get(`${server}${path}`, options, (response) => finish(response.statusCode === 200));
    const cancel = systemClock.after(PROBE_TIMEOUT_MS, () => finish(false));
    request.on("error", () => finish(false));
    function finish(served: boolean): void {
      cancel();
      request.destroy();
      resolve(served);
    }
  });
}

async function freePorts(): Promise<Ports> {
  // All are held at once, so that they differ.
  const servers: Server[] = [];
  async function take(): Promise<number> {
    servers.push(createServer((socket) => socket.destroy()));
    return (await listenOn(servers.at(-1)!, { host: LOOPBACK, port: 0 })).port;
  }
  const ports = { etcd: await take(), etcdPeer: await take(), apiServer: await take() };
  await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
  return ports;
}
