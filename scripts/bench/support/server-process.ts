import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { get } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import process from "node:process";
import { text } from "node:stream/consumers";
import { UserError } from "../../../src/common/errors.ts";
import { LOOPBACK } from "../../../src/tools/local-cluster/configuration.ts";
import { sumSeries } from "./metrics.ts";
import { until } from "./until.ts";

export interface ServerProcess {
  pid: number;
  /** The exit code, or the signal that ended it. */
  ended: Promise<number | string>;
  signal(name: NodeJS.Signals): void;
  /** Waits for `/readyz`, and kills it if that takes too long. */
  untilReady(): Promise<void>;
  /** The body of a route. Any status but 200 is an error. */
  read(path: string): Promise<string>;
  /** The sum of a metric's series that have these labels. */
  metric(name: string, labels?: Record<string, string>): Promise<number>;
}

/** Starts a program that takes `--listen=ADDRESS`. It ends with the script. */
export async function startServer([program = "", ...args]: readonly string[], logFile: string): Promise<ServerProcess> {
  const address = await freeAddress();
  const log = openSync(logFile, "a");
  // The user's own settings and proxy must not reach it.
  const env = Object.entries(process.env).filter(([name]) => !/^(ORK_|KUBERNETES_)|_proxy$/i.test(name));
  const child = spawn(program, [...args, `--listen=${address}`], {
    stdio: ["ignore", log, log],
    env: Object.fromEntries(env),
  });
  closeSync(log);
  const gone = new AbortController();
  const kill = () => signal("SIGKILL");
  process.on("exit", kill);
  const ended = once(child, "exit").then(([code, signal]): number | string => {
    gone.abort(new UserError(`The operator ended with ${code ?? signal} before it was ready: see ${logFile}`));
    process.off("exit", kill);
    return code ?? signal;
  });

  // After `child.kill`, Deno would report the signal in place of the exit code.
  function signal(name: NodeJS.Signals): void {
    try {
      if (!gone.signal.aborted) process.kill(child.pid!, name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }

  function read(path: string): Promise<string> {
    return new Promise((resolve, reject) => {
      get(`http://${address}${path}`, { agent: false, signal: AbortSignal.timeout(10_000) }, (response) => {
        const failure = new UserError(`${path} answered ${response.statusCode}`);
        text(response).then((body) => response.statusCode === 200 ? resolve(body) : reject(failure), reject);
      }).on("error", reject);
    });
  }

  async function metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    return sumSeries(await read("/metrics"), name, labels);
  }

  async function untilReady(): Promise<void> {
    try {
      await until("the operator to be ready", () => read("/readyz").then(() => true), { signal: gone.signal });
    } catch (error) {
      kill();
      throw error;
    }
  }

  return { pid: child.pid!, ended, signal, untilReady, read, metric };
}

export async function freeAddress(): Promise<string> {
  const server = createServer();
  await once(server.listen(0, LOOPBACK), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return `${LOOPBACK}:${port}`;
}
