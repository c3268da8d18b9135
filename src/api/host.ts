// The hosting that `ork run`, `ork dev` and `start()` share.
import { type Clock, sleep, systemClock, whenAborted } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import { VERSION } from "../common/version.ts";
import { inProcessRunner } from "../hooks/in-process-runner.ts";
import { ThreadRunner } from "../hooks/thread-runner.ts";
import type { Hooks } from "../hooks/types.ts";
import { type Diagnostics, locate } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { Environment } from "../kube/access.ts";
import { connect, type Connection } from "../kube/connect.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import { DEFAULT_INSTANCE, marksOf } from "../plan/marks.ts";
import type { HookRunner } from "../reconcile/hooks.ts";
import { Metrics } from "../runtime/metrics.ts";
import { Runtime } from "../runtime/runtime.ts";
import type { Interceptor } from "../runtime/services.ts";
import { type ListenAddress, PortTakenError } from "../server/listen.ts";
import { type OperationsOptions, type OperationsServer, serveOperations } from "../server/operations.ts";
import type { Schedule } from "../server/webhooks/rotation.ts";
import type { WebhookSettings } from "../server/webhooks/settings.ts";
import { WebhookHost } from "../server/webhooks/webhook-host.ts";
import type { CompiledKatalog } from "./compile.ts";

/** A Service goes on sending to a pod for a moment after it is told to stop. */
const SERVICE_LAG_MS = 5000;

export interface HostOptions extends CompiledKatalog {
  flags: { instance?: string; namespace?: readonly string[] };
  cluster: ClusterTarget;
  /** Where proxy settings come from: the process's environment unless given. */
  env?: Environment;
  log: Logger;
  signal: AbortSignal;
  listen: ListenAddress;
  /** Whether any free port will do when that one is taken. */
  orFreePort?: boolean;
  webhooks?: WebhookSettings;
  certificateSchedule?: Partial<Schedule>;
  /** By entry name. They take the place of the entry's module. */
  hooks?: ReadonlyMap<string, Hooks>;
  intercept?: Interceptor;
  /** Runs once the ports are ours and the webhooks answer, and before the operators start. */
  beforeStart?(hosting: Hosting): Promise<void>;
  /** Runs alongside the operators. If it fails, they stop. */
  afterStart?(hosting: Hosting): Promise<void>;
}

export interface Hosting {
  connection: Connection;
  clock: Clock;
  url: string;
  webhooks: WebhookHost;
  /** Aborts when the operators are told to stop. */
  signal: AbortSignal;
}

/** Logs the warnings and notes of a Katalog that has no errors. */
export function logDiagnostics(diagnostics: Diagnostics, log: Logger): void {
  for (const { severity, message, origin, hint } of diagnostics.all) {
    log[severity === "warning" ? "warn" : "info"](message, { position: origin && locate(origin), hint });
  }
}

/** Runs the operators and their routes until `signal` aborts and the work in flight is done. */
export async function hostOperators(options: HostOptions): Promise<void> {
  const { katalog: { name }, plans, flags: { instance, namespace: namespaces = [] }, log, env, signal } = options;
  const clock = systemClock;
  const metrics = new Metrics();
  const connection = await Promise.race([
    connect(options.cluster, { clock, log, env, onResponse: (verb, code) => metrics.countRequest(verb, code) }),
    whenAborted(signal),
  ]);
  if (!connection) return;
  const webhooks = new WebhookHost({
    settings: options.webhooks ?? {},
    connection,
    clock,
    log,
    metrics,
    marks: marksOf(instance ?? DEFAULT_INSTANCE),
    katalogName: name,
    namespaces,
    schedule: options.certificateSchedule,
  });
  // A pod that is ready gets reviews, so it must have its certificate first.
  const needsWebhooks = options.webhooks?.admission || options.conversions.length > 0;
  const isStarting = () => needsWebhooks && !webhooks.isOpen;
  let server: OperationsServer | undefined;
  try {
    const runtime = new Runtime({
      name,
      plans,
      connection,
      clock,
      log,
      metrics,
      instance,
      namespaces,
      hooksFor: ({ entry }, log) => hookRunnerOf(entry, options.hooks?.get(entry.name), clock, log),
      intercept: options.intercept,
      conversionReport: (entry) => webhooks.report(entry),
    });
    server = await serve({ runtime, log, isStarting }, options);
    log.info("Listening", { url: server.url, katalog: name, cluster: connection.client.server, version: VERSION });
    await run(runtime, options, { connection, clock, url: server.url, webhooks });
    log.info("Stopped");
  } finally {
    await Promise.all([webhooks.close(), server?.close()]);
    connection.client.close();
  }
}

function hookRunnerOf({ hooks }: Entry, own: Hooks | undefined, clock: Clock, log: Logger): HookRunner | undefined {
  if (own) return inProcessRunner(own, { ...hooks, clock, log });
  return hooks && new ThreadRunner({ ...hooks, clock, log });
}

async function serve(
  served: Omit<OperationsOptions, "listen">,
  { listen, orFreePort, log }: HostOptions,
): Promise<OperationsServer> {
  try {
    return await serveOperations({ ...served, listen });
  } catch (error) {
    if (!orFreePort || !(error instanceof PortTakenError)) throw error;
    log.info("The usual port is taken, so the routes are on another", { taken: listen.port });
    return await serveOperations({ ...served, listen: { ...listen, port: 0 } });
  }
}

async function run(runtime: Runtime, options: HostOptions, services: Omit<Hosting, "signal">): Promise<void> {
  const failure = new AbortController();
  const signal = AbortSignal.any([options.signal, failure.signal]);
  const hosting = { ...services, signal };
  function fail(error: unknown): void {
    // Work that a stop cuts short has not failed.
    if (!signal.aborted) failure.abort(error);
  }
  const { webhooks, connection, clock } = services;
  await webhooks.update(options, signal).catch(fail);
  if (!signal.aborted) await options.beforeStart?.(hosting).catch(fail);
  // An operator that wrote while its CRD converts by "None" would lose the other version's fields.
  await webhooks.untilPublished(signal);
  if (!signal.aborted) {
    const linger = () => connection.inPod && webhooks.isOpen ? sleep(clock, SERVICE_LAG_MS) : undefined;
    await Promise.all([
      runtime.run(signal),
      options.afterStart?.(hosting).catch(fail),
      whenAborted(signal).then(linger),
    ]);
  }
  failure.signal.throwIfAborted();
}
